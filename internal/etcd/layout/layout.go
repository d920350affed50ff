// Package layout knows where Strata keeps things in etcd.
package layout

import (
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// DefaultPrefix is the default of --etcd-prefix.
const DefaultPrefix = "/registry"

// Prefix is the value of --etcd-prefix. The key prefixes that its methods return
// end in a slash.
type Prefix string

// Root returns the prefix as k8s.io/apiserver normalises it, with a slash at each end.
func (p Prefix) Root() string {
	return strings.TrimSuffix(path.Join("/", string(p)), "/") + "/"
}

// Objects is where a resource's objects lie, as [NAMESPACE/]NAME.
func (p Prefix) Objects(resource schema.GroupResource) string {
	return p.Root() + resource.Group + "/" + resource.Resource + "/"
}

// Records is where all of Strata's own records lie.
func (p Prefix) Records() string { return p.Root() + "_strata/" }

// Servers is where the live servers of a group record themselves.
func (p Prefix) Servers(group string) string { return p.Records() + group + "/servers/" }

// Migrators is the name of the lock that the server which migrates a resource holds.
func (p Prefix) Migrators(resource schema.GroupResource) string {
	return p.Records() + resource.Group + "/migrators/" + resource.Resource
}

// Quarantine is where a resource's values are set aside, as [NAMESPACE/]NAME.
func (p Prefix) Quarantine(resource schema.GroupResource) string {
	return p.Records() + resource.Group + "/quarantine/" + resource.Resource + "/"
}

// Callers is the key of the record of who calls a resource.
func (p Prefix) Callers(resource schema.GroupResource) string {
	return p.Records() + resource.Group + "/callers/" + resource.Resource
}

// WriteKey is the key of the record that names the encryption key of a resource's new values.
func (p Prefix) WriteKey(resource schema.GroupResource) string {
	return p.Records() + resource.Group + "/encryption/" + resource.Resource
}

// Override is the key, in the main etcd, of the record that a resource's objects are in another etcd.
func (p Prefix) Override(resource schema.GroupResource) string {
	return p.Records() + resource.Group + "/override/" + resource.Resource
}

// OverrideID is the key, in that other etcd, of the ID by which the main etcd knows it.
func (p Prefix) OverrideID(resource schema.GroupResource) string {
	return p.Records() + resource.Group + "/override-id/" + resource.Resource
}

// Identity is the key of the record that tells a group's store from any other.
func (p Prefix) Identity(group string) string { return p.Records() + group + "/store" }

// Definitions is where the definitions of kinds from files lie, as PLURAL.GROUP. No group has such a name.
func (p Prefix) Definitions() string { return p.Records() + "_definitions/" }

// RevisionCounter is a key that is written only to raise etcd's revision. It lies
// outside the records, each change of which wakes every server.
func (p Prefix) RevisionCounter() string { return p.Root() + "_strata-revision" }

// CompactionKey is where the API servers that share an etcd take turns to compact it.
const CompactionKey = "compact_rev_key"

// ParseRecord returns the API group that a key under Records belongs to. It is empty for a record
// of the whole store. If the key shows that Strata serves a resource, plural names it.
func (p Prefix) ParseRecord(key string) (group, plural string) {
	if name, ok := strings.CutPrefix(key, p.Definitions()); ok {
		resource := schema.ParseGroupResource(name)
		return resource.Group, resource.Resource
	}
	group, rest, _ := strings.Cut(strings.TrimPrefix(key, p.Records()), "/")
	if group == "_history" {
		name, _, _ := strings.Cut(rest, "/")
		return schema.ParseGroupResource(name).Group, ""
	}
	if strings.HasPrefix(group, "_") {
		return "", ""
	}
	if sort, rest, _ := strings.Cut(rest, "/"); slices.Contains([]string{"callers", "encryption", "quarantine", "override"}, sort) {
		plural, _, _ = strings.Cut(rest, "/")
	}
	return group, plural
}

// History is the key of the record of the order in which a resource had its definitions.
func (p Prefix) History(resource schema.GroupResource) string {
	return p.Records() + "_history/" + resource.String()
}

// HistoryEntry is the key of one definition that a resource has had.
func (p Prefix) HistoryEntry(resource schema.GroupResource, name string) string {
	return p.History(resource) + "/" + name
}

// Snapshots is the key of the record of the last scheduled snapshot.
func (p Prefix) Snapshots() string { return p.Records() + "_snapshots" }
