package rewrite

import (
	"fmt"

	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/support/printable"
)

// Match says how much of a kind's definition a writer must share with the live servers.
type Match int

const (
	// SameSource demands the servers' files, so that no field is written which they do not know.
	SameSource Match = iota
	// SameFields also demands the servers' Go types, so that no field is dropped which they do know.
	SameFields
	// AnyDefinition is for a dry run, which may be given the files of a coming rollout.
	AnyDefinition
)

func (w *Writer) checkDefinitions(servers []liveservers.Server) error {
	for _, s := range liveservers.Having(servers, w.Name()) {
		theirs := s.Resources[w.Name()]
		if w.match != AnyDefinition && theirs.Definition != w.Kind.SourceDigest() {
			return fmt.Errorf("the live server %s has another definition of %s than this command: roll the new files out first, or leave out --api", printable.String(s.ID), w.Name())
		}
		if w.match == SameFields {
			if own, err := w.Kind.FieldsDigest(); err != nil {
				return err
			} else if own != theirs.Fields {
				return fmt.Errorf("the live server %s may know fields of %s that this build does not: drop fields with the servers' own build", printable.String(s.ID), w.Name())
			}
		}
	}
	return nil
}
