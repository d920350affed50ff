package crdfiles

import (
	"errors"

	"github.com/strata/strata/internal/kind"
)

// Kinds makes the kind of every definition.
func (s *Set) Kinds() ([]*kind.Kind, error) {
	if len(s.Definitions) > 0 {
		return nil, errors.New("this build can check CRD files, but makes no kinds of them")
	}
	return nil, nil
}
