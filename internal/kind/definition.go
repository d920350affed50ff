package kind

import "github.com/strata/strata/internal/convert"

// Definition is a kind's CRD and rules, as storage sees them. What a stored value
// means depends on them, so each value names the Definition that wrote it. A reader
// opens the value with that one, and then hands it on to each later one in turn.
type Definition interface {
	// Name tells it from any other definition, and Pack returns it as one compressed file.
	Name() string
	Pack() []byte
	// Earlier returns the kind of another definition, given that one's Name and Pack.
	Earlier(name string, packed []byte) (*Kind, error)

	// SetStoredCarriers gives a view of hub the carriers that it has in etcd. Model.Hub reads them.
	SetStoredCarriers(view, hub Object, version string) error
	// OpenUnnamed is Model.Hub for a stored view that other files may have written.
	OpenUnnamed(view Object) (Object, error)

	// Inherit returns a hub object of another definition as one of this. Each version
	// goes on showing what it showed, but for the effects. Both must have the given version.
	Inherit(hub Object, version string) (Object, []Effect, error)
	// ShowsAllAs reports whether Inherit is sure to leave every object of an earlier kind as it is.
	ShowsAllAs(earlier *Kind) bool
}

// Effect is what a change of the files does at one place of one version's view.
type Effect = convert.Effect
