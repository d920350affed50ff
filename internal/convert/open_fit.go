package convert

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
)

// Fit is Open for an object that kube-apiserver holds, whose carriers may be older than its
// content or than these definitions. kube-apiserver keeps the old annotations at /status and
// /scale, and converts half-finished objects during an apply.
//
// The content always counts. A hidden value stays with its list item, and goes with a parent
// that the content no longer has. One for which the definitions have no place is kept.
//
//	carrier made for  status.nodes [{name: a}, {name: b}]   with zone=x for a, zone=y for b
//	content           status.nodes [{name: b}, {name: c}]
//	other version     status.nodes [{name: b, zone: y}, {name: c}]
func (c *Converter) Fit(version string, content Content, meta *metav1.ObjectMeta, carriers Carriers) (*Whole, error) {
	return c.open(version, content, meta, carriers, fromKubeAPIServer)
}

// restorerFor returns the restorer of one entry.
func (o *opener) restorerFor(e carrierEntry, ofRemovedVersion bool) *restorer {
	if o.source != fromKubeAPIServer {
		return &restorer{storedWithContent: e.live && o.source != fromClient, ofRemovedVersion: ofRemovedVersion}
	}
	return &restorer{ofRemovedVersion: ofRemovedVersion, isKept: !e.live, mayBeStale: e.live && !ofRemovedVersion}
}

// isEditedAway reports whether an edit is why an entry no longer matches, so that the entry goes.
// The other cause is a change of the definitions, which must lose nothing. A status is edited under
// its carrier all the time. Any other field can be edited only if the source version shows it.
func (r *restorer) isEditedAway(s *fieldSchema) bool {
	return r.mayBeStale && (!s.noSource || r.path[0].Name == statusField)
}

// leftOver returns what is to be kept of a patch whose parent or list item has gone.
func (r *restorer) leftOver(p *carrier.Patch, s *fieldSchema) *carrier.Patch {
	if r.isEditedAway(s) {
		return nil
	}
	return ifHidden(p)
}

// findEditedItems returns where each item of a stale patch is now. The old items are not at hand to compare,
// so one without keys is taken for an edit of the one whose place it has between the same neighbours.
func findEditedItems(old, now []string) []int {
	a := alignment{old: old, next: now}
	if slices.Equal(old, now) {
		for i := range old {
			a.nextOf = append(a.nextOf, i)
		}
		return a.nextOf
	}
	a.run()
	for _, gap := range a.gaps() {
		for n, i := range gap[0] {
			a.pair(i, gap[1][n])
		}
	}
	return a.nextOf
}

// ReadsMetadata reports whether a rule or a step in Go may look at an object's metadata.
func (c *Converter) ReadsMetadata() bool { return c.readsMeta }

// Applicable returns a Conversion without the rules that name a field which these versions lack.
func (c *Converter) Applicable(conversion *Conversion) *Conversion {
	if conversion == nil {
		return nil
	}
	lacksAny := func(version string, paths []Path) bool {
		return slices.ContainsFunc(paths, func(path Path) bool { return c.version(version).root.at(path) == nil })
	}
	applicable := *conversion
	applicable.Steps = slices.Clone(conversion.Steps)
	for i, step := range applicable.Steps {
		applicable.Steps[i].Rules = slices.DeleteFunc(slices.Clone(step.Rules), func(rule Rule) bool {
			from, to := rule.Paths()
			return lacksAny(step.From, from) || lacksAny(step.To, to)
		})
	}
	return &applicable
}
