//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/strata/strata/test/cluster"
)

const constraintCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: bannednames.constraints.gatekeeper.sh}
spec:
  group: constraints.gatekeeper.sh
  scope: Cluster
  names: {kind: BannedName, plural: bannednames}
  versions: [{name: v1beta1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

// matchAll selects every kind in one namespace.
func matchAll(namespace string) string {
	return `matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + namespace + `}}, ` +
		`resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Namespaced}]}, `
}

// constraint bans a name for one kind, with a policy of the form that Gatekeeper gives them.
func constraint(namespace, kind, banned string) string {
	return policy(banned, namespace, matchAll(namespace)+`paramKind: {apiVersion: constraints.gatekeeper.sh/v1beta1, kind: BannedName}, `+
		`matchConditions: [{name: kinds, expression: "!has(params.spec.match) ? true : params.spec.match.kinds.exists(k, request.kind.kind in k.kinds)"}], `+
		`validations: [{expression: "object.metadata.name != params.metadata.name", message: banned by a constraint}]`,
		`paramRef: {name: `+banned+`, parameterNotFoundAction: Allow}`) +
		fmt.Sprintf("---\napiVersion: constraints.gatekeeper.sh/v1beta1\nkind: BannedName\nmetadata: {name: %s}\nspec: {match: {kinds: [{kinds: [%s]}]}}\n", banned, kind)
}

func TestPoliciesForEveryKindWithParameters(t *testing.T) {
	c := privateCluster(t)
	namespace := c.newNamespace(t)
	k := kubectl{t, c.Kubectl(), namespace}
	k.apply(constraintCRD)
	k.run("wait", "--for=condition=Established", "crd/bannednames.constraints.gatekeeper.sh")
	k.run("create", "configmap", "limits", "--from-literal=banned=bad")
	k.apply(constraint(namespace, "Pod", "bad-pod") + constraint(namespace, "WorkerPool", "bad-pool") +
		policy("pods", namespace, matchAll(namespace)+`paramKind: {apiVersion: v1, kind: Secret}, `+
			`matchConditions: [{name: pods, expression: "request.kind.kind == 'Pod'"}], validations: [{expression: "false"}]`, `paramRef: {name: limits, parameterNotFoundAction: Allow}`) +
		policy("names", namespace, matchAll(namespace)+configMapParams+`validations: [{expression: "object.metadata.name != params.data.banned", message: banned name}]`, configMapRef))

	var err error
	c.install, err = c.Install(t.Context(), cluster.InstallOptions{Binary: strata})
	check(t, err)
	refused, err := c.install.Launch()
	check(t, err)
	if refused.WaitReady(t.Context()) == nil {
		t.Fatal("the server is ready, and cannot apply a policy")
	}
	wantText(t, refused.Log(), "parameters of the admission policy names. ")
	versions, err := c.registeredVersions(t.Context())
	check(t, err)
	wantEqual(t, "what is registered", versions, "")
	for _, command := range regexp.MustCompile(`kubectl (create [^&\n]+)`).FindAllStringSubmatch(refused.Log(), -1) {
		k.run(strings.Fields(strings.ReplaceAll(command[1], "'", ""))...)
	}

	server, err := c.install.Start(t.Context())
	check(t, err)
	c.servers = append(c.servers, server)
	create := func(ctx context.Context, name string) error {
		_, err := poolClient(c.Config, namespace).Create(ctx, newPool(name), dryRun)
		return err
	}
	eventually(t, func(ctx context.Context) error { return create(ctx, "bad-pod") })
	check(t, failsWith(create(t.Context(), "bad-pool"), "banned by a constraint"))
	check(t, failsWith(create(t.Context(), "bad"), "banned name"))
	c.checkNothingForbidden(t)
	if strings.Contains(server.Log(), "Not ready") {
		t.Errorf("a healthy start has a warning:\n%s", server.Log())
	}
}
