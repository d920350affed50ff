package manifests

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/strata/strata/internal/kind"
)

const (
	// groupSetting, followed by a group, is the setting of an API group that comes from files.
	groupSetting = "api="
	// threeMembersSetting is added by the templates, as a chart has the number of members as a value.
	threeMembersSetting = "etcd-replicas=3"
)

// recordedFlags tells, for each flag whose loss at an upgrade would take the API
// down, change how objects are stored or delete snapshots, whether it is in effect.
// The installation records these settings, and a policy refuses manifests that
// lack one, unless they unset it.
func (o Options) recordedFlags() map[string]bool {
	// In a chart the volumes are values, which Kubernetes itself refuses to change.
	plain := o.ChartDir == ""
	return map[string]bool{
		"encryption-secret": o.EncryptionSecret != "",
		"etcd-servers":      len(o.EtcdServers) > 0,
		"etcd-tls-secret":   o.EtcdTLSSecret != "",
		"etcd-prefix":       o.hasServeArg("etcd-prefix"),
		"storage-version":   o.hasServeArg("storage-version"),
		// Beside another etcd, only the snapshots keep an uninstall from deleting the namespace.
		"snapshot-every": len(o.EtcdServers) > 0 && o.SnapshotEvery > 0,
		"snapshot-keep":  o.SnapshotKeep > DefaultSnapshotKeep,
		"openshift":      plain && o.OpenShift,
		"storage-class":  plain && o.StorageClass != "",
		"data-size":      plain && o.DataSize != DefaultDataSize,
		"snapshot-size":  plain && o.SnapshotSize != DefaultSnapshotSize,
	}
}

func (o Options) hasServeArg(flag string) bool {
	return slices.ContainsFunc(o.ServeArgs, func(arg string) bool { return strings.HasPrefix(arg, "--"+flag+"=") })
}

// settings returns the names that the installation records, in order.
func settings(catalog *kind.Catalog, o Options) []string {
	var names []string
	for name, inEffect := range o.recordedFlags() {
		if inEffect {
			names = append(names, name)
		}
	}
	for _, k := range catalog.Kinds {
		if k.Source != nil {
			names = append(names, groupSetting+k.Group)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (o Options) validateUnset() error {
	for _, name := range o.Unset {
		_, isFlag := o.recordedFlags()[name]
		group, isGroup := strings.CutPrefix(name, groupSetting)
		switch {
		case name == threeMembersSetting && len(o.EtcdServers) == 0:
			return fmt.Errorf("--unset=%s needs --etcd-servers: three members cannot go back to one", name)
		case !isFlag && name != threeMembersSetting && (!isGroup || len(validation.IsDNS1123Subdomain(group)) > 0):
			return fmt.Errorf("--unset %q is not a setting that an installation records: give the name that the refused upgrade printed, such as encryption-secret or api=GROUP", name)
		}
	}
	return nil
}
