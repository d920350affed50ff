package convert

import (
	"slices"

	"github.com/strata/strata/internal/objectpath"
)

// Nearly every file here works on paths, so the package has short names for their parts.
type (
	// Path is the path of a field from the root of an object.
	Path = objectpath.Path
	// Segment is one part of a Path.
	Segment = objectpath.Segment
)

// The kinds of Segment.
const (
	NoItems   = objectpath.NoItems
	EachItem  = objectpath.EachItem
	FirstItem = objectpath.FirstItem
)

const statusField = "status"

// envelopeFields are the top-level fields that are not part of Content.
var envelopeFields = []string{"apiVersion", "kind", "metadata"}

// inItem returns the part of a path that follows its last [*].
func inItem(path Path) Path {
	for i, segment := range slices.Backward(path) {
		if segment.Items == EachItem {
			return path[i+1:]
		}
	}
	return path
}
