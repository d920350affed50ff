package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/adoption"
	"github.com/strata/strata/internal/etcd/identity"
	"github.com/strata/strata/internal/support/printable"
)

const orForce = "or add --force to copy from it all the same"

// check refuses a snapshot that is foreign, partial or cannot be decrypted, and finds the dependents.
func (r *recovery) check(ctx context.Context) error {
	if err := r.checkEtcds(ctx); err != nil {
		return err
	}
	if held, err := holdsObjects(ctx, r.snapshot); err != nil {
		return err
	} else if !held {
		return fmt.Errorf("the snapshot holds no objects of this API under %s: it is of another etcd, or --etcd-prefix is wrong", printable.Word(r.snapshot.Prefix.Root()))
	}
	if !r.Force {
		for _, check := range []func(context.Context) error{r.checkSameAPI, r.checkIdentity, r.checkWhole} {
			if err := check(ctx); err != nil {
				return err
			}
		}
	}
	for _, p := range r.parts {
		if err := r.checkValues(ctx, p); err != nil {
			return err
		}
	}
	if r.total == 0 && r.Namespace+r.Name != "" && !r.Prune {
		return fmt.Errorf("the snapshot has nothing at %s: check the name and -n", printable.Word(r.parts[0].start))
	}
	return nil
}

func holdsObjects(ctx context.Context, store etcd.Store) (bool, error) {
	var prefixes []string
	for _, k := range store.Catalog.Kinds {
		prefixes = append(prefixes, store.Prefix.Objects(k.GroupResource()))
	}
	return etcd.HasKeys(ctx, store.Source, prefixes...)
}

// checkSameAPI refuses a snapshot that has none of this store's groups. It brings its own
// definitions, so it would pass for one in which every object here was yet to be created.
func (r *recovery) checkSameAPI(ctx context.Context) error {
	ours, err := groupsIn(ctx, r.live.Store)
	if err != nil || len(ours) == 0 {
		return err
	}
	theirs, err := groupsIn(ctx, r.snapshot)
	if err != nil || slices.ContainsFunc(ours, func(group string) bool { return slices.Contains(theirs, group) }) {
		return err
	}
	return fmt.Errorf("the snapshot is of another API (%s), and has nothing of %s: give one of this installation, %s",
		strings.Join(theirs, ", "), strings.Join(ours, ", "), orForce)
}

// groupsIn returns those of the catalog's groups of which a store has objects or records.
func groupsIn(ctx context.Context, store etcd.Store) (groups []string, _ error) {
	for _, group := range store.Catalog.Groups() {
		if held, err := etcd.HasKeys(ctx, store.Source, store.Prefix.Root()+group+"/", store.Prefix.Records()+group+"/"); err != nil {
			return nil, err
		} else if held {
			groups = append(groups, group)
		}
	}
	return groups, nil
}

// checkWhole refuses half a copy, as the cluster would collect what the other half owns.
func (r *recovery) checkWhole(ctx context.Context) error {
	for _, group := range r.groups() {
		if partial, err := adoption.IsPartial(ctx, r.snapshot, group); err != nil {
			return err
		} else if partial {
			return fmt.Errorf("the snapshot was taken while %s moved between its CRDs and %s, and may lack objects: give another, %s", group, r.live.Catalog.Name, orForce)
		}
	}
	return nil
}

// checkIdentity lets a new installation that holds nothing take any snapshot:
// that is how one comes back after its whole cluster was lost.
func (r *recovery) checkIdentity(ctx context.Context) error {
	inUse, err := holdsObjects(ctx, r.live.Store)
	if err != nil {
		return err
	}
	for _, group := range r.groups() {
		saved, savedErr := identity.Read(ctx, r.snapshot, group)
		record, err := identity.Read(ctx, r.live.Store, group)
		if err := errors.Join(savedErr, err); err != nil {
			return err
		}
		if !record.Related(saved) && (record.Refused() || (record.ID != "" && inUse)) {
			return fmt.Errorf("the snapshot is of another installation's store of %s (%s): give one of this installation, %s", group, printable.String(saved.ID), orForce)
		}
	}
	return nil
}

func (r *recovery) checkValues(ctx context.Context, p *part) error {
	// A key that opens no value is missing or has another secret. If it opens
	// some, the others were damaged before the snapshot, and are skipped.
	opens, failures := map[string]bool{}, map[string]etcd.Finding{}
	seen := 0
	err := r.snapshot.Source.Scan(ctx, p.start, p.end, func(page etcd.Page) error {
		values, err := etcd.Map(ctx, page.KVs, p.saved.Read)
		if err != nil {
			return err
		}
		for _, v := range values {
			switch {
			case v.Err == nil:
				opens[v.KeyName] = true
				r.noteOwners(v)
			case v.Version == "" && v.KeyName != "" && (v.Encrypted() || !p.Keyring.Has(v.KeyName)):
				failures[v.KeyName] = etcd.NewFinding(v.Key, v.Err.Error())
			}
		}
		seen += len(values)
		r.Progress("Checking "+p.Kind.Plural, seen, seen+int(page.Remaining))
		return nil
	})
	r.total += seen
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		if err == nil && !opens[name] {
			err = fmt.Errorf("the snapshot cannot be read with the keys at hand, such as %s", failures[name])
		}
	}
	return err
}
