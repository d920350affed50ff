package manifests

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/strata/strata/internal/etcd/embedded"
)

// The defaults of the options for volumes and snapshots.
const (
	DefaultDataSize      = "8Gi"
	DefaultSnapshotSize  = "16Gi"
	DefaultSnapshotEvery = 24 * time.Hour
	DefaultSnapshotKeep  = 7
)

// Options are the choices that a user has.
type Options struct {
	Image     string
	Namespace string
	// ChartDir is where to write a chart, if one is wanted in place of the manifests.
	ChartDir string
	// Webhook installs the webhook in place of the server. Of the options below, only OpenShift then applies.
	Webhook bool
	// EtcdServers is empty for the bundled etcd.
	EtcdServers []string
	// EtcdReplicas is the number of the bundled etcd's members: 1 or 3.
	EtcdReplicas int
	// DataSize is that of each member's volume. DataQuota is empty to leave the quota as it is.
	DataSize, DataQuota string
	// StorageClass is that of every volume, or empty for the cluster's default.
	StorageClass string
	// UserRoles adds the kinds to the cluster's roles view, edit and admin.
	UserRoles bool
	// Unset names the settings of the installation that these manifests drop on purpose.
	Unset []string
	// OpenShift leaves the pods' user and group for the cluster to assign.
	OpenShift bool
	// EtcdTLSSecret has the keys ca.crt, tls.crt and tls.key.
	EtcdTLSSecret string
	// EncryptionSecret has an EncryptionConfiguration under the key config.yaml.
	EncryptionSecret string
	// Adopt names the groups that the adopt command may move from a server's pod.
	Adopt []string
	// SnapshotEvery is zero for no scheduled snapshots. SnapshotKeep of them stay, on a volume of SnapshotSize.
	SnapshotEvery time.Duration
	SnapshotKeep  int
	SnapshotSize  string
	// ServeArgs are more flags for the serve command, each as --NAME or --NAME=VALUE.
	ServeArgs []string
}

// setByManifests tells, for each flag of serve that the manifests decide, what
// to do in place of passing it.
var setByManifests = map[string]string{
	"etcd-servers":               "use --etcd-servers",
	"etcd-cafile":                "use --etcd-tls-secret",
	"etcd-certfile":              "use --etcd-tls-secret",
	"etcd-keyfile":               "use --etcd-tls-secret",
	"encryption-provider-config": "use --encryption-secret",
	"api":                        "use --api",
	"service":                    "use --namespace",
	"in-cluster":                 "leave it out",
	"kubeconfig":                 "leave it out",
	"bind-address":               "leave it out",
	"secure-port":                "leave it out",
}

// Validate reports the first option that would give manifests that do not work.
func (o Options) Validate() error {
	if o.Image == "" || strings.ContainsFunc(o.Image, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("--image %q is not an image reference: give one such as REGISTRY/NAME:TAG", o.Image)
	}
	if problems := validation.IsDNS1123Label(o.Namespace); len(problems) > 0 {
		return fmt.Errorf("--namespace %q: %s", o.Namespace, problems[0])
	}
	for _, name := range [][2]string{{"--etcd-tls-secret", o.EtcdTLSSecret}, {"--encryption-secret", o.EncryptionSecret}, {"--storage-class", o.StorageClass}} {
		if problems := validation.IsDNS1123Subdomain(name[1]); name[1] != "" && len(problems) > 0 {
			return fmt.Errorf("%s %q: %s", name[0], name[1], problems[0])
		}
	}
	if o.EtcdReplicas != 1 && o.EtcdReplicas != 3 {
		return fmt.Errorf("--etcd-replicas is %d: give 1, or 3 for an etcd that outlasts the loss of a member", o.EtcdReplicas)
	}
	if o.EtcdTLSSecret != "" && len(o.EtcdServers) == 0 {
		return errors.New("--etcd-tls-secret needs --etcd-servers: the bundled etcd makes its own certificates")
	}
	for _, server := range o.EtcdServers {
		u, err := url.Parse(server)
		switch {
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
			return fmt.Errorf("--etcd-servers %q is not a URL: write it as https://HOST:PORT", server)
		case u.User != nil:
			return errors.New("--etcd-servers cannot hold a user or password: use --etcd-tls-secret")
		case u.Scheme == "http" && o.EtcdTLSSecret != "":
			return fmt.Errorf("--etcd-tls-secret has no effect on %q: use https://", server)
		}
	}
	for _, arg := range o.ServeArgs {
		if !strings.HasPrefix(arg, "-") || !utf8.ValidString(arg) || strings.ContainsFunc(arg, unicode.IsControl) {
			return fmt.Errorf("--serve-arg %q is not a flag: write each as --serve-arg=--NAME=VALUE", arg)
		}
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if instead, ok := setByManifests[name]; ok {
			return fmt.Errorf("--serve-arg cannot set --%s, which the manifests decide: %s", name, instead)
		}
	}
	return cmp.Or(o.validateData(), o.validateSnapshots(), o.validateUnset())
}

func (o Options) validateData() error {
	size, err := resource.ParseQuantity(o.DataSize)
	if err != nil || size.CmpInt64(1<<30) < 0 {
		return fmt.Errorf("--data-size %q is not the size of a volume for etcd: give 1Gi or more", o.DataSize)
	}
	if o.DataQuota == "" && size.CmpInt64(2*embedded.DefaultQuota) < 0 {
		return fmt.Errorf("--data-size %s has too little room for the default quota of 2Gi: give 4Gi or more, or a --data-quota of half the size", o.DataSize)
	}
	if o.DataQuota == "" {
		return nil
	}
	quota, err := resource.ParseQuantity(o.DataQuota)
	if err != nil || quota.CmpInt64(embedded.MinQuota) < 0 || quota.CmpInt64(embedded.MaxQuota) > 0 {
		return fmt.Errorf("--data-quota %q is not a size from 16Mi to 8Gi", o.DataQuota)
	}
	if quota.Cmp(size) > 0 {
		return fmt.Errorf("--data-quota %s does not fit on a volume of %s: give a --data-size of twice the quota or more, which leaves room to defragment", o.DataQuota, o.DataSize)
	}
	return nil
}

func (o Options) validateSnapshots() error {
	if o.SnapshotEvery == 0 {
		return nil
	}
	if o.SnapshotEvery < time.Minute || o.SnapshotKeep < 1 {
		return errors.New("--snapshot-every must be 1m or more, or 0 for none, and --snapshot-keep 1 or more")
	}
	if size, err := resource.ParseQuantity(o.SnapshotSize); err != nil || size.CmpInt64(1<<20) < 0 {
		return fmt.Errorf("--snapshot-size %q is not the size of a volume: give one such as 16Gi", o.SnapshotSize)
	}
	return nil
}
