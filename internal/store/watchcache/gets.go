package watchcache

import (
	"context"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/etcdstore"
)

// confirmingStore answers a consistent get from the watch cache, if a quorum
// read that began after the request finds that very revision in etcd. In every
// other case the get goes to etcd as usual, so it is linearizable either way.
type confirmingStore struct {
	storage.Interface
	reader   *etcd.SharedReader
	resource etcdstore.Resource
}

func (s confirmingStore) Get(ctx context.Context, key string, options storage.GetOptions, out runtime.Object) error {
	var cached atrest.Object
	if options.ResourceVersion == "" && s.ReadinessCheck() == nil && s.Interface.Get(ctx, key, storage.GetOptions{ResourceVersion: "0"}, &cached) == nil {
		if revision, err := s.reader.Revision(ctx, s.resource.EtcdKey(key)); err == nil && cached.ResourceVersion == strconv.FormatInt(revision, 10) {
			*out.(*atrest.Object) = cached
			return nil
		}
	}
	return s.Interface.Get(ctx, key, options, out)
}
