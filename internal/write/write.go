// Package write holds the stages of a write, in order, with no HTTP in them. A
// create, a PUT, a patch, an apply and a write to /status or /scale all take
// the same stages, for every kind.
package write

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

// Writer runs the writes of one kind.
type Writer struct {
	kind           *kind.Kind
	tracker        *ownership.Tracker
	format         stored.Format
	storageVersion string
	served         func(version string) bool
	// defaultsStatus has the versions whose defaults give an empty object a status.
	defaultsStatus map[string]bool
}

// NewWriter returns a writer. served tells the versions that an error may recommend.
func NewWriter(k *kind.Kind, storageVersion string, served func(version string) bool) (*Writer, error) {
	tracker, err := ownership.NewTracker(k)
	if err != nil {
		return nil, err
	}
	w := &Writer{kind: k, tracker: tracker, format: stored.NewFormat(k), storageVersion: storageVersion, served: served, defaultsStatus: map[string]bool{}}
	for _, version := range k.VersionNames() {
		defaulted := k.NewView(version)
		k.Default(defaulted)
		w.defaultsStatus[version] = !k.SameStatus(defaulted, k.NewView(version))
	}
	return w, nil
}

// Request is one attempt at a write.
type Request struct {
	ownership.Actor
	// Name is empty for a create that has its name generated.
	Namespace, Name string

	// Edit returns the view that a create, a PUT or a patch asks for, with its
	// defaults. current is nil on create, and both are Scales at /scale.
	Edit func(current kind.Object) (kind.Object, error)
	// Apply takes the place of Edit in a server-side apply.
	Apply *Apply
	// BodyBytes is the size of the request's body.
	BodyBytes int64

	// Mutate and Admit are mutating and validating admission. Either may be nil.
	Mutate func(context.Context, *Mutation) error
	Admit  func(ctx context.Context, obj, old kind.Object) error
}

// Apply is a server-side apply.
type Apply struct {
	// Config is the applied object: a Scale at /scale. It is not changed.
	Config *unstructured.Unstructured
	Force  bool
	// recording is set for an apply that kube-apiserver has run first.
	recording *ownership.Recording
}

// Result is a write that may go to etcd.
type Result struct {
	// Object is the new hub object.
	Object kind.Object
	// Stored is its value in etcd, before encryption, and ReadBack what that value decodes to.
	Stored   []byte
	ReadBack kind.Object
	Warnings []string
}

// attempt is a write on its way through the stages. Each stage's comment says which of these fields it reads and sets.
type attempt struct {
	*Writer
	Request
	version *kind.Version

	// old has no hub on create. Each view of old and new is computed once.
	old, new *kind.Views
	edit     edit
	// generated is the name that was drawn for a generateName, if any.
	generated struct{ prefix, name string }
	// alsoEdited has the other versions at which admission has changed new, each with the object as it was before that.
	alsoEdited map[string]*kind.Views

	// refusals are the errors that restoring found in the edit. They are not
	// reported until validation, as admission may yet mend them.
	refusals field.ErrorList
	result   Result
}

// Run works out what a request makes of the stored hub object, which is nil if
// there is none. It changes nothing: storing the result is the caller's.
func (w *Writer) Run(ctx context.Context, request Request, stored kind.Object) (*Result, error) {
	a := &attempt{Writer: w, Request: request, version: w.kind.Version(request.Version), old: w.kind.Views(stored)}
	for _, stage := range []func(context.Context) error{
		a.editView,            // a PUT, a patch, an apply or a count, at the request's version
		a.checkPreconditions,  // the uid and resourceVersion that it names
		a.restoreHiddenFields, // what that version cannot show comes from the stored object
		a.refuseBulk,          // before the stages whose time grows faster than the object
		a.recordOwners,        // managedFields, and an apply's conflicts
		a.mutate,              // mutating admission; each edit has its hidden fields restored too
		a.validate,            // the fields that the server keeps, then the whole object
		a.proveStorable,       // it is within the limits, and reads back whole from its stored form
		a.admit,               // validating admission
	} {
		if err := stage(ctx); err != nil {
			return nil, err
		}
	}
	a.result.Object = a.new.Hub
	return &a.result, nil
}

func (a *attempt) creates() bool { return a.old.Hub == nil }

func (a *attempt) warn(messages ...string) {
	a.result.Warnings = append(a.result.Warnings, messages...)
}

// change is the write as it stands, for the kind's Model.
func (a *attempt) change() kind.Change {
	return kind.Change{Version: a.Version, Subresource: a.Subresource, Old: a.old, New: a.new, AlsoEdited: a.alsoEdited, Served: a.served}
}
