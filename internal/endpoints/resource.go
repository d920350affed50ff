package endpoints

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write"
)

// resource is what all the versions of a kind share.
type resource struct {
	config       *Config
	kind         *kind.Kind
	store        *genericregistry.Store
	codec        *resultCodec
	turns        turns
	storedFields map[string][]string
	equivalents  runtime.EquivalentResourceMapper
	// writer is made at the first write, as that takes long for a large schema.
	writer func() (*write.Writer, error)
}

func newResource(c *Config, k *kind.Kind, equivalents runtime.EquivalentResourceMapper) (*resource, error) {
	if err := k.Prepare(); err != nil {
		return nil, err
	}
	options, err := c.RESTOptions.GetRESTOptions(k.GroupResource(), k.New())
	if err != nil {
		return nil, err
	}
	stored := options.StorageConfig.EncodeVersioner.(schema.GroupVersion)
	r := &resource{config: c, kind: k, equivalents: equivalents, storedFields: storedFields(k), turns: turns{queues: map[types.NamespacedName]*queue{}}}
	r.codec = &resultCodec{Codec: options.StorageConfig.Codec, stored: stored.WithKind(k.Name), byObject: map[runtime.Object]*write.Result{}, byValue: map[string]kind.Object{}}
	options.StorageConfig.Codec = r.codec
	r.writer = sync.OnceValues(func() (*write.Writer, error) {
		return write.NewWriter(k, stored.Version, func(version string) bool { return c.Served(k, version) })
	})
	// Each write brings its own strategy; this one gives the scope.
	scope := resultStrategy{call: &call{endpoint: endpoint{resource: r}}}
	r.store = &genericregistry.Store{
		NewFunc:                   func() runtime.Object { return k.New() },
		NewListFunc:               k.NewList,
		PredicateFunc:             r.predicate,
		DefaultQualifiedResource:  k.GroupResource(),
		SingularQualifiedResource: schema.GroupResource{Group: k.Group, Resource: k.Singular},
		CreateStrategy:            scope,
		UpdateStrategy:            scope,
		DeleteStrategy:            scope,
		TableConvertor:            rest.NewDefaultTableConvertor(k.GroupResource()),
	}
	if err := r.store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options, AttrFunc: r.selectable}); err != nil {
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

func (r *objectREST) Update(ctx context.Context, name string, sent rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, isApply bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return r.at.update(ctx, "", name, sent, validateCreate, validateUpdate, isApply, options)
}

func (r *objectREST) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return table(obj, options, r.at.version.Table, r.at.config.Rows(ctx, r.at.kind, r.at.version))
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
	return r.at.update(ctx, kind.StatusSubresource, name, sent, nil, validate, isApply, options)
}

func (r *statusREST) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return table(obj, options, r.at.version.Table, r.at.version.Table.Rows)
}
