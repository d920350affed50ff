package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/definitions"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/support/treediff"
)

// CompareWithRecorded compares the files of --api with those that the servers recorded. It notes the
// kinds that they leave out, and each object that they would show otherwise. It
// reports whether a rollout would hide a value, replace one, or leave one that
// the new rules disagree with.
func (r *Report) CompareWithRecorded(ctx context.Context) (needsAttention bool, err error) {
	recorded, err := definitions.Read(ctx, r.store.Source, r.store.Prefix)
	// The files are the way round a record that cannot be read.
	if err != nil && !errors.As(err, &crdfiles.Mistakes{}) {
		return false, err
	}
	for _, d := range recorded.Definitions {
		if i := slices.IndexFunc(r.Resources, func(c *Resource) bool { return c.Resource == d.CRD.Name }); i >= 0 {
			if k, count := r.store.Catalog.Kinds[i], r.Resources[i]; d.Digest() != k.SourceDigest() {
				changesValues, err := r.findChanged(ctx, d, k, count)
				if err != nil {
					return false, err
				}
				needsAttention = needsAttention || changesValues || len(count.UnknownFields) > 0
			}
		} else if held, err := etcd.HasKeys(ctx, r.store.Source, r.store.Prefix.Objects(schema.ParseGroupResource(d.CRD.Name))); err != nil {
			return false, err
		} else if held {
			r.LeftOut = append(r.LeftOut, d.CRD.Name)
		}
	}
	return needsAttention, nil
}

// findChanged reads each object as the recorded definition does, and notes what k makes of it.
func (r *Report) findChanged(ctx context.Context, recorded crdfiles.Definition, k *kind.Kind, count *Resource) (changesValues bool, _ error) {
	old, err := recorded.Kind()
	if err != nil || k.Definition == nil || k.Definition.ShowsAllAs(old) {
		// With a record that this build cannot use, there is nothing to compare with.
		return false, nil
	}
	resource, next := r.store.Resource(old), r.store.Resource(k)
	err = resource.Each(ctx, resource.Objects, resource.Read, func(v etcd.Value) error {
		if v.Err != nil || k.Version(v.Version) == nil {
			return nil
		}
		inherited, effects, err := k.Definition.Inherit(v.Hub, v.Version)
		if err != nil {
			return err
		}
		// After a rollback, the earlier files read their own values directly, and skip the definitions that came after them.
		if read, err := next.Format.Decode(v.JSON); err == nil && !k.SameContent(read.Hub, inherited) {
			if effects, err = compareViews(old, k, v.Hub, read.Hub); err != nil {
				return err
			}
		}
		var phrases []string
		for _, effect := range effects {
			phrases, changesValues = append(phrases, effect.String()), changesValues || effect.Change != treediff.Added
		}
		if len(phrases) > 0 {
			count.Changed = append(count.Changed, etcd.NewFinding(v.Key, printable.String(strings.Join(phrases, "; "))))
		}
		return nil
	})
	return changesValues, err
}

// compareViews returns how one object differs under two definitions, at the versions that both have.
func compareViews(old, k *kind.Kind, before, after kind.Object) (effects []kind.Effect, _ error) {
	for _, version := range k.VersionNames() {
		if old.Version(version) == nil {
			continue
		}
		was, errBefore := contentAt(old, before, version)
		now, errAfter := contentAt(k, after, version)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return nil, err
		}
		for _, d := range treediff.Compare(was, now) {
			effects = append(effects, kind.Effect{Version: version, Path: d.Path, Change: d.Change})
		}
	}
	return effects, nil
}

// contentAt returns a view without its metadata.
func contentAt(k *kind.Kind, hub kind.Object, version string) (content map[string]any, _ error) {
	view, err := k.View(hub, version)
	if err != nil {
		return nil, err
	}
	data, err := kind.Marshal(view)
	if err != nil {
		return nil, err
	}
	err = kjson.UnmarshalCaseSensitivePreserveInts(data, &content)
	delete(content, "metadata")
	return content, err
}

func describeLeftOut(resource string) string {
	return fmt.Sprintf("%s is not in these files. Its objects stay in etcd, and are served again when it is.\n\n", printable.String(resource))
}
