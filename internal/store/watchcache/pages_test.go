package watchcache_test

import (
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/strata/strata/internal/store/watchcache"
)

// everyLabel matches all objects, and keeps a list from being read ahead.
var everyLabel, _ = labels.Parse("!absent")

func (f fixture) fill(objects int) {
	last := ""
	for i := range objects {
		last = f.put(fmt.Sprintf("%03d", i), "old")
	}
	f.awaitCache(fmt.Sprintf("%03d", objects-1), last)
}

func (f fixture) page(token string, limit int64, selector labels.Selector) (*corev1.ConfigMapList, error) {
	list, predicate := &corev1.ConfigMapList{}, storage.Everything
	predicate.Continue, predicate.Limit, predicate.Label, predicate.GetAttrs = token, limit, selector, storage.DefaultClusterScopedAttr
	return list, f.store.GetList(f.Context(), "/maps", storage.ListOptions{Recursive: true, Predicate: predicate}, list)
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
	f := start(t, unchanged)
	const objects = 100
	f.fill(objects)
	// More lists than are read ahead at a time take turns, each with its own page sizes.
	limits := [][]int64{{1}, {1}, {2}, {3}, {10}, {99}, {1, 1, 40}, {5, 1, 0}, {1, 1, 20_000}}
	tokens, seen := make([]string, len(limits)), make([]int, len(limits))
	for turn := 0; slices.Min(seen) < objects; turn++ {
		if turn == 2 {
			f.put("050", "new")
			f.awaitCache("051a", f.put("051a", "new"))
		}
		for i, sizes := range limits {
			if seen[i] >= objects {
				continue
			}
			limit := sizes[turn%len(sizes)]
			want, err := f.page(tokens[i], limit, everyLabel)
			f.check(err)
			got, err := f.page(tokens[i], limit, labels.Everything())
			f.check(err)
			tokens[i], seen[i] = got.Continue, seen[i]+len(got.Items)
			if want.Continue != "" {
				want.RemainingItemCount = new(int64(objects - seen[i]))
			}
			if !reflect.DeepEqual(got, want) || (got.Continue == "") != (seen[i] == objects) {
				t.Fatalf("page %d with the limits %v is\n%v\nand not\n%v", turn, sizes, got, want)
			}
		}
	}
}

func TestPagesDoNotEachWalkAllThatRemains(t *testing.T) {
	f := start(t, unchanged)
	f.fill(200)
	metrics.Register()
	walk := func(selector labels.Selector) float64 {
		before := f.walked()
		for token, more := "", true; more; more = token != "" {
			page, err := f.page(token, 2, selector)
			f.check(err)
			token = page.Continue
		}
		return f.walked() - before
	}
	if ahead, singly := walk(labels.Everything()), walk(everyLabel); ahead == 0 || ahead > singly/10 {
		t.Errorf("100 pages walked %v objects, against %v when read one by one", ahead, singly)
	}
}

func TestOnlyAPageOfAnEarlierReadIsNotedAsOne(t *testing.T) {
	f := start(t, unchanged)
	f.fill(40)
	options := storage.ListOptions{Recursive: true, Predicate: storage.Everything}
	options.Predicate.Limit = 1
	var readAnew []int
	for page := range 40 {
		list := &corev1.ConfigMapList{}
		ctx, readEarlier := watchcache.NoteReadEarlier(t.Context())
		f.check(f.store.GetList(ctx, "/maps", options, list))
		if options.Predicate.Continue = list.Continue; !*readEarlier {
			readAnew = append(readAnew, page)
		}
	}
	if !slices.Equal(readAnew, []int{0, 1, 33}) {
		t.Errorf("the pages %v were read anew", readAnew)
	}
}

func TestListsSideBySideGetEveryObjectOnce(t *testing.T) {
	f := start(t, unchanged)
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
	if _, err := start(t, unchanged).page("junk", 1, labels.Everything()); !apierrors.IsBadRequest(err) {
		t.Errorf("got %v", err)
	}
}
