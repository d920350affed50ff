package recovery

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/overrides"
	"github.com/strata/strata/internal/support/printable"
)

// checkEtcds refuses a snapshot that lacks a kind's etcd, and without NewEtcd, flags that lead a kind to the wrong one.
func (r *recovery) checkEtcds(ctx context.Context) error {
	for _, p := range r.parts {
		err := p.placement.Check(ctx)
		if p.moves = r.NewEtcd && errors.As(err, &overrides.MisplacedError{}); p.moves {
			err = p.placement.CheckServers(ctx, "")
		}
		if err != nil {
			return err
		}
	}
	if err := overrides.CheckSnapshot(ctx, r.snapshot, r.Kinds...); err != nil {
		return err
	}
	return r.checkNothingLeftBehind(ctx)
}

// checkNothingLeftBehind refuses a move out of the main etcd by way of an outdated snapshot.
// It would undo the later writes, which a recovery does only with Overwrite and Prune.
func (r *recovery) checkNothingLeftBehind(ctx context.Context) error {
	for _, p := range r.parts {
		if !p.moves || r.Overwrite && r.Prune {
			continue
		}
		later, err := p.placement.FindHidden(ctx, func(kv *mvccpb.KeyValue) bool {
			saved, _ := etcd.Lookup(ctx, r.snapshot.Source, string(kv.Key))
			return saved == nil || !bytes.Equal(saved.Value, kv.Value)
		})
		if later != nil {
			return fmt.Errorf("the main etcd has objects of %s that were written after the snapshot, such as %s: "+
				"take a new snapshot with the old flags, or give them up with --overwrite --prune", p.Name(), printable.Word(string(later.Key)))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// claimEtcds records the overrides of a new store, where no server has run yet.
func (r *recovery) claimEtcds(ctx context.Context) error {
	for _, p := range r.parts {
		if !p.moves {
			if err := p.placement.Claim(ctx, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// acceptEtcds records each new etcd once it holds exactly what the snapshot does. Until then the servers
// refuse it. One that the resource has used before may have objects which were changed or deleted since.
func (r *recovery) acceptEtcds(ctx context.Context) error {
	for _, p := range r.parts {
		if !p.moves {
			continue
		}
		extra, err := etcd.FindKey(ctx, r.live.Source, p.Objects, func(kv *mvccpb.KeyValue) bool {
			saved, _ := etcd.Lookup(ctx, r.snapshot.Source, string(kv.Key))
			return saved == nil
		})
		switch {
		case err != nil:
		case len(p.Skipped) > 0:
			err = fmt.Errorf("the new etcd of %s lacks objects, such as %s: mend that, or take it as it is with 'storage accept %[1]s'", p.Name(), p.Skipped[0])
		case extra != nil || p.Differing > 0:
			err = fmt.Errorf("the new etcd of %s has objects that differ from the snapshot's: add --overwrite --prune, or keep them with 'storage accept %[1]s'", p.Name())
		default:
			err = p.placement.Accept(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
