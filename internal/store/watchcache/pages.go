package watchcache

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/cacher/delegator"
	"k8s.io/utils/ptr"
)

const (
	// A list is read ahead by up to pagesAhead pages and itemsAhead objects.
	pagesAhead = 32
	itemsAhead = 16_000
	// maxAhead lists of a resource are read ahead at a time. The others go page by page.
	maxAhead = 4
	// nextPageWithin is how long a client has to ask for what was read ahead.
	nextPageWithin = 10 * time.Second
)

// pagingStore reads many pages of a list from the watch cache at once, as the
// cache walks all the objects that remain for each read. A continue token names a
// revision, so what follows it cannot change.
type pagingStore struct {
	storage.Interface
	cache   *cacher.Cacher
	key     func(runtime.Object) (string, error)
	newList func() runtime.Object

	mu sync.Mutex
	// lists are those that wait for their next request, and those that one has.
	lists []*readAhead
}

// readAhead is the part of a list that follows a token. One request has it at a time.
type readAhead struct {
	prefix, token string
	revision      int64
	items         reflect.Value
	// remaining counts the items and all that follow them.
	remaining int64
	// expiry is nil while a request has it.
	expiry *time.Timer
}

type readEarlierKey struct{}

// NoteReadEarlier returns a context for a list. The flag is set if the answer
// is a page that an earlier request has read.
func NoteReadEarlier(ctx context.Context) (_ context.Context, readEarlier *bool) {
	readEarlier = new(bool)
	return context.WithValue(ctx, readEarlierKey{}, readEarlier), readEarlier
}

func (s *pagingStore) GetList(ctx context.Context, prefix string, options storage.ListOptions, list runtime.Object) error {
	limit := options.Predicate.Limit
	if options.Predicate.Continue == "" || limit <= 0 || limit > itemsAhead/2 || !options.Predicate.Empty() ||
		!options.Recursive || options.ResourceVersion != "" || options.ResourceVersionMatch != "" {
		return s.Interface.GetList(ctx, prefix, options, list)
	}
	ahead := s.take(prefix, options.Predicate.Continue)
	if ahead == nil {
		return s.Interface.GetList(ctx, prefix, options, list)
	}
	answered := false
	defer func() { s.giveBack(ahead, answered && ahead.items.Len() > 0) }()
	readEarlier := ahead.items.IsValid()
	if !readEarlier {
		// The cache has waited for that revision. Any other failure is for the usual way to answer.
		if err := s.read(ctx, ahead, options); storage.IsTooLargeResourceVersion(err) {
			return err
		}
	}
	if !ahead.items.IsValid() || int64(ahead.items.Len()) < min(limit, ahead.remaining) || ahead.revision < s.CompactRevision() {
		return s.Interface.GetList(ctx, prefix, options, list)
	}
	if note, asked := ctx.Value(readEarlierKey{}).(*bool); asked {
		*note = readEarlier
	}
	err := s.cutPage(ahead, options, list)
	answered = err == nil
	return err
}

// read fills ahead if the cache can answer. etcd is never asked for more than a page.
func (s *pagingStore) read(ctx context.Context, ahead *readAhead, options storage.ListOptions) error {
	revision, _, err := storage.ValidateListOptions(ahead.prefix, s.Versioner(), options)
	if err != nil || revision <= 0 {
		return err
	}
	if verdict, err := delegator.ShouldDelegateList(options, s.cache); err != nil || verdict.ShouldDelegate {
		return err
	}
	list := s.newList()
	options.Predicate.Limit *= min(pagesAhead, itemsAhead/options.Predicate.Limit)
	if err := s.cache.GetList(ctx, ahead.prefix, options, list); err != nil {
		return err
	}
	ahead.revision, ahead.items = revision, itemsOf(list)
	ahead.remaining = int64(ahead.items.Len()) + ptr.Deref(list.(metav1.ListInterface).GetRemainingItemCount(), 0)
	return nil
}

// cutPage moves the next page to list.
func (s *pagingStore) cutPage(ahead *readAhead, options storage.ListOptions, list runtime.Object) (err error) {
	count, lastKey := int(min(options.Predicate.Limit, ahead.remaining)), ""
	more := int64(count) < ahead.remaining
	if more {
		if lastKey, err = s.key(ahead.items.Index(count - 1).Addr().Interface().(runtime.Object)); err != nil {
			return err
		}
	}
	token, remaining, err := storage.PrepareContinueToken(lastKey, ahead.prefix, ahead.revision, ahead.remaining, more, options)
	if err != nil {
		return err
	}
	itemsOf(list).Set(ahead.items.Slice3(0, count, count))
	ahead.token, ahead.items, ahead.remaining = token, ahead.items.Slice(count, ahead.items.Len()), ahead.remaining-int64(count)
	return s.Versioner().UpdateList(list, uint64(ahead.revision), token, remaining)
}

func itemsOf(list runtime.Object) reflect.Value {
	items, _ := meta.GetItemsPtr(list) // It fails only for what is no list.
	return reflect.ValueOf(items).Elem()
}

// take returns what was read ahead of a token, or else an empty place, or nil if none is left.
func (s *pagingStore) take(prefix, token string) *readAhead {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ahead := range s.lists {
		if ahead.expiry != nil && ahead.prefix == prefix && ahead.token == token && ahead.expiry.Stop() {
			ahead.expiry = nil
			return ahead
		}
	}
	if len(s.lists) == maxAhead {
		return nil
	}
	ahead := &readAhead{prefix: prefix}
	s.lists = append(s.lists, ahead)
	return ahead
}

func (s *pagingStore) giveBack(ahead *readAhead, keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if keep {
		ahead.expiry = time.AfterFunc(nextPageWithin, func() { s.giveBack(ahead, false) })
	} else {
		s.lists = slices.DeleteFunc(s.lists, func(other *readAhead) bool { return other == ahead })
	}
}
