package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestACopyIsWhatItsOwnCreateWouldStore(t *testing.T) {
	s := subject{objectSource: pools{}}
	stored := func(i int, uid types.UID) []byte {
		pool := pools{}.object(i, state{})
		pool.UID = uid
		return must(json.Marshal(pool))
	}
	original := must(s.newTemplate(0, stored(0, "first-uid")))
	if got, want := original.fill(s.ownTexts(123457, "other-uid")), string(stored(123457, "other-uid")); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if _, err := s.newTemplate(0, []byte("k8s:enc:aescbc")); err == nil {
		t.Error("a value that is not JSON was taken")
	}
}

func TestAListMustHaveEachNameInItsPlace(t *testing.T) {
	page := func(objects ...int) (text []byte) {
		for _, i := range objects {
			text = append(text, pools{}.manifest(i, state{})...)
		}
		return text
	}
	for name, c := range map[string]struct {
		pages [][]byte
		right bool
	}{
		"whole":        {[][]byte{page(0, 10, 20)}, true},
		"paged":        {[][]byte{page(0, 10), page(20)}, true},
		"one missing":  {[][]byte{page(0, 10)}, false},
		"one too many": {[][]byte{page(0, 10, 20, 30)}, false},
		"one twice":    {[][]byte{page(0, 10), page(10)}, false},
	} {
		if err := checkOrder(c.pages, []int{0, 10, 20}); (err == nil) != c.right {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestARatioIsTakenWithinEachRun(t *testing.T) {
	runs := func(costs ...time.Duration) (all series) {
		for _, cost := range costs {
			r := &report{figures: map[string]*figure{}}
			if cost > 0 {
				r.figures["get"] = &figure{cpu: cpuTimes{cost}, latencies: make([]time.Duration, 1)}
			}
			all = append(all, r)
		}
		return all
	}
	// One peer failed in the last run.
	ratios := runs(80, 20, 60, 50).over(runs(10, 10, 20, 0), cpuOf("get"))
	for target, want := range map[float64]string{2.5: "3.00 (2.5: met), 2.00 to 8.00", 4.5: "3.00 (4.5: MISSED), 2.00 to 8.00"} {
		if got := middle(ratios, atLeast, target); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFlagsChooseThePeers(t *testing.T) {
	for flags, want := range map[string][]string{
		"-scale": {"files-direct", "direct"},
		"-peers crd,direct,runtime-webhook -baseline old":         {"crd", "runtime-webhook", "direct", "base-direct"},
		"-peers crd,direct,runtime-webhook,files-host -drawn Any": {"crd", "files-host"},
		"-peers crd -scale": nil,
		"-peers unknown":    nil,
	} {
		s, err := parseFlags(strings.Fields(flags))
		var got []string
		for _, p := range s.peers {
			got = append(got, p.name)
		}
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%s: got %v and %v, want %v", flags, got, err, want)
		}
	}
}
