package watchcache_test

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/strata/strata/internal/store/atrest"
	"github.com/strata/strata/internal/store/atrest/atresttest"
	"github.com/strata/strata/internal/store/watchcache"
)

// someLabels selects seven objects in ten.
var someLabels, _ = labels.Parse("last notin (0,4,9)")

func (f fixture) fill(objects int) {
	last := ""
	for i := range objects {
		last = f.put(fmt.Sprintf("%03d", i), "old")
	}
	f.awaitCache(fmt.Sprintf("%03d", objects-1), last)
}

func page(f fixture, store storage.Interface, token string, limit int64, selector labels.Selector) (*atrest.List, error) {
	list, predicate := &atrest.List{}, atrest.Select(selector, fields.Everything())
	predicate.Continue, predicate.Limit = token, limit
	return list, store.GetList(f.Context(), atresttest.Path, storage.ListOptions{Recursive: true, Predicate: predicate}, list)
}

func (f fixture) page(token string, limit int64, selector labels.Selector) (*atrest.List, error) {
	return page(f, f.store, token, limit, selector)
}

// walked is the number of objects that lists have fetched, in the whole process.
func (f fixture) walked() (objects float64) {
	families, err := legacyregistry.DefaultGatherer.Gather()
	f.check(err)
	for _, family := range families {
		if family.GetName() == "apiserver_storage_list_fetched_objects_total" {
			for _, metric := range family.GetMetric() {
				objects += metric.GetCounter().GetValue()
			}
		}
	}
	return objects
}

func TestPagesReadAheadAreThoseOfTheCache(t *testing.T) {
	for objects, selector := range map[int]labels.Selector{100: labels.Everything(), 70: someLabels} {
		f := start(t)
		f.fill(100)
		// More lists than are read ahead at a time take turns, each with its own page sizes.
		limits := [][]int64{{1}, {1}, {2}, {3}, {10}, {99}, {1, 1, 40}, {5, 1, 0}, {1, 1, 20_000}}
		tokens, seen := make([]string, len(limits)), make([]int, len(limits))
		for turn := 0; slices.Min(seen) < objects; turn++ {
			if turn == 2 {
				f.put("051", "new")
				f.awaitCache("051a", f.put("051a", "new"))
			}
			for i, sizes := range limits {
				if seen[i] >= objects {
					continue
				}
				limit := sizes[turn%len(sizes)]
				want, err := page(f, watchcache.WithoutReadAhead(f.store), tokens[i], limit, selector)
				f.check(err)
				got, err := f.page(tokens[i], limit, selector)
				f.check(err)
				tokens[i], seen[i] = got.Continue, seen[i]+len(got.Items)
				if seen[i] == objects && got.Continue == "" {
					// The cache would lead to an empty page, as the last object is not selected.
					want.Continue = ""
				}
				if !reflect.DeepEqual(got, want) {
					t.Fatalf("page %d of %q with the limits %v is %v with %d items, and not %v with %d", turn, selector, sizes, got.ListMeta, len(got.Items), want.ListMeta, len(want.Items))
				}
			}
		}
	}
}

func TestPagesDoNotEachWalkAllThatRemains(t *testing.T) {
	f := start(t)
	f.fill(200)
	metrics.Register()
	for _, selector := range []labels.Selector{labels.Everything(), someLabels} {
		walk := func(store storage.Interface) float64 {
			before := f.walked()
			for token, more := "", true; more; more = token != "" {
				next, err := page(f, store, token, 2, selector)
				f.check(err)
				token = next.Continue
			}
			return f.walked() - before
		}
		if ahead, singly := walk(f.store), walk(watchcache.WithoutReadAhead(f.store)); ahead == 0 || ahead > singly/10 {
			t.Errorf("the pages of %q walked %v objects, against %v when read one by one", selector, ahead, singly)
		}
	}
}

func TestListsSideBySideGetEveryObjectOnce(t *testing.T) {
	f := start(t)
	const objects = 100
	f.fill(objects)
	var all sync.WaitGroup
	for range 12 {
		all.Go(func() {
			token := ""
			for i := range objects {
				page, err := f.page(token, 1, labels.Everything())
				if err != nil || len(page.Items) != 1 || page.Items[0].Name != fmt.Sprintf("%03d", i) {
					t.Errorf("page %d is %v, %v", i, page, err)
					return
				}
				token = page.Continue
			}
		})
	}
	all.Wait()
}

func TestATokenThatIsNoneIsRefused(t *testing.T) {
	if _, err := start(t).page("junk", 1, labels.Everything()); !apierrors.IsBadRequest(err) {
		t.Errorf("got %v", err)
	}
}
