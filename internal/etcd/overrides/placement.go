package overrides

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/layout"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// record is what both etcds store about an override, as JSON.
type record struct {
	ID string `json:"id"`
	// Servers are the URLs that were last given. They are only shown in errors, and may change.
	Servers []string `json:"servers,omitempty"`
}

// MisplacedError means that the flags give a resource another etcd than the one which holds its objects.
type MisplacedError struct{ error }

// elsewhereError means that a live server has another etcd for the resource than the flags give it.
type elsewhereError struct{ error }

// Placement is the etcd that the flags give to one resource, which may be the main one.
type Placement struct {
	Clients  etcd.Clients
	Prefix   layout.Prefix
	Resource schema.GroupResource
}

// PlacementOf returns the placement of a kind.
func PlacementOf(live etcd.Live, k *kind.Kind) Placement {
	return Placement{Clients: live.Clients, Prefix: live.Prefix, Resource: k.GroupResource()}
}

// CheckAll checks the placement of every kind of the catalog.
func CheckAll(ctx context.Context, live etcd.Live) error {
	for _, k := range live.Catalog.Kinds {
		if err := PlacementOf(live, k).Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// own returns the client of the resource's own etcd, or nil if the flags give it none.
func (p Placement) own() *clientv3.Client { return p.Clients.Overrides[p.Resource] }

func (p Placement) misplaced(format string, args ...any) error {
	return MisplacedError{fmt.Errorf("%s. %s", fmt.Sprintf(format, args...), p.WaysOut())}
}

// WaysOut says how to give the resource another etcd.
func (p Placement) WaysOut() string {
	return fmt.Sprintf("To change its etcd on purpose, run 'storage recover %[1]s --from SNAPSHOT --new-etcd', "+
		"or 'storage accept %[1]s' to take that etcd as it is and let the cluster delete what the missing objects owned", p.Resource)
}

// ParseID returns the ID in a key of Prefix.Override or Prefix.OverrideID. It is empty if the key is absent.
func ParseID(kv *mvccpb.KeyValue) string { return etcd.ParseRecord[record](kv).ID }

// checkID refuses flags that do not lead to the etcd which the main etcd records.
// It returns that record, which is nil if the resource has no etcd of its own yet.
func (p Placement) checkID(ctx context.Context) (*mvccpb.KeyValue, error) {
	kv, err := etcd.Lookup(ctx, etcd.NewSource(p.Clients.Main), p.Prefix.Override(p.Resource))
	if kv == nil {
		return nil, err
	}
	recorded := etcd.ParseRecord[record](kv)
	entry := printable.Word(fmt.Sprintf("%s/%s#%s", p.Resource.Group, p.Resource.Resource, strings.Join(recorded.Servers, ";")))
	if p.own() == nil {
		return nil, p.misplaced("%s has an etcd of its own: give --%s, last with %s", p.Resource, FlagName, entry)
	}
	id, err := etcd.Lookup(ctx, etcd.NewSource(p.own()), p.Prefix.OverrideID(p.Resource))
	if err == nil && (id == nil || ParseID(id) != recorded.ID) {
		err = p.misplaced("--%s leads to another etcd than the one that holds %s, or that etcd has lost its data: it was last given %s", FlagName, p.Resource, entry)
	}
	return kv, err
}

// Check returns a MisplacedError if the flags lead to another etcd than the recorded
// one, or would hide objects, or would take those of another store.
func (p Placement) Check(ctx context.Context) error {
	main, objects := etcd.NewSource(p.Clients.Main), p.Prefix.Objects(p.Resource)
	recorded, err := p.checkID(ctx)
	if err != nil {
		return err
	}
	if id, err := etcd.Lookup(ctx, main, p.Prefix.OverrideID(p.Resource)); err != nil {
		return err
	} else if id != nil {
		return p.misplaced("this etcd is the one that --%s gave to %s, and not the main one: correct --etcd-servers", FlagName, p.Resource)
	}
	if p.own() == nil {
		return nil
	}
	hidden, err := p.FindHidden(ctx, func(*mvccpb.KeyValue) bool { return true })
	if hidden != nil {
		return p.misplaced("the main etcd holds objects of %s, such as %s, which --%s would hide: leave that entry out", p.Resource, printable.Word(string(hidden.Key)), FlagName)
	}
	if err != nil || recorded != nil {
		return err
	}
	held, err := etcd.HasKeys(ctx, etcd.NewSource(p.own()), objects)
	if held {
		return p.misplaced("the etcd that --%s gives to %s holds objects of it already, and the main etcd has no record of that: correct one of the two", FlagName, p.Resource)
	}
	return err
}

// FindHidden returns an object of the main etcd that matches and that the flags would hide, or nil.
func (p Placement) FindHidden(ctx context.Context, matches func(*mvccpb.KeyValue) bool) (*mvccpb.KeyValue, error) {
	main := etcd.NewSource(p.Clients.Main)
	recorded, err := etcd.Lookup(ctx, main, p.Prefix.Override(p.Resource))
	if err != nil || p.own() == nil {
		return nil, err
	}
	// Objects that are older than the record were left behind on purpose, when the resource moved.
	return etcd.FindKey(ctx, main, p.Prefix.Objects(p.Resource), func(kv *mvccpb.KeyValue) bool {
		return kv.ModRevision > recorded.GetModRevision() && matches(kv)
	})
}

// CheckServers refuses a change of etcd while a live server uses another. It leaves out the server with the ID except.
func (p Placement) CheckServers(ctx context.Context, except string) error {
	list := func(client *clientv3.Client) ([]liveservers.Server, error) {
		servers, _, err := liveservers.New(client, p.Prefix, []string{p.Resource.Group}).List(ctx)
		return liveservers.Having(servers, p.Resource.String()), err
	}
	// A server registers in the main etcd last, so one that is seen there is seen in the other too.
	all, err := list(p.Clients.Main)
	var following []liveservers.Server
	if err == nil && p.own() != nil {
		following, err = list(p.own())
	}
	for _, s := range all {
		if err == nil && s.ID != except && !slices.ContainsFunc(following, func(other liveservers.Server) bool { return other.ID == s.ID }) {
			err = elsewhereError{fmt.Errorf("the live server %s keeps %s in another etcd: stop every server before that changes (one that was killed counts for up to %s)",
				printable.String(s.ID), p.Resource, liveservers.TTL)}
		}
	}
	return err
}

// Claim checks the placement, and records it if the resource is new to its own etcd. Call it
// before the first write. serverID is that of the caller, or empty for a command.
func (p Placement) Claim(ctx context.Context, serverID string) error {
	if err := p.Check(ctx); err != nil || p.own() == nil {
		return err
	}
	recorded, err := p.checkID(ctx)
	if err == nil && recorded == nil {
		err = p.CheckServers(ctx, serverID)
	}
	if err != nil {
		return err
	}
	// Servers that start together all take the ID that the first of them writes.
	if err := p.write(ctx, func(r *record) { r.ID = cmp.Or(r.ID, string(uuid.NewUUID())) }); err != nil || recorded != nil {
		return err
	}
	// A server without the flag may have started meanwhile. Either it is seen now, or Register shows it the record.
	if err = p.CheckServers(ctx, serverID); errors.As(err, &elsewhereError{}) {
		return errors.Join(err, etcd.Do(ctx, p.Clients.Main, clientv3.OpDelete(p.Prefix.Override(p.Resource))))
	}
	return err
}

// Accept records the placement, whatever the resource's etcd was before. Call CheckServers first.
func (p Placement) Accept(ctx context.Context) error {
	err := etcd.Do(ctx, p.Clients.Main, clientv3.OpDelete(p.Prefix.OverrideID(p.Resource)))
	if err != nil {
		return err
	} else if p.own() == nil {
		return etcd.Do(ctx, p.Clients.Main, clientv3.OpDelete(p.Prefix.Override(p.Resource)))
	}
	// With a new ID, no earlier copy of this etcd passes for it.
	return p.write(ctx, func(r *record) { r.ID = string(uuid.NewUUID()) })
}

// write gives the resource's etcd its ID, and then records that ID in the main etcd.
func (p Placement) write(ctx context.Context, setID func(*record)) error {
	idKey := p.Prefix.OverrideID(p.Resource)
	own, err := etcd.UpdateRecord(ctx, p.own(), idKey, setID)
	if err != nil {
		return fmt.Errorf("writing to the etcd of %s: %w", p.Resource, err)
	}
	// Neither URLs nor cluster IDs tell for certain whether two etcds are one.
	if same, err := etcd.Lookup(ctx, etcd.NewSource(p.Clients.Main), idKey); err != nil {
		return err
	} else if same != nil {
		return errors.Join(fmt.Errorf("--%s gives the main etcd to %s: leave that entry out", FlagName, p.Resource), etcd.Do(ctx, p.own(), clientv3.OpDelete(idKey)))
	}
	_, err = etcd.UpdateRecord(ctx, p.Clients.Main, p.Prefix.Override(p.Resource), func(r *record) { *r = record{ID: own.ID, Servers: p.own().Endpoints()} })
	// A full etcd needs a server to delete through, so new URLs are left for the next start to record.
	if errors.Is(err, rpctypes.ErrNoSpace) {
		if recorded, _ := p.checkID(ctx); ParseID(recorded) == own.ID {
			return nil
		}
	}
	return err
}

// CheckSnapshot refuses a snapshot of a single etcd, such as etcdctl takes, that was not the etcd of one of the kinds.
func CheckSnapshot(ctx context.Context, snapshot etcd.Store, kinds ...*kind.Kind) error {
	var held []*kind.Kind
	for _, k := range snapshot.Catalog.Kinds {
		if id, err := etcd.Lookup(ctx, snapshot.Source, snapshot.Prefix.OverrideID(k.GroupResource())); err != nil {
			return err
		} else if id != nil {
			held = append(held, k)
		}
	}
	for _, k := range kinds {
		if elsewhere, err := etcd.Lookup(ctx, snapshot.Source, snapshot.Prefix.Override(k.GroupResource())); err != nil {
			return err
		} else if elsewhere != nil || len(held) > 0 && !slices.Contains(held, k) {
			return fmt.Errorf("the snapshot lacks %s, which was in another etcd: name a resource that it has, or use a file of 'storage snapshot', which has every etcd", k.GroupResource())
		}
	}
	return nil
}
