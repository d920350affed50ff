package endpoints

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"

	"github.com/strata/strata/internal/endpoints/watches"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/write"
)

// resource is what all the versions of a kind share.
type resource struct {
	config *Config
	kind   *kind.Kind
	chain  *store.Store
	// store works on hub objects. It deletes, and each write uses a copy of it.
	store *genericregistry.Store
	// reads gives objects that are not decoded.
	reads       *genericregistry.Store
	locks       objectLocks
	equivalents runtime.EquivalentResourceMapper
	// writer is made at the first write, as that takes long for a large schema.
	writer func() (*write.Writer, error)
}

func newResource(c *Config, k *kind.Kind, equivalents runtime.EquivalentResourceMapper) (*resource, error) {
	if err := k.Prepare(); err != nil {
		return nil, err
	}
	chain, err := c.OpenStore(k)
	if err != nil {
		return nil, fmt.Errorf("cannot open the storage of %s: %w", k.GroupResource(), err)
	}
	r := &resource{config: c, kind: k, chain: chain, equivalents: equivalents, locks: objectLocks{queues: map[types.NamespacedName]*queue{}}}
	r.writer = sync.OnceValues(func() (*write.Writer, error) {
		return write.NewWriter(k, chain.StorageVersion(), func(version string) bool { return c.Served(k, version) })
	})
	options := c.RESTOptions
	options.ResourcePrefix = chain.Path()
	options.StorageConfig = &storagebackend.ConfigForResource{Config: storagebackend.Config{Codec: chain.DryRunCodec(), EncodeVersioner: k.GroupVersion(chain.StorageVersion())}}
	options.Decorator = func(*storagebackend.ConfigForResource, string, func(runtime.Object) (string, error), func() runtime.Object, func() runtime.Object,
		storage.AttrFunc, storage.IndexerFuncs, *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		return chain.Hubs(nil), chain.Close, nil
	}
	// Each write brings its own strategy; this one gives the scope.
	scope := resultStrategy{call: &call{endpoint: endpoint{resource: r}}}
	r.store = &genericregistry.Store{
		NewFunc:                   func() runtime.Object { return k.New() },
		NewListFunc:               chain.NewList,
		PredicateFunc:             atrest.Select,
		DefaultQualifiedResource:  k.GroupResource(),
		SingularQualifiedResource: schema.GroupResource{Group: k.Group, Resource: k.Singular},
		CreateStrategy:            scope,
		UpdateStrategy:            scope,
		DeleteStrategy:            scope,
		TableConvertor:            rest.NewDefaultTableConvertor(k.GroupResource()),
	}
	if err := r.store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: options}); err != nil {
		chain.Close()
		return nil, err
	}
	r.reads = new(*r.store)
	r.reads.NewFunc, r.reads.Storage.Storage = chain.New, chain
	return r, nil
}

// endpoint is a resource at one version.
type endpoint struct {
	*resource
	version *kind.Version
}

func (e endpoint) newView() runtime.Object { return e.kind.NewView(e.version.Name) }

func (e endpoint) groupVersion() schema.GroupVersion { return e.kind.GroupVersion(e.version.Name) }

func (e endpoint) get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := e.reads.Get(ctx, name, options)
	return e.config.answer(ctx, obj, err)
}

// objectREST is the resource itself. A delete is the generic store's own.
type objectREST struct {
	*genericregistry.Store
	at endpoint
}

var (
	_ rest.StandardStorage    = &objectREST{}
	_ rest.ShortNamesProvider = &objectREST{}
	_ rest.CategoriesProvider = &objectREST{}
)

func (r *objectREST) New() runtime.Object     { return r.at.newView() }
func (r *objectREST) NewList() runtime.Object { return r.at.kind.NewList() }
func (r *objectREST) ShortNames() []string    { return r.at.kind.ShortNames }
func (r *objectREST) Categories() []string    { return r.at.kind.Categories }

func (r *objectREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.at.get(ctx, name, options)
}

func (r *objectREST) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	list, err := r.at.reads.List(ctx, options)
	return r.at.config.answer(ctx, list, err)
}

func (r *objectREST) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	events, err := r.at.reads.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	watches.NoteQueue(ctx, events)
	if detailsFrom(ctx).wantsMetadata {
		events = r.at.config.withMetadata(ctx, events)
	}
	return events, nil
}

func (r *objectREST) DeleteCollection(ctx context.Context, validate rest.ValidateObjectFunc, options *metav1.DeleteOptions, selection *internalversion.ListOptions) (runtime.Object, error) {
	list, err := r.Store.DeleteCollection(ctx, validate, options, selection)
	return r.at.config.answer(ctx, list, err)
}

func (r *objectREST) Create(ctx context.Context, view runtime.Object, validate rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return r.at.create(ctx, view.(kind.Object), validate, options)
}

func (r *objectREST) Update(ctx context.Context, name string, sent rest.UpdatedObjectInfo, validateCreate rest.ValidateObjectFunc, validateUpdate rest.ValidateObjectUpdateFunc, isApply bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return r.at.update(ctx, "", name, sent, validateCreate, validateUpdate, isApply, options)
}

func (r *objectREST) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	if list, ok := obj.(*atrest.List); ok {
		if deferred, err := r.at.config.DeferRows(ctx, list, r.at.version.Name); err != nil {
			return nil, err
		} else if deferred {
			obj = &atrest.List{ListMeta: list.ListMeta}
		}
	}
	return table(obj, options, r.at.version.Table)
}

// statusREST is /status.
type statusREST struct{ at endpoint }

var _ rest.Patcher = &statusREST{}

func (r *statusREST) New() runtime.Object { return r.at.newView() }
func (r *statusREST) Destroy()            {}

func (r *statusREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.at.get(ctx, name, options)
}

func (r *statusREST) Update(ctx context.Context, name string, sent rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc, validate rest.ValidateObjectUpdateFunc, isApply bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return r.at.update(ctx, kind.StatusSubresource, name, sent, nil, validate, isApply, options)
}

func (r *statusREST) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	return table(obj, options, r.at.version.Table)
}
