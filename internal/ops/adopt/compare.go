package adopt

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/workqueue"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/stored"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/write"
)

// compare reads a CRD's objects at every served version, all as of one moment,
// and reports where Strata would answer otherwise.
func (m *move) compare(ctx context.Context, c *crd) error {
	m.Step("Comparing " + c.Name)
	k, resource := m.kindOf(c), m.report.resource(c.Name)
	source := &pager{host: m.host, crd: c, version: sourceVersion(c)}
	var others []*pager
	for !source.done {
		page, err := source.next(ctx)
		if err != nil {
			return err
		}
		if resource.Objects == 0 {
			for _, version := range slices.DeleteFunc(oldcrds.ServedVersions(c), func(v string) bool { return v == source.version }) {
				others = append(others, &pager{host: m.host, crd: c, version: version, resourceVersion: source.resourceVersion})
			}
		}
		answers := map[string][]object{source.version: page}
		for _, other := range others {
			if answers[other.version], err = other.next(ctx); err != nil {
				return err
			}
			if !slices.EqualFunc(answers[other.version], page, func(a, b object) bool { return a.id == b.id }) {
				return fmt.Errorf("the cluster lists other objects of %s at %s than at %s", c.Name, other.version, source.version)
			}
		}

		differences, errs := make([][]Difference, len(page)), make([]error, len(page))
		workqueue.ParallelizeUntil(ctx, runtime.GOMAXPROCS(0), len(page), func(i int) {
			var hub kind.Object
			if hub, errs[i] = asStored(k, page[i], source.version); errs[i] != nil {
				return
			}
			for _, version := range oldcrds.ServedVersions(c) {
				found, err := differencesAt(k, hub, answers[version][i], version)
				if differences[i] = append(differences[i], found...); err != nil {
					errs[i] = err
				}
			}
		})
		for i, err := range errs {
			if resource.Differences = append(resource.Differences, differences[i]...); err != nil {
				m.problem("%v", cannotHold(c, page[i], err))
			}
		}
		resource.Objects += len(page)
		m.Progress(resource.Objects, source.total)
	}
	if len(resource.Differences) > 0 && !m.AcceptDifferences {
		m.report.stoppedByDifferences = true
	}
	return ctx.Err()
}

func cannotHold(c *crd, o object, cause error) error {
	return fmt.Errorf("%s %s cannot be adopted as it is: %s", c.Name, printable.String(o.id.String()), printable.String(cause.Error()))
}

// toHub converts one of the cluster's objects, unless it is past Strata's limits.
func toHub(k *kind.Kind, o object, version string) (kind.Object, error) {
	hub, err := k.Unmarshal(o.json, version)
	if err != nil {
		return nil, err
	}
	hub.SetResourceVersion("")
	return hub, write.CheckSize(k, hub)
}

// asStored returns an object as a server would read it from etcd.
func asStored(k *kind.Kind, o object, version string) (kind.Object, error) {
	hub, err := toHub(k, o, version)
	if err != nil {
		return nil, err
	}
	format := stored.NewFormat(k)
	encoded, err := format.Encode(hub, k.StorageVersion)
	if err != nil {
		return nil, err
	}
	read, err := format.Decode(encoded)
	return read.Hub, err
}

// differencesAt compares the cluster's answer at a version with Strata's. A field that only Strata shows is no loss.
func differencesAt(k *kind.Kind, hub kind.Object, answer object, version string) ([]Difference, error) {
	ours, err := viewdiff.Shown(k, hub, version)
	if err != nil {
		return nil, err
	}
	var theirs map[string]any
	if err := utiljson.Unmarshal(answer.json, &theirs); err != nil {
		return nil, err
	}
	differences, _ := viewdiff.Compare(k.Group, theirs, ours)
	var found []Difference
	for _, d := range differences {
		found = append(found, Difference{
			Object: answer.id.String(), Version: version, Path: "." + d.Path,
			example: "the cluster shows " + viewdiff.Brief(d.Before) + ", and the files give " + viewdiff.Brief(d.After),
		})
	}
	return found, nil
}
