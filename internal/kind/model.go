package kind

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/strata/strata/internal/fieldmap"
	"github.com/strata/strata/internal/objectpath"
)

// Model is all that Strata knows of a kind's objects. A hub object holds
// everything that any version can, and a view is a hub as one version shows it.
// Results may share maps and slices with their inputs.
type Model interface {
	Objects
	Conversions
	Validation
	Schemas
}

// Objects makes, reads and compares objects.
type Objects interface {
	// New and NewList return an empty hub object and hub list.
	New() Object
	NewList() runtime.Object
	NewView(version string) Object
	NewViewList(version string) runtime.Object

	// Decode reads a view's JSON, without defaults. Every text that becomes an
	// object passes through it. ignored holds a kjson.FieldError for each unknown
	// or repeated field. err is a *field.Error if one value is to blame.
	Decode(data []byte, version string) (view Object, ignored []error, err error)
	// Default fills in a view's defaults, in place.
	Default(view Object)

	// SameSpec compares all but the metadata and status of two hub objects, or of
	// two views at one version, and SameStatus their status.
	SameSpec(a, b Object) bool
	SameStatus(a, b Object) bool
	// CopyStatus gives the hub object dst the status of src.
	CopyStatus(dst, src Object) error
}

// Conversions leads between hub objects and views.
type Conversions interface {
	// View returns hub as a version shows it, with carriers.
	View(hub Object, version string) (Object, error)
	// Hub converts a view, and takes the hidden fields from its carriers. A carrier that the version
	// does not use, or that holds fields unknown to this build, stays among the result's annotations.
	Hub(view Object) (Object, error)
	// Import is Hub for a view from a client, whose carriers may be stale or forged.
	// The error is a *carrier.Error if any part of a carrier cannot be used.
	Import(view Object) (Object, error)
	// Replace converts a view, ignoring its carriers: what the version cannot show
	// comes from old. Its error holds a *field.Error for each field to blame.
	Replace(view Object, version string, old *Views) (Object, error)
	// Affirm turns defaults into ordinary values, so that every version shows them. It does so
	// for the fields that have their default at the given version and that are also in stated.
	Affirm(hub Object, version string, stated map[string]any) (Object, error)

	// Route returns the rules that say which field of one version is which at another.
	Route(from, to string) fieldmap.Route

	// Retired names the fields that hub still carries although no version has
	// them any more, and returns it without them.
	Retired(hub Object) (fields []string, without Object, err error)
}

// Validation judges writes. Its errors have the field paths of the write's version.
type Validation interface {
	// ValidateView checks what conversion could discard. old is nil on create.
	ValidateView(version string, view, old Object) field.ErrorList
	// Validate checks the outcome of a write, apart from its metadata.
	Validate(ctx context.Context, c Change) Verdict
}

// Change is a write, as validation sees it.
type Change struct {
	Version, Subresource string
	// Old has no hub object on create.
	Old, New *Views
	// AlsoEdited has the other versions at which admission changed the object,
	// each with the object as it was before that.
	AlsoEdited map[string]*Views
	// Served tells the versions that an error may recommend.
	Served func(version string) bool
	// OwnVersionIsValid is set if kube-apiserver has judged the write by its version's schema.
	OwnVersionIsValid bool
}

// Recommend words a choice of versions, leaving out unserved ones if it can.
func (c Change) Recommend(versions []string) string {
	served := slices.DeleteFunc(slices.Clone(versions), func(name string) bool { return !c.Served(name) })
	if len(served) == 0 {
		return strings.Join(versions, " or ") + ", once it is served"
	}
	return strings.Join(served, " or ")
}

// MaxCauses bounds the errors that a 422 lists, as its message takes quadratic time to build.
const MaxCauses = 200

// Verdict is the result of validation.
type Verdict struct {
	Errors   field.ErrorList
	Warnings []string
	// Clash is set if an error involves a field that the write's version hides.
	Clash bool
}

// Schemas describes the versions, and connects their views to structured-merge-diff.
type Schemas interface {
	// Prepare reports, when a server starts, the mistakes that would otherwise fail its first write.
	Prepare() error
	// Schema returns the schema of the field at a path, or nil if the version has no such field.
	Schema(version string, path objectpath.Path) *spec.Schema
	// Empty returns a version's empty object, and with it the type, for structured-merge-diff.
	Empty(version string) (*typed.TypedValue, error)
	// Value returns a view as unstructured JSON for structured-merge-diff, without its managedFields.
	Value(view Object) (value.Value, error)
	// FromMerged turns a merged or pruned value into a view, without defaults. Unlike
	// Decode it keeps a null that the schema does not allow, so that validation refuses it.
	FromMerged(merged *typed.TypedValue, version string) (Object, error)
	// Documents is nil if the catalog's OpenAPI models describe the kind.
	Documents() Documents
}

// Documents builds the OpenAPI documents of a kind's routes at one version.
type Documents interface {
	V2(version string) (*spec.Swagger, error)
	V3(version string) (*spec3.OpenAPI, error)
}
