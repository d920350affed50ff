// Package manifests writes what a cluster needs in order to run a catalog's
// server or its webhook, as manifests or as a Helm chart. artifacts/deploy is its output.
package manifests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/strata/strata/internal/cluster/aggregation"
	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/cluster/crdkeeper"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/cluster/storerecord"
	"github.com/strata/strata/internal/kind"
)

// serverPort is one of the two ports on which the control plane of a private GKE cluster reaches pods.
const serverPort = "10250"

// plan is what the templates get as .API: all that a chart's user cannot change with a value.
type plan struct {
	// Name names the objects. The pods run the Command of the Program, and have Component as a label.
	Name, Program, Command, Component string
	// Webhook is nil for a server.
	Webhook *webhookPlan
	// OwnsNamespace is false for a namespace that every cluster has.
	OwnsNamespace bool
	// HoldsData is true if the namespace has volumes, or the key to the objects.
	HoldsData   bool
	BundlesEtcd bool
	// EtcdMembers names the pods that the bundled etcd has, or can grow to.
	EtcdMembers []string
	// SnapshotEvery is empty if there is no schedule.
	SnapshotEvery string
	SnapshotKeep  int

	ServingSecret, EtcdTLSSecret, EncryptionSecret string

	ClusterRules            []rbacv1.PolicyRule
	ReadRules, WriteRules   []rbacv1.PolicyRule
	ServingRules, EtcdRules []rbacv1.PolicyRule

	CRDGuards []aggregation.CRDGuard
	// CRDManager is the field manager of the API's own changes to a CRD.
	CRDManager, ReviewedAnnotation string

	Port string
	// Args are the server's flags, but for those that name the namespace or the definitions.
	Args []string
	// Env tells the storage commands in the pod what Args tells the server.
	Env []variable
	// Definitions holds the files of --api.
	Definitions []configMap

	Settings, Unset []string
}

type variable struct{ Name, Value string }

// installationName names the objects of an installation, and its chart.
func installationName(catalog *kind.Catalog, o Options) string {
	if o.Webhook {
		return crdkeeper.Name(catalog.Name)
	}
	return catalog.Name
}

func checkName(name string) error {
	if problems := validation.IsDNS1035Label(name + "-etcd-0123456789"); len(problems) > 0 {
		return fmt.Errorf("the API's name %q cannot name Kubernetes objects: use at most 47 lower-case letters, digits and hyphens", name)
	}
	return nil
}

// ServeArgs returns flags for the serve command that are valid if those in the manifests are.
func ServeArgs(catalog *kind.Catalog, o Options) []string {
	if len(o.EtcdServers) == 0 {
		o.EtcdServers, o.EtcdTLSSecret = []string{"https://bundled:2379"}, "bundled"
	}
	return append(newPlan(catalog, o).Args, "--service="+o.Namespace+"/"+catalog.Name)
}

func newPlan(catalog *kind.Catalog, o Options) plan {
	name := installationName(catalog, o)
	p := plan{
		Name:          name,
		Program:       catalog.Name,
		OwnsNamespace: !slices.Contains([]string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, "kube-node-lease"}, o.Namespace),
		Port:          serverPort,
		Args: []string{
			"--in-cluster",
			"--bind-address=0.0.0.0",
			"--secure-port=" + serverPort,
			// The Service needs a moment to stop sending requests to a pod that is ending.
			"--shutdown-delay-duration=10s",
		},
		Definitions: definitionMaps(name, catalog),
	}
	if o.Webhook {
		return p.forWebhook(catalog)
	}
	return p.forServer(catalog, o)
}

// forServer turns the part of a plan that both have into the server's.
func (p plan) forServer(catalog *kind.Catalog, o Options) plan {
	name := p.Name
	p.Command, p.Component = "serve", "apiserver"
	p.BundlesEtcd = len(o.EtcdServers) == 0
	p.HoldsData = p.BundlesEtcd || o.SnapshotEvery != 0 || o.EncryptionSecret != ""
	p.ServingSecret, p.EtcdTLSSecret, p.EncryptionSecret = aggregation.ServingSecret(catalog), o.EtcdTLSSecret, o.EncryptionSecret
	p.Settings, p.Unset = settings(catalog, o), o.Unset
	p.ClusterRules = aggregation.ClusterRules(catalog)
	p.ServingRules = []rbacv1.PolicyRule{certsecret.Rule(p.ServingSecret), storerecord.Rule(name)}
	p.CRDGuards, p.CRDManager, p.ReviewedAnnotation = aggregation.CRDGuards(catalog), oldcrds.FieldManager(name), oldcrds.ReviewedAnnotation
	p.ReadRules, p.WriteRules = userRules(catalog)
	for _, group := range o.Adopt {
		p.ClusterRules = append(p.ClusterRules, aggregation.AdoptRules(catalog, group)...)
	}
	if o.SnapshotEvery != 0 {
		p.SnapshotEvery, p.SnapshotKeep = o.SnapshotEvery.String(), o.SnapshotKeep
	}

	if p.BundlesEtcd {
		p.EtcdTLSSecret = name + "-etcd"
		p.EtcdRules = []rbacv1.PolicyRule{certsecret.Rule(p.EtcdTLSSecret)}
		p.EtcdMembers = []string{name + "-etcd-0", name + "-etcd-1", name + "-etcd-2"}
	} else {
		p.share("etcd-servers", strings.Join(o.EtcdServers, ","))
	}
	if p.EtcdTLSSecret != "" {
		p.share("etcd-cafile", "/etc/"+name+"/etcd/ca.crt")
		p.share("etcd-certfile", "/etc/"+name+"/etcd/tls.crt")
		p.share("etcd-keyfile", "/etc/"+name+"/etcd/tls.key")
	}
	if p.EncryptionSecret != "" {
		p.share("encryption-provider-config", "/etc/"+name+"/encryption/config.yaml")
	}
	prefix := ""
	var overrides []string
	for _, arg := range o.ServeArgs {
		if value, ok := strings.CutPrefix(arg, "--etcd-prefix="); ok {
			prefix = cmp.Or(value, "/")
		} else if value, ok := strings.CutPrefix(arg, "--etcd-servers-overrides="); ok {
			overrides = append(overrides, value)
		} else {
			p.Args = append(p.Args, literal(arg))
		}
	}
	if prefix != "" {
		p.share("etcd-prefix", prefix)
	}
	if overrides != nil {
		p.share("etcd-servers-overrides", strings.Join(overrides, ","))
	}
	return p
}

// share gives a flag to the server, and to the storage commands as a variable.
func (p *plan) share(flag, value string) {
	p.Args = append(p.Args, "--"+flag+"="+literal(value))
	p.Env = append(p.Env, variable{"STRATA_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")), literal(value)})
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

// literal keeps the kubelet from expanding $(NAME) in an argument or variable.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
