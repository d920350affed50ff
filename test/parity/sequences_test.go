//go:build e2e

package parity

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/utils/ptr"

	"github.com/strata/strata/internal/support/treediff"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the first random sequence")
	sequences = flag.Int("sequences", 12, "random sequences for each CRD")
)

const stepsInSequence = 25

// sequence is random writes to one object.
type sequence struct {
	*rand.Rand
	crd    *definition
	served []version
	name   string
	// content draws the fields of an object, other than its type and name.
	content func(r *rand.Rand, version string) object
	// current is the object as kube-apiserver has it, or nil.
	current object
}

type version struct {
	name      string
	schema    *schema.Structural
	hasStatus bool
	scale     *apiextensionsv1.CustomResourceSubresourceScale
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// runSequences returns how often each method got each code.
func (p *pair) runSequences(t *testing.T, crd *definition, how strictness, content func(*rand.Rand, string) object) map[string]int {
	var served []version
	for _, v := range crd.Spec.Versions {
		if subresources := ptr.Deref(v.Subresources, apiextensionsv1.CustomResourceSubresources{}); v.Served {
			served = append(served, version{v.Name, structural(t, v), subresources.Status != nil, subresources.Scale})
		}
	}
	seen := map[string]int{}
	for n := range uint64(*sequences) {
		s := &sequence{Rand: rand.New(rand.NewPCG(*seed+n, 0)), crd: crd, served: served, name: fmt.Sprint("sequence-", *seed+n), content: content}
		if failure := s.run(t, p, how, seen); failure != "" {
			t.Errorf("%s, with -seed %d:\n%s", crd.Name, *seed+n, failure)
		}
	}
	t.Logf("%s: %v", crd.Name, seen)
	return seen
}

// run stops at the first difference, as the two objects have parted by then.
func (s *sequence) run(t *testing.T, p *pair, how strictness, seen map[string]int) (failure string) {
	var history strings.Builder
	var before outcome
	for range stepsInSequence {
		version := pick(s.Rand, s.served...)
		r := s.next(version)
		o := p.send(t, r)
		seen[fmt.Sprint(r.method, " ", o.kube.Code)]++
		if lines := o.differences(how); lines != "" {
			if o.kubeErasedOwners(r) || o.kubeLeftNull(r) {
				seen["cut short"]++
				return ""
			}
			return fmt.Sprintf("%sand then %v\n%s", &history, r, lines)
		}
		after := p.send(t, get(s.path(version.name)))
		if lines := after.differences(how); lines != "" {
			return fmt.Sprintf("%sand then %v\nleft\n%s", &history, r, lines)
		}
		kubeWrote, strataWrote := after.kube.resourceVersion() != before.kube.resourceVersion(), after.strata.resourceVersion() != before.strata.resourceVersion()
		// kube-apiserver may write only to move a manager's time, if a second has passed.
		if strataWrote && !kubeWrote {
			return fmt.Sprintf("%sand then %v\n\tStrata wrote, and kube-apiserver did not\n", &history, r)
		}
		if kubeWrote {
			fmt.Fprintln(&history, r)
		}
		if before, s.current = after, after.kube.Body; after.kube.Code != http.StatusOK {
			s.current = nil
			history.Reset()
		}
	}
	return ""
}

// kubeErasedOwners recognises a write whose ignored part does not fit the schema. kube-apiserver then drops all managedFields.
func (o outcome) kubeErasedOwners(r request) bool {
	if r.isApply() || o.kube.Code >= http.StatusMultipleChoices || o.strata.Code != o.kube.Code {
		return false
	}
	found := treediff.Compare(withoutIdentity(o.kube.Body), withoutIdentity(o.strata.Body))
	return len(found) == 1 && found[0].Path == "metadata.managedFields" && found[0].Before == nil
}

// kubeLeftNull recognises an apply that prunes the last entry of a map or list.
// kube-apiserver leaves a null, which it may then refuse. The applies that are drawn have none.
func (o outcome) kubeLeftNull(r request) bool {
	if !r.isApply() || o.strata.Code != http.StatusOK {
		return false
	}
	if o.kube.Code == http.StatusUnprocessableEntity {
		return strings.Contains(fmt.Sprint(o.kube.Body["message"]), `Invalid value: "null"`)
	}
	found := treediff.Compare(o.kube.comparable(inSubstance), o.strata.comparable(inSubstance))
	return len(found) > 0 && !slices.ContainsFunc(found, func(d treediff.Difference) bool { return d.Before != nil || asJSON(d.After) != "{}" })
}

func (s *sequence) path(version string) string {
	return collection(s.crd, version, "sequences") + "/" + s.name
}
