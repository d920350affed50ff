package lint

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/kind/viewdiff"
	"github.com/strata/strata/internal/objectpath"
	"github.com/strata/strata/internal/support/jsontree"
	"github.com/strata/strata/internal/support/treediff"
)

// findingKey identifies a finding about the webhook, which is reported once for each CRD.
type findingKey struct {
	check Check
	path  string
}

// prune drops from a webhook's answer what kube-apiserver would.
func (v *version) prune(answer jsonObject) {
	pruning.Prune(answer, v.root.Structural, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(answer, v.root.Structural)
}

// findDifferences compares the webhook's object with the rules', both of this version.
func (v *version) findDifferences(group string, theirs, ours jsonObject) map[findingKey]treediff.Difference {
	theirs = withLabelsOf(theirs, ours)
	differences, lacking := viewdiff.Compare(group, theirs, ours)
	if len(differences)+len(lacking) == 0 {
		return nil
	}
	stillDiffering, stillLacking := viewdiff.Compare(group, v.withDefaults(theirs), v.withDefaults(ours))
	withDefaults := slices.Concat(stillDiffering, stillLacking)
	found := map[findingKey]treediff.Difference{}
	for i, d := range slices.Concat(differences, lacking) {
		at := slices.IndexFunc(withDefaults, func(other treediff.Difference) bool { return objectpath.Within(other.Path, d.Path) })
		if at < 0 {
			continue
		}
		f, path := v.schemaPath(d.Path)
		// A Go type cannot tell a zero from no value, but a default can.
		isItem := f.isElement() && f.parent.Type == "array"
		onlyZeros := d.Change != treediff.Changed && withDefaults[at].Change != treediff.Changed && !isItem && isZero(d.Before) && isZero(d.After)
		s := findingKey{webhookDiffers, path}
		if onlyZeros || meansTheSame(f, d.Before, d.After) {
			s.check = webhookRespells
		} else if i >= len(differences) {
			s.check = webhookLoses
		}
		if _, known := found[s]; !known {
			found[s] = d
		}
	}
	return found
}

// withLabelsOf returns the webhook's answer with our metadata and its own labels. kube-apiserver takes only the
// labels and annotations from an answer, and the annotations are where a webhook keeps what a version cannot show.
func withLabelsOf(theirs, ours jsonObject) jsonObject {
	labels, _, _ := unstructured.NestedFieldNoCopy(theirs, "metadata", "labels")
	metadata, _, _ := unstructured.NestedMap(ours, "metadata")
	theirs = maps.Clone(theirs)
	if theirs["metadata"] = metadata; labels != nil {
		metadata["labels"] = labels
	}
	return theirs
}

var itemIndex = regexp.MustCompile(`\[\d+\]`)

// schemaPath turns the path of a difference into one with [*] for items and map values. It stops where the schema does.
func (v *version) schemaPath(text string) (*field, string) {
	if strings.HasPrefix(text, "metadata.labels") {
		return v.root, ".metadata.labels"
	}
	path, _ := objectpath.Parse("." + itemIndex.ReplaceAllString(text, "[*]"))
	f := v.root
	for _, segment := range path {
		inner := f.element()
		if inner == nil {
			if inner = f.child(segment); inner == nil {
				break
			}
		}
		f = inner
	}
	return f, f.String()
}

// isZero is also true of an object that has only zeros.
func isZero(value any) bool {
	return !jsontree.Contains(value, func(part any) bool {
		_, isObject := part.(jsonObject)
		return !isObject && !jsontree.IsZero(part)
	})
}

// meansTheSame reports whether two values spell one quantity, duration, time or YAML object.
func meansTheSame(f *field, a, b any) bool {
	if f.XIntOrString {
		x, errX := apiresource.ParseQuantity(strings.Trim(toJSON(a), `"`))
		y, errY := apiresource.ParseQuantity(strings.Trim(toJSON(b), `"`))
		return errX == nil && errY == nil && x.Cmp(y) == 0
	}
	x, _ := a.(string)
	y, _ := b.(string)
	return x != "" && y != "" && reflect.DeepEqual(meaningOf(x), meaningOf(y))
}

func meaningOf(text string) any {
	if duration, err := time.ParseDuration(text); err == nil {
		return duration
	}
	if moment, err := time.Parse(time.RFC3339, text); err == nil {
		return moment.UnixNano()
	}
	var object jsonObject
	if yaml.Unmarshal([]byte(text), &object) == nil && object != nil {
		return object
	}
	return text
}
