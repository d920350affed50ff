package membership

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/support/printable"
)

var errTooMany = errors.New("there are too many values to wait for")

// tally counts values of some sort, and keeps the key of one.
type tally struct {
	count   int
	example string
}

func (t *tally) add(key string) { t.count, t.example = t.count+1, key }

// contents is what a quick look at every stored value finds.
type contents struct {
	seen, readable  int
	damaged         []etcd.Finding
	unknownVersions map[string]int
	unknownVersion  tally
	// otherKind and otherScope were stored under another definition, unless they are strays.
	otherKind, otherScope tally
	kindName              string
	// opened and unopened count by the name of an encryption key that this server has.
	opened, unopened map[string]int
	// byKey counts by the name of any encryption key.
	byKey map[string]int
}

func (c *contents) add(r etcd.Resource, v etcd.Value) {
	c.seen++
	c.byKey[v.KeyName]++
	if v.Encrypted() && r.Keyring.Has(v.KeyName) {
		if _, failed := errors.AsType[*stored.DecryptionError](v.Err); failed {
			c.unopened[v.KeyName]++
		} else if v.Err == nil {
			c.opened[v.KeyName]++
		}
	}
	other, isOtherKind := errors.AsType[*stored.OtherKindError](v.Err)
	switch hasNamespace := strings.Contains(v.Key[len(r.Objects):], "/"); {
	case isOtherKind && other.SameGroup:
		c.kindName = other.Kind
		c.otherKind.add(v.Key)
	case v.Err == nil && hasNamespace == r.Kind.ClusterScoped:
		c.otherScope.add(v.Key)
	case v.Err == nil && r.Kind.Version(v.Version) == nil:
		c.unknownVersions[printable.String(v.Version)]++
		c.unknownVersion.add(v.Key)
	case v.Err == nil:
		c.readable++
	}
	if v.Err != nil {
		c.damaged = append(c.damaged, etcd.NewFinding(v.Key, v.Err.Error()))
	}
}

// checkStored refuses objects that were stored under another definition or key. Damage
// only gets a warning, because a pod must be running to be repaired from.
// Of more than limit values it judges only the first few, and returns errTooMany.
func (r *Resource) checkStored(ctx context.Context, limit int64) error {
	c := contents{unknownVersions: map[string]int{}, opened: map[string]int{}, unopened: map[string]int{}, byKey: map[string]int{}}
	err := r.Scan(ctx, r.Objects, func(page etcd.Page) error {
		values, err := etcd.Map(ctx, page.KVs, r.Peek)
		if err != nil {
			return err
		}
		for i, v := range values {
			if err := r.CheckNoDowngrade(v.Key, page.KVs[i].Value); err != nil {
				return err
			}
			c.add(r.Resource, v)
		}
		if page.Remaining > limit {
			return errTooMany
		}
		return nil
	})
	// If the first few are wrong, the refusal is worth the wait for its counts.
	if errors.Is(err, errTooMany) && c.readable < c.seen {
		return r.checkStored(ctx, math.MaxInt64)
	} else if err != nil {
		return err
	}
	catalog := r.Live.Catalog
	const remedy = "change it back, or delete the objects under the old definition first"
	switch {
	case c.otherKind.count > 0 && c.readable == 0:
		return fmt.Errorf("the kind of %s is now %s, but etcd holds %s of the kind %s, such as %s: %s",
			r.Name(), r.Kind.Name, printable.Count(c.otherKind.count, "object"), printable.String(c.kindName), printable.Word(c.otherKind.example), remedy)
	case c.otherScope.count > 0 && c.readable == 0:
		return fmt.Errorf("the scope of %s is now %s, but etcd holds %s of the other scope, such as %s: %s",
			r.Name(), r.Own.Scope, printable.Count(c.otherScope.count, "object"), printable.Word(c.otherScope.example), remedy)
	case c.unknownVersion.count > 0:
		var counts []string
		for _, version := range slices.Sorted(maps.Keys(c.unknownVersions)) {
			counts = append(counts, printable.Count(c.unknownVersions[version], "object")+" at "+version)
		}
		lacks, has := "this build cannot decode", "a build that can"
		if r.Kind.Source != nil {
			lacks, has = "its CRD no longer has", "files that have both versions"
		}
		return fmt.Errorf("etcd holds %s in a version that %s (%s, such as %s): with %s, run '%s storage migrate %s --to %s'",
			r.Name(), lacks, strings.Join(counts, ", "), printable.Word(c.unknownVersion.example), has, catalog.Name, catalog.ShortestName(r.Kind), r.Own.StorageVersion)
	}
	if err := r.checkLastKey(c); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(c.unopened)) {
		if c.opened[key] == 0 {
			r.Log.Warn("The encryption key "+key+" opens none of the values that were written under its name, so it must have had another secret. "+
				"Put that secret back in --encryption-provider-config, and give the new one a name of its own", "values", c.unopened[key])
		}
	}
	if len(c.damaged) > 0 {
		r.Log.Warn("Lists will fail until unreadable values are repaired: run '"+catalog.Name+" storage status'", "count", len(c.damaged), "first", c.damaged[0].String())
	}
	return nil
}

// checkLastKey refuses a configuration that has lost the key in use, or has given its name another secret.
func (r *Resource) checkLastKey(c contents) error {
	name := r.lastKey.Name
	if r.lastKey == encryption.Identity || slices.Contains(r.Keyring.Keys, r.lastKey) || c.byKey[name] == 0 || c.opened[name] > 0 {
		return nil
	}
	return fmt.Errorf("etcd holds %s of %s under the key %s, which --encryption-provider-config lacks: put that name and its secret back, and give a new secret a name of its own",
		printable.Count(c.byKey[name], "object"), r.Name(), printable.String(r.lastKey.String()))
}

// recordKey notes this server's encryption key. A full etcd needs a server to delete
// through, and takes no new values, so that failure is left to the next start.
func (r *Resource) recordKey(ctx context.Context) error {
	if err := r.Live.RecordKey(ctx, r.Resource); !errors.Is(err, rpctypes.ErrNoSpace) {
		return err
	}
	return nil
}
