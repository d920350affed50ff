//go:build e2e

package adopt

import "testing"

func TestMishapOfAPolicyWhoseParametersTheServersMayNotRead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, arrangement{noControllers: true})
	f.startServers()
	f.apply(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: limits}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints: {resourceRules: [{apiGroups: [` + group + `], apiVersions: ["*"], resources: ["*"], operations: [CREATE]}]}
  validations: [{expression: "object.metadata.name != params.data.banned"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: limits}
spec: {policyName: limits, validationActions: [Deny], paramRef: {name: limits, namespace: default, parameterNotFoundAction: Allow}}`)
	f.refused(f.commandLine(), "admission policy limits", "--resource=configmaps")

	f.kubectl("create", "clusterrole", "parameters", "--verb=get,list,watch", "--resource=configmaps")
	f.kubectl("create", "clusterrolebinding", "parameters", "--clusterrole=parameters", "--serviceaccount="+f.install.Namespace+":"+f.install.Name)
	f.adopt("--dry-run")
}
