package migrate

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"k8s.io/apiserver/pkg/storage/value"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/storage"
	"github.com/strata/strata/internal/storage/stored"
	"github.com/strata/strata/internal/support/printable"
)

// rewrite replaces the value that a key had at a revision.
type rewrite struct {
	key, value string
	revision   int64
}

// plan is what to do about one key: nothing, if both value and skipped are empty.
type plan struct {
	rewrite
	skipped string
}

func (m *Migration) plan(ctx context.Context, kv *mvccpb.KeyValue) plan {
	if m.wrote.Has(kv.ModRevision) {
		return plan{}
	}
	v := m.Read(ctx, kv)
	p := plan{rewrite: rewrite{key: v.Key, revision: v.Revision}}
	switch {
	case v.Err != nil:
		p.skipped = v.Err.Error()
	case v.Version == m.target.Version && !v.OldKey:
	case m.refused[v.Key] != "":
		p.skipped = m.refused[v.Key]
	default:
		migrated, err := m.migrated(ctx, v)
		if err != nil {
			p.skipped = printable.String(err.Error())
		}
		p.value = string(migrated)
	}
	return p
}

func (m *Migration) migrated(ctx context.Context, v storage.Value) ([]byte, error) {
	// A change of key alone keeps the JSON as it is, unknown fields and all.
	plain := v.JSON
	if v.Version != m.target.Version {
		var err error
		if plain, err = m.convert(v); err != nil {
			return nil, err
		}
	}
	return m.Keyring.TransformToStorage(ctx, plain, value.DefaultContext(v.Key))
}

func (m *Migration) convert(v storage.Value) ([]byte, error) {
	if len(v.UnknownFields) > 0 {
		return nil, fmt.Errorf("it has %s; migrate with the build that wrote them", v.DescribeUnknown())
	}
	view, err := m.Kind.View(v.Hub, m.target.Version)
	if err != nil {
		return nil, fmt.Errorf("not convertible to %s: %w", m.target.Version, err)
	}
	out := bytes.NewBuffer(make([]byte, 0, len(v.JSON)*5/4))
	if err := stored.Write(out, view); err != nil {
		return nil, err
	}
	return out.Bytes(), m.checkReadsBack(out.Bytes(), v.Hub)
}

// checkReadsBack keeps a faulty converter or JSON tag from damaging every object at once.
func (m *Migration) checkReadsBack(data []byte, hub kind.Object) error {
	back, err := m.Kind.Unmarshal(data, m.target.Version)
	if err != nil {
		return fmt.Errorf("it would not read back from %s (%w): correct that value first", m.target.Version, err)
	}
	if !kind.SameContent(back, hub) || !maps.Equal(back.GetAnnotations(), hub.GetAnnotations()) || !maps.Equal(back.GetLabels(), hub.GetLabels()) {
		return fmt.Errorf("it would not read back the same from %s: that version's conversion, defaults or JSON form lose something", m.target.Version)
	}
	return nil
}
