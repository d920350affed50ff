package store

import (
	"context"
	"fmt"
	"io"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store/atrest"
)

// Write is what a request has worked out for the object that it stores, so that none of it is done twice.
type Write struct {
	// Hub is the object, Value its value for etcd, and ReadBack what that value decodes to.
	Hub      kind.Object
	Value    []byte
	ReadBack kind.Object
	// Stored is set by the store once etcd holds that value.
	Stored *atrest.Object
}

// Hubs returns the store for a request that creates, changes or deletes. Its single objects
// are hub objects, and its lists and watches are the Store's own. write may be nil.
func (s *Store) Hubs(write *Write) storage.Interface { return hubStore{s, write} }

type hubStore struct {
	*Store
	write *Write
}

func (s hubStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	var found atrest.Object
	if err := s.Store.Get(ctx, key, options, &found); err != nil {
		return err
	}
	decoded, err := s.decode(&found)
	if err == nil {
		kind.Assign(out.(kind.Object), decoded.Hub)
	}
	return err
}

func (s hubStore) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	sent, err := s.encode(obj.(kind.Object))
	if err != nil {
		return err
	}
	var written atrest.Object
	if err := s.Store.Create(ctx, key, sent, &written, ttl); err != nil {
		return err
	}
	return s.answer(obj, &written, out)
}

// GuaranteedUpdate checks the preconditions itself, as the layers beneath know no UID.
func (s hubStore) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, _ runtime.Object,
) error {
	// encoded is the hub object that the latest attempt stored whole.
	var encoded runtime.Object
	attempt := func(current runtime.Object, meta storage.ResponseMeta) (runtime.Object, *uint64, error) {
		old, err := s.decode(current.(*atrest.Object))
		if err == nil {
			err = preconditions.Check(s.location.EtcdKey(key), old.Hub)
		}
		if err != nil {
			return nil, nil, err
		}
		// This goes first, as it may turn out to be a deletion, which unknown fields do not prevent.
		updated, ttl, err := update(old.Hub, meta)
		if err != nil {
			return nil, nil, err
		}
		var sent *atrest.Object
		if len(old.UnknownFields) > 0 {
			encoded = nil
			sent, err = s.keepUnknownFields(current.(*atrest.Object), updated.(kind.Object))
		} else {
			encoded = updated
			sent, err = s.encode(updated.(kind.Object))
		}
		return sent, ttl, err
	}
	var written atrest.Object
	if err := s.Store.GuaranteedUpdate(ctx, key, &written, ignoreNotFound, nil, attempt, nil); err != nil {
		return err
	}
	return s.answer(encoded, &written, out)
}

func (s hubStore) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, options storage.DeleteOptions,
) error {
	if options.ExpectTransformOrDecodeError {
		return s.deleteUnreadable(ctx, key, validate)
	}
	var last kind.Object
	var deleted atrest.Object
	err := s.Store.Delete(ctx, key, &deleted, nil, func(ctx context.Context, current runtime.Object) (err error) {
		if last, err = current.(*atrest.Object).Hub(); err != nil {
			return err
		}
		if err := preconditions.Check(s.location.EtcdKey(key), last); err != nil {
			return err
		}
		return validate(ctx, last)
	}, nil, options)
	if err == nil {
		last.SetResourceVersion(deleted.ResourceVersion)
		kind.Assign(out.(kind.Object), last)
	}
	return err
}

// deleteUnreadable is Kubernetes' unsafe deletion. The layers beneath know only the damage that shows without decoding.
func (s hubStore) deleteUnreadable(ctx context.Context, key string, validate storage.ValidateObjectFunc) error {
	err := s.Store.Delete(ctx, key, s.New(), nil, func(ctx context.Context, current runtime.Object) error {
		if _, err := current.(*atrest.Object).Hub(); err == nil {
			return storage.NewInvalidObjError(key, "the object is readable, so delete it in the usual way")
		}
		return validate(ctx, nil)
	}, nil, storage.DeleteOptions{})
	if !apierrors.IsStoreReadError(err) {
		return err
	}
	return s.Store.Delete(ctx, key, s.New(), nil, validate, nil, storage.DeleteOptions{ExpectTransformOrDecodeError: true})
}

// decode gives an empty hub object for one that does not exist.
func (s hubStore) decode(o *atrest.Object) (stored.Object, error) {
	if o.ResourceVersion == "" {
		return stored.Object{Hub: s.resource.Kind.New()}, nil
	}
	return o.Decode()
}

func (s hubStore) isPrepared(hub runtime.Object) bool {
	return s.write != nil && hub != nil && runtime.Object(s.write.Hub) == hub
}

func (s hubStore) encode(hub kind.Object) (*atrest.Object, error) {
	if s.isPrepared(hub) {
		return s.objects.ForEtcd(hub, s.write.Value), nil
	}
	bare := kind.ShallowCopy(hub)
	if err := s.Versioner().PrepareObjectForStorage(bare); err != nil {
		return nil, err
	}
	value, err := s.resource.Format.Encode(bare, s.StorageVersion())
	if err != nil {
		return nil, err
	}
	return s.objects.ForEtcd(hub, value), nil
}

// answer gives out what etcd now holds, which was encoded from hub.
func (s hubStore) answer(hub runtime.Object, written *atrest.Object, out runtime.Object) error {
	if s.isPrepared(hub) {
		written = written.WithHub(s.write.ReadBack)
		s.write.Stored = written
	}
	result, err := written.Hub()
	if err == nil {
		kind.Assign(out.(kind.Object), result)
	}
	return err
}

// keepUnknownFields returns what to store for updated in the place of a value with fields that this
// build does not know. A write on the way to the object's deletion keeps them, and any other is refused.
func (s hubStore) keepUnknownFields(current *atrest.Object, updated kind.Object) (*atrest.Object, error) {
	// The update may have edited the first decoding in place.
	old, err := current.Decode()
	if err != nil {
		return nil, err
	}
	old.Hub.SetResourceVersion("")
	if updated.GetDeletionTimestamp() != nil || len(updated.GetFinalizers()) < len(old.Hub.GetFinalizers()) {
		switch value, err := s.resource.Format.EncodeKeeping(updated, old, current.JSON()); {
		case err != nil:
			return nil, err
		case value != nil:
			return s.objects.ForEtcd(updated, value), nil
		}
	}
	// Not a conflict, which clients would retry in silence.
	return nil, apierrors.NewForbidden(s.location.GroupResource, updated.GetName(),
		fmt.Errorf("it is stored with %s; this write would erase them, so make it through a server whose build or files have them, or remove them with '%s storage migrate --drop-unknown-fields'",
			old.DescribeUnknown(), s.resource.Live.Catalog.Name))
}

// DryRunCodec returns the codec through which a dry run copies a hub object, so that it comes out as if it had been stored.
func (s *Store) DryRunCodec() runtime.Codec { return hubCodec{s.resource.Format, s.StorageVersion()} }

type hubCodec struct {
	format  stored.Format
	version string
}

func (c hubCodec) Identifier() runtime.Identifier { return runtime.Identifier("stored/" + c.version) }

func (c hubCodec) Encode(obj runtime.Object, w io.Writer) error {
	value, err := c.format.Encode(obj.(kind.Object), c.version)
	if err == nil {
		_, err = w.Write(value)
	}
	return err
}

func (c hubCodec) Decode(data []byte, _ *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	object, err := c.format.Decode(data)
	if err != nil {
		return nil, nil, err
	}
	kind.Assign(into.(kind.Object), object.Hub)
	return into, nil, nil
}
