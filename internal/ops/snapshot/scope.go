package snapshot

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/kine"
	"github.com/strata/strata/internal/etcd/layout"
)

// scope is one API's part of an etcd, at one revision, with the objects of any other etcds. The prefix alone does not
// tell that part, as a cluster's own keys lie under the default prefix too.
type scope struct {
	source etcd.Source
	prefix layout.Prefix

	groups sets.Set[string]
	// resources are sorted by name.
	resources []schema.GroupResource
	// hasOtherRecords is set if another API keeps records under the same prefix.
	hasOtherRecords bool
	// encrypted is set if any resource's new values are.
	encrypted bool
	// spansEtcds is set if the main etcd records that a resource has an etcd of its own.
	spansEtcds bool
}

// findScope takes the given resources, those whose definitions etcd holds, and any
// other resource of their groups that has a record, which another build may serve.
func (o Origin) findScope(ctx context.Context) (*scope, error) {
	source, err := o.Clients.Frozen(ctx, o.Prefix)
	if err != nil {
		return nil, err
	}
	s := &scope{source: source, prefix: o.Prefix, groups: sets.New[string]()}
	for _, resource := range o.Resources {
		s.groups.Insert(resource.Group)
	}
	recorded, overridden := sets.New[schema.GroupResource](), sets.New[schema.GroupResource]()
	err = etcd.EachKey(ctx, s.source, o.Prefix.Records(), func(kv *mvccpb.KeyValue) error {
		group, plural := o.Prefix.ParseRecord(string(kv.Key))
		if strings.HasPrefix(string(kv.Key), o.Prefix.Definitions()) {
			s.groups.Insert(group)
		}
		resource := schema.GroupResource{Group: group, Resource: plural}
		if string(kv.Key) == o.Prefix.WriteKey(resource) && etcd.ParseRecordedKey(kv.Value) != encryption.Identity {
			s.encrypted = true
		}
		if string(kv.Key) == o.Prefix.Override(resource) {
			overridden.Insert(resource)
		}
		recorded.Insert(resource)
		return nil
	})
	resources := sets.New(o.Resources...)
	for resource := range recorded {
		if !s.ownsGroup(resource.Group) {
			s.hasOtherRecords = true
		} else if resource.Group != "" && resource.Resource != "" {
			resources.Insert(resource)
			s.spansEtcds = s.spansEtcds || overridden.Has(resource)
		}
	}
	s.resources = resources.UnsortedList()
	slices.SortFunc(s.resources, func(a, b schema.GroupResource) int { return strings.Compare(a.String(), b.String()) })
	return s, err
}

// ownsGroup reports whether a group is the API's. The empty group stands for the records of the whole store.
func (s *scope) ownsGroup(group string) bool { return group == "" || s.groups.Has(group) }

// folders returns the key prefixes of the records and the objects, in order.
func (s *scope) folders() []string {
	folders := []string{s.prefix.Records()}
	for _, resource := range s.resources {
		folders = append(folders, s.prefix.Objects(resource))
	}
	slices.Sort(folders)
	return folders
}

// each visits the API's objects and records, in the order of their keys.
func (s *scope) each(ctx context.Context, visit func(*mvccpb.KeyValue) error) error {
	for _, folder := range s.folders() {
		err := etcd.EachKey(ctx, s.source, folder, func(kv *mvccpb.KeyValue) error {
			if folder == s.prefix.Records() {
				// The snapshot has the objects of every etcd, so it leaves out the records that say they are elsewhere.
				group, plural := s.prefix.ParseRecord(string(kv.Key))
				if !s.ownsGroup(group) || string(kv.Key) == s.prefix.Override(schema.GroupResource{Group: group, Resource: plural}) {
					return nil
				}
			}
			return visit(kv)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// isEmpty reports whether no server of the API has left a key. A schedule's own record does not count.
func (s *scope) isEmpty(ctx context.Context) (bool, error) {
	found := errors.New("found")
	err := s.each(ctx, func(kv *mvccpb.KeyValue) error {
		if string(kv.Key) == s.prefix.Snapshots() {
			return nil
		}
		return found
	})
	if errors.Is(err, found) {
		return false, nil
	}
	return err == nil, err
}

// whyNotWhole returns why a standard snapshot cannot or must not be taken, or nothing if it may.
func (s *scope) whyNotWhole(ctx context.Context, client *clientv3.Client) (string, error) {
	const shared = "etcd also has keys of others"
	if s.spansEtcds {
		return severalEtcds, nil
	}
	if kine.Adapted(client) {
		return noSnapshotsInKine, nil
	}
	if s.hasOtherRecords {
		return shared, nil
	}
	// Each gap between the folders is asked for its first keys. As the end of a range, "\x00" means no end.
	harmless := []string{layout.CompactionKey, s.prefix.RevisionCounter()}
	start := "\x00"
	for _, end := range append(s.folders(), "\x00") {
		gap, err := etcd.Get(ctx, client, start, clientv3.WithRange(end), clientv3.WithKeysOnly(), clientv3.WithLimit(int64(len(harmless)+1)))
		if errors.Is(err, rpctypes.ErrPermissionDenied) {
			return needsRootRole, nil
		} else if err != nil {
			return "", err
		}
		if slices.ContainsFunc(gap.Kvs, func(kv *mvccpb.KeyValue) bool { return !slices.Contains(harmless, string(kv.Key)) }) {
			return shared, nil
		}
		start = clientv3.GetPrefixRangeEnd(end)
	}
	if s.encrypted {
		return oldValuesInFile, nil
	}
	return "", nil
}
