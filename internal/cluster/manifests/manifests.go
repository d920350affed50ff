// Package manifests prints what a cluster needs in order to run a catalog's
// server. artifacts/deploy is its output.
package manifests

import (
	"cmp"
	"embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/template"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/cluster/storerecord"
	"github.com/strata/strata/internal/kind"
)

//go:embed templates
var files embed.FS

// plan is what the templates are filled from.
type plan struct {
	Options
	// Name is the binary's, and names the objects.
	Name string
	// OwnsNamespace is false for a namespace that every cluster has.
	OwnsNamespace bool
	BundlesEtcd   bool
	// EtcdMembers is empty unless the bundled etcd has several.
	EtcdMembers []etcdMember

	ServingSecret           string
	ClusterRules            []rbacv1.PolicyRule
	ReadRules, WriteRules   []rbacv1.PolicyRule
	ServingRules, EtcdRules []rbacv1.PolicyRule
	Args                    []string
	// Env tells the storage commands in the pod what Args tells the server.
	Env []variable
	// Definitions holds the files of --api, for which the server gets flags beside Args.
	Definitions []configMap
}

type variable struct{ Name, Value string }

// Write prints the manifests for options that are valid.
func Write(w io.Writer, catalog *kind.Catalog, o Options) error {
	if problems := validation.IsDNS1035Label(catalog.Name + "-etcd-0123456789"); len(problems) > 0 {
		return fmt.Errorf("the API's name %q cannot name Kubernetes objects: use at most 47 lower-case letters, digits and hyphens", catalog.Name)
	}
	templates, err := template.New("all.yaml").Funcs(template.FuncMap{"quote": strconv.Quote, "literal": literal, "list": list}).ParseFS(files, "templates/*")
	if err != nil {
		return err
	}
	return templates.Execute(w, newPlan(catalog, o))
}

// ServeArgs returns the flags with which the manifests run the serve command.
func ServeArgs(catalog *kind.Catalog, o Options) []string { return newPlan(catalog, o).Args }

func newPlan(catalog *kind.Catalog, o Options) plan {
	name := catalog.Name
	p := plan{
		Options:       o,
		Name:          name,
		OwnsNamespace: !slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}, o.Namespace),
		BundlesEtcd:   len(o.EtcdServers) == 0,
		ServingSecret: aggregation.ServingSecret(catalog),
		ClusterRules:  aggregation.ClusterRules(catalog),
		Args: []string{
			"--in-cluster",
			"--service=" + o.Namespace + "/" + name,
			"--bind-address=0.0.0.0",
			"--secure-port=8443",
			// The Service needs a moment to stop sending requests to a pod that is ending.
			"--shutdown-delay-duration=5s",
		},
	}
	p.ServingRules = []rbacv1.PolicyRule{certsecret.Rule(p.ServingSecret), storerecord.Rule(name)}
	p.Definitions = definitionMaps(catalog)
	p.ReadRules, p.WriteRules = userRules(catalog)
	for _, group := range o.Adopt {
		p.ClusterRules = append(p.ClusterRules, aggregation.AdoptRules(catalog, group)...)
	}

	if p.BundlesEtcd {
		p.bundleEtcd()
	}
	p.share("etcd-servers", strings.Join(p.EtcdServers, ","))
	if p.EtcdTLSSecret != "" {
		p.share("etcd-cafile", "/etc/"+name+"/etcd/ca.crt")
		p.share("etcd-certfile", "/etc/"+name+"/etcd/tls.crt")
		p.share("etcd-keyfile", "/etc/"+name+"/etcd/tls.key")
	}
	if p.EncryptionSecret != "" {
		p.share("encryption-provider-config", "/etc/"+name+"/encryption/config.yaml")
	}
	prefix := ""
	for _, arg := range o.ServeArgs {
		if value, ok := strings.CutPrefix(arg, "--etcd-prefix="); ok {
			prefix = cmp.Or(value, "/")
		} else {
			p.Args = append(p.Args, arg)
		}
	}
	if prefix != "" {
		p.share("etcd-prefix", prefix)
	}
	return p
}

// share gives a flag to the server, and to the storage commands as a variable.
func (p *plan) share(flag, value string) {
	p.Args = append(p.Args, "--"+flag+"="+value)
	p.Env = append(p.Env, variable{"STRATA_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")), value})
}

// userRules returns what the cluster's view and edit roles gain. As with built-in
// kinds, editors may not write status. Those roles are handed out by namespace,
// so they get nothing on cluster-scoped kinds.
func userRules(catalog *kind.Catalog) (read, write []rbacv1.PolicyRule) {
	for _, k := range catalog.Kinds {
		if k.ClusterScoped {
			continue
		}
		add := func(rules *[]rbacv1.PolicyRule, resource string, verbs ...string) {
			*rules = append(*rules, rbacv1.PolicyRule{APIGroups: []string{k.Group}, Resources: []string{resource}, Verbs: verbs})
		}
		add(&read, k.Plural, "get", "list", "watch")
		add(&write, k.Plural, "create", "update", "patch", "delete", "deletecollection")
		if slices.Contains(k.Subresources(), kind.StatusSubresource) {
			add(&read, k.Plural+"/status", "get")
		}
		if slices.Contains(k.Subresources(), kind.ScaleSubresource) {
			add(&read, k.Plural+"/scale", "get")
			add(&write, k.Plural+"/scale", "update", "patch")
		}
	}
	return read, write
}

// literal quotes an argument or variable so that the kubelet expands no $(NAME) in it.
func literal(text string) string { return strconv.Quote(strings.ReplaceAll(text, "$", "$$")) }

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
