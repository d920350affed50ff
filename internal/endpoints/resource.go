package endpoints

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

const (
	statusSubresource = "status"
	scaleSubresource  = "scale"
)

// resource is what all the versions of a kind share.
type resource struct {
	config  *Config
	kind    *kind.Kind
	store   *genericregistry.Store
	tracker *ownership.Tracker
	mutator *mutator
}

func newResource(c *Config, k *kind.Kind, types managedfields.TypeConverter, equivalents runtime.EquivalentResourceMapper) (*resource, error) {
	tracker, err := ownership.NewTracker(k, types)
	if err != nil {
		return nil, err
	}
	r := &resource{config: c, kind: k, tracker: tracker, mutator: newMutator(c, k, equivalents)}
	attributes := newAttributes(k)
	// Each write brings its own strategy; this one gives the scope.
	scope := endpoint{resource: r, version: &k.Versions[0]}.strategy()
	r.store = &genericregistry.Store{
		NewFunc:                   func() runtime.Object { return k.New() },
		NewListFunc:               k.NewList,
		PredicateFunc:             attributes.predicate,
		DefaultQualifiedResource:  k.GroupResource(),
		SingularQualifiedResource: schema.GroupResource{Group: k.Group, Resource: k.Singular},
		CreateStrategy:            scope,
		UpdateStrategy:            scope,
		DeleteStrategy:            scope,
		TableConvertor:            rest.NewDefaultTableConvertor(k.GroupResource()),
	}
	if err := r.store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: c.RESTOptions, AttrFunc: attributes.of}); err != nil {
		return nil, fmt.Errorf("cannot open the storage of %s: %w", k.GroupResource(), err)
	}
	return r, nil
}

// endpoint is a resource at one version.
type endpoint struct {
	*resource
	version *kind.Version
}

func (e endpoint) newView() runtime.Object { return e.kind.NewView(e.version.Name) }

func (e endpoint) groupVersion() schema.GroupVersion { return e.kind.GroupVersion(e.version.Name) }

// objectREST is the resource itself. Reads and deletes are the store's own.
type objectREST struct {
	*genericregistry.Store
	at endpoint
}

var (
	_ rest.StandardStorage    = &objectREST{}
	_ rest.ShortNamesProvider = &objectREST{}
	_ rest.CategoriesProvider = &objectREST{}
)

func (r *objectREST) New() runtime.Object  { return r.at.newView() }
func (r *objectREST) ShortNames() []string { return r.at.kind.ShortNames }
func (r *objectREST) Categories() []string { return r.at.kind.Categories }

func (r *objectREST) Create(ctx context.Context, view runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return r.at.create(ctx, view.(kind.Object), validate, options)
}

// Update gets mayCreate from the handler only for an apply.
func (r *objectREST) Update(ctx context.Context, name string, sent rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, mayCreate bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	w, err := r.at.newUpdate(ctx, "", name, sent, mayCreate, options)
	if err != nil {
		return nil, false, err
	}
	return w.run(ctx, w.nextObject, validateCreate, validateUpdate)
}

func (r *objectREST) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	result, err := table(obj, options, r.at.version.Columns)
	if err == nil && r.at.config.EncodeRows != nil {
		err = r.at.config.EncodeRows(ctx, r.at.kind, result.Rows)
	}
	return result, err
}

// statusREST is /status.
type statusREST struct{ at endpoint }

var _ rest.Patcher = &statusREST{}

func (r *statusREST) New() runtime.Object { return r.at.newView() }
func (r *statusREST) Destroy()            {}

func (r *statusREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.at.store.Get(ctx, name, options)
}

func (r *statusREST) Update(ctx context.Context, name string, sent rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc, validate rest.ValidateObjectUpdateFunc, isApply bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	w, err := r.at.newUpdate(ctx, statusSubresource, name, sent, isApply, options)
	if err != nil {
		return nil, false, err
	}
	return w.run(ctx, w.nextObject, nil, validate)
}

func (r *statusREST) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return table(obj, options, r.at.version.Columns)
}
