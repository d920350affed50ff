package migrate

import (
	"context"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/strata/strata/internal/etcd/rewrite"
	"github.com/strata/strata/internal/support/printable"
)

// plan is what to do about one key: nothing, if both Value and skipped are empty.
type plan struct {
	rewrite.Change
	skipped string
	// dropped names the fields that Value no longer has.
	dropped []string
}

// plannedPage has the plans for a page of keys, and the number of keys that follow.
type plannedPage struct {
	plans     []plan
	remaining int
}

func (m *Migration) plan(ctx context.Context, kv *mvccpb.KeyValue, earlier outcomes) plan {
	if earlier.wrote.Has(kv.ModRevision) {
		return plan{}
	}
	v := m.Read(ctx, kv)
	p := plan{Change: rewrite.Change{Key: v.Key, Revision: v.Revision}}
	if v.Err != nil {
		p.skipped = v.Err.Error()
		return p
	}
	var edited bool
	var err error
	if m.options.DropUnknown {
		p.dropped, v.Hub, err = m.Format.Undefined(v.Object)
		v.UnknownFields = nil
	}
	if err == nil && m.options.Edit != nil {
		edited, err = m.options.Edit(v.Hub)
	}
	edited = edited || len(p.dropped) > 0
	outdated := !m.options.OnlyEdited && (v.Version != m.Target.Version || v.OldKey || m.Format.Outdated(v.JSON))
	if err == nil && (edited || outdated) {
		if p.skipped = earlier.refused[v.Key]; p.skipped == "" {
			p.Value, err = m.Encode(ctx, v, edited)
		}
	}
	if err != nil {
		p.skipped = printable.String(err.Error())
	}
	return p
}
