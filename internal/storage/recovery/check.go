package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/strata/strata/internal/storage"
	"github.com/strata/strata/internal/storage/definitions"
	"github.com/strata/strata/internal/storage/identity"
	"github.com/strata/strata/internal/support/printable"
)

// check refuses a snapshot that is foreign or cannot be decrypted, and finds the dependents.
func (r *recovery) check(ctx context.Context) error {
	if held, err := holdsObjects(ctx, r.snapshot); err != nil {
		return err
	} else if !held {
		return fmt.Errorf("the snapshot holds no objects of this API under %s: it is of another etcd, or --etcd-prefix is wrong", printable.Word(r.snapshot.Prefix.Root()))
	}
	if err := r.checkIdentity(ctx); err != nil {
		return err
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

func holdsObjects(ctx context.Context, store storage.Store) (bool, error) {
	var prefixes []string
	for _, k := range store.Catalog.Kinds {
		prefixes = append(prefixes, store.Prefix.Objects(k.GroupResource()))
	}
	return definitions.HasKeys(ctx, store.Source, prefixes...)
}

// checkIdentity lets a new installation that holds nothing take any snapshot:
// that is how one comes back after its whole cluster was lost.
func (r *recovery) checkIdentity(ctx context.Context) error {
	inUse, err := holdsObjects(ctx, r.live.Store)
	if err != nil || r.Force {
		return err
	}
	for _, group := range r.groups() {
		saved, savedErr := identity.Read(ctx, r.snapshot, group)
		record, err := identity.Read(ctx, r.live.Store, group)
		if err := errors.Join(savedErr, err); err != nil {
			return err
		}
		if !record.Related(saved) && (record.Refused() || (record.ID != "" && inUse)) {
			return fmt.Errorf("the snapshot is of another installation's store of %s (%s): give one of this installation, or add --force to copy from it all the same",
				group, printable.String(saved.ID))
		}
	}
	return nil
}

func (r *recovery) checkValues(ctx context.Context, p *part) error {
	// A key that opens no value is missing or has another secret. If it opens
	// some, the others were damaged before the snapshot, and are skipped.
	opens, failures := map[string]bool{}, map[string]storage.Finding{}
	seen := 0
	err := r.snapshot.Source.Scan(ctx, p.start, p.end, func(page storage.Page) error {
		values, err := storage.Map(ctx, page.KVs, p.Read)
		if err != nil {
			return err
		}
		for _, v := range values {
			switch {
			case v.Err == nil:
				opens[v.KeyName] = true
				r.noteOwners(p, v)
			case v.Version == "" && v.KeyName != "" && (v.Encrypted() || !p.Keyring.Has(v.KeyName)):
				failures[v.KeyName] = storage.NewFinding(v.Key, v.Err.Error())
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
