package watchcache

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/cacher"
	"k8s.io/apiserver/pkg/storage/cacher/delegator"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/etcdstore"
)

const (
	// A list is read ahead by up to pagesAhead pages and itemsAhead objects.
	pagesAhead = 64
	itemsAhead = 32_000
	// maxAhead lists of a resource are read ahead at a time. The others go page by page.
	maxAhead = 4
	// nextPageTimeout is how long a client has to ask for what was read ahead.
	nextPageTimeout = 10 * time.Second
)

// pagingStore reads many pages of a list from the watch cache at once, as the
// cache walks all the objects that remain for each read. A continue token names a
// revision, so what follows it cannot change.
type pagingStore struct {
	storage.Interface
	cache    *cacher.Cacher
	resource etcdstore.Resource

	mu sync.Mutex
	// lists are those that wait for their next request, and those that one has.
	lists []*readAhead
}

// position is what a request for a page asks for.
type position struct{ prefix, selector, token string }

// readAhead is the part of a list that follows a position. One request has it at a time.
type readAhead struct {
	position
	// revision is 0 until the items have been read.
	revision int64
	items    []atrest.Object
	// beyond counts the objects that follow the items. With a selector it only tells whether there are any.
	beyond int64
	// expiry is nil while a request has it.
	expiry *time.Timer
}

func (s *pagingStore) GetList(ctx context.Context, prefix string, options storage.ListOptions, list runtime.Object) error {
	limit := options.Predicate.Limit
	if options.Predicate.Continue == "" || limit <= 0 || limit > itemsAhead/2 ||
		!options.Recursive || options.ResourceVersion != "" || options.ResourceVersionMatch != "" {
		return s.Interface.GetList(ctx, prefix, options, list)
	}
	ahead := s.take(position{prefix: prefix, selector: options.Predicate.Field.String(), token: options.Predicate.Continue})
	if ahead == nil {
		return s.Interface.GetList(ctx, prefix, options, list)
	}
	answered := false
	defer func() { s.giveBack(ahead, answered && len(ahead.items) > 0) }()
	if ahead.revision == 0 {
		// The cache has waited for that revision. Any other failure is for the usual way to answer.
		if err := s.read(ctx, ahead, options); storage.IsTooLargeResourceVersion(err) {
			return err
		}
	}
	if ahead.revision == 0 || ahead.revision < s.CompactRevision() || int64(len(ahead.items)) < limit && ahead.beyond > 0 {
		return s.Interface.GetList(ctx, prefix, options, list)
	}
	err := s.cutPage(ahead, options, list.(*atrest.List))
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
	var list atrest.List
	options.Predicate.Limit *= min(pagesAhead, itemsAhead/options.Predicate.Limit)
	if err := s.cache.GetList(ctx, ahead.prefix, options, &list); err != nil {
		return err
	}
	if ahead.revision, ahead.items = revision, list.Items; list.Continue != "" {
		ahead.beyond = ptr.Deref(list.RemainingItemCount, 1)
	}
	return nil
}

// cutPage moves the next page to list.
func (s *pagingStore) cutPage(ahead *readAhead, options storage.ListOptions, list *atrest.List) error {
	remaining := int64(len(ahead.items)) + ahead.beyond
	count, lastKey := min(options.Predicate.Limit, remaining), ""
	if count < remaining {
		lastKey = s.resource.Key(&ahead.items[count-1])
	}
	token, following, err := storage.PrepareContinueToken(lastKey, ahead.prefix, ahead.revision, remaining, count < remaining, options)
	if err != nil {
		return err
	}
	list.Items, ahead.items, ahead.token = ahead.items[:count:count], ahead.items[count:], token
	return s.Versioner().UpdateList(list, uint64(ahead.revision), token, following)
}

// take returns what was read ahead of a position, or else an empty place, or nil if none is left.
func (s *pagingStore) take(at position) *readAhead {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, ahead := range s.lists {
		if ahead.expiry != nil && ahead.position == at && ahead.expiry.Stop() {
			ahead.expiry = nil
			return ahead
		}
	}
	if len(s.lists) == maxAhead {
		return nil
	}
	ahead := &readAhead{position: at}
	s.lists = append(s.lists, ahead)
	return ahead
}

func (s *pagingStore) giveBack(ahead *readAhead, keep bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if keep {
		ahead.expiry = time.AfterFunc(nextPageTimeout, func() { s.giveBack(ahead, false) })
	} else {
		s.lists = slices.DeleteFunc(s.lists, func(other *readAhead) bool { return other == ahead })
	}
}
