//go:build e2e

package webhook

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/strata/strata/test/model"
)

var (
	apis      = flag.Uint64("apis", 3, "how many drawn APIs to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first API; each further one has the next")
)

// onceFailed are seeds in which kube-apiserver prunes an apply wrongly, or an update looks like one.
var onceFailed = []uint64{77, 82, 136, 153, 190, 224, 243, 260, 377}

// realCRD is a model.Driver for files that never change. Each has a group of its own, which the model does not see.
type realCRD struct {
	*installation
}

func installDrawn(t *testing.T, files string) realCRD {
	return realCRD{install(t, kindOf(t, strings.ReplaceAll(files, model.Group, fmt.Sprintf("n%d.%s", serial.Add(1), model.Group))))}
}

// declines are the refusals that docs/reference/webhook.md lists. The last is kube-apiserver's own, of an apply that empties an object.
var declines = regexp.MustCompile(`Forcing does not help|does not tell whether it is an apply|must be of type (object|array): "null"`)

func (realCRD) Serve(string, string) error { return nil }

func (realCRD) Retire(string) error { return errors.ErrUnsupported }

func (d realCRD) Get(version string) ([]byte, error) {
	body, _, err := d.do(request{method: http.MethodGet, version: version, path: model.Name})
	return bytes.ReplaceAll(body, []byte(d.kind.Group), []byte(model.Group)), err
}

func (d realCRD) Write(r model.Request) error {
	sent := request{version: r.Version, path: path.Join(model.Name, r.Subresource), manager: r.Manager, body: strings.ReplaceAll(string(r.Body), model.Group, d.kind.Group)}
	sent.method = map[model.Method]string{model.Create: http.MethodPost, model.Put: http.MethodPut, model.MergePatch: "merge", model.Apply: "apply"}[r.Method]
	if r.Method == model.Create {
		sent.path = ""
	} else if r.Force {
		sent.method = "force"
	}
	_, warnings, err := d.do(sent)
	switch {
	case err == nil && r.Version == d.kind.StorageVersion && strings.Contains(fmt.Sprint(warnings), "keeps an earlier carrier"):
		return model.ErrInexact
	case err == nil:
		return nil
	case apierrors.IsConflict(err) && !r.Force:
		return fmt.Errorf("%w: %w", model.ErrConflict, err)
	case declines.MatchString(err.Error()), strings.Contains(err.Error(), "kube-apiserver keeps the old annotations") && r.Version == d.kind.StorageVersion:
		return fmt.Errorf("%w: %w", model.ErrDeclined, err)
	}
	return err
}

func (d realCRD) Delete(version string) error {
	_, _, err := d.do(request{method: http.MethodDelete, version: version, path: model.Name})
	return err
}

func (d realCRD) Migrate() error {
	_, _, err := d.do(request{method: "merge", version: d.kind.StorageVersion, path: model.Name, body: "{}"})
	return err
}

func TestTheModelsWrites(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	total := model.Counts{}
	t.Cleanup(func() {
		for _, what := range slices.Sorted(maps.Keys(total)) {
			t.Logf("%7d %s", total[what], what)
		}
		if declined := total["declined writes"] + total["inexact writes"]; declined*20 > total["writes"] {
			t.Errorf("%d of %d writes were declined or inexact, which should be rare", declined, total["writes"])
		}
	})
	seeds := map[uint64]bool{}
	for seed := *firstSeed; seed < *firstSeed+*apis; seed++ {
		seeds[seed] = true
	}
	for _, seed := range onceFailed {
		seeds[seed] = true
	}
	for _, seed := range slices.Sorted(maps.Keys(seeds)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			drawn, counts := model.Draw(seed).OnARealCRD(), model.Counts{}
			if failure := model.Run(drawn, installDrawn(t, drawn.Files()), counts); failure != nil {
				t.Errorf("make model-webhook SEED=%d WEBHOOK_APIS=1\n%v", seed, failure)
			}
			mu.Lock()
			defer mu.Unlock()
			for what, n := range counts {
				total[what] += n
			}
		})
	}
}
