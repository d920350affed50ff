package lint

import (
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/objectpath"
)

// An expression may put a second field into its result, and the way back can set only the first:
//
//	backward: self + ':' + string(object.spec.port)
//	forward:  self.split(':')[0]
//
// A client that writes "h:81" then changes no port, and the next edit of the host
// builds "h:80" again. An expression that only computes with another field, as in
// self * object.spec.unit, is sound: each of its results leads back to a value of its own.

// maxMixingTrials is enough to tell the two apart.
const maxMixingTrials = 24

// expression is one direction of a rule in CEL.
type expression struct {
	key, text      string
	source, target string
	from, to       []objectpath.Path
}

// refuseMixing reports an expression whose results mostly cannot be written back. hubs were drawn at its source.
func (r *resource) refuseMixing(report *Report, line int, x expression, hubs []kind.Object) {
	if !strings.Contains(x.text, "object") {
		return
	}
	tried, ignored := 0, 0
	for n := 0; n < len(hubs)*len(hubs) && tried < maxMixingTrials; n++ {
		hub := hubs[n%len(hubs)]
		if written := r.writeResultOfOther(x, hub, hubs[(n+n/len(hubs)+1)%len(hubs)]); written != nil {
			if tried++; reflect.DeepEqual(r.content(written, x.source), r.content(hub, x.source)) {
				ignored++
			}
		}
	}
	if ignored*2 > tried {
		report.put(Finding{Check: ruleMixesFields, Resource: r.CRD.Name, Version: x.target, Path: x.to[0].String(), File: r.ConversionFile, Line: line, Message: fmt.Sprintf(
			"%s puts another field of the object into this value, and the way back does not set that field. What a client writes in its place "+
				"would be lost at the next edit of %s at %s: give the rule both fields as named paths, as in {host: .spec.host, port: .spec.port}",
			x.key, x.from[0], x.source)})
	}
}

// writeResultOfOther asks what the expression gives for hub's value among the fields of
// another object, and writes that to hub at the target. It returns nil if that would be no change.
func (r *resource) writeResultOfOther(x expression, hub, other kind.Object) kind.Object {
	mixed, view := r.content(other, x.source), r.content(hub, x.target)
	if !copyFields(mixed, r.content(hub, x.source), x.from) {
		return nil
	}
	mixedHub, err := r.hub(mixed, x.source)
	if err != nil {
		return nil
	}
	own := r.content(hub, x.target)
	if !copyFields(view, own, x.to) || !copyFields(view, r.content(mixedHub, x.target), x.to) || reflect.DeepEqual(view, own) {
		return nil
	}
	edited, _, err := r.kind.Decode([]byte(toJSON(view)), x.target)
	if err != nil {
		return nil
	}
	written, err := r.kind.Restore(edited, x.target, hub)
	if err != nil {
		return nil
	}
	return written
}

// copyFields gives dst what src has at some paths, and reports whether it has anything there. Either may be nil.
func copyFields(dst, src map[string]any, paths []objectpath.Path) (copied bool) {
	for _, path := range paths {
		names := namesBeforeItems(path)
		if value, found, _ := unstructured.NestedFieldNoCopy(src, names...); !found {
			unstructured.RemoveNestedField(dst, names...)
		} else if dst != nil && unstructured.SetNestedField(dst, value, names...) == nil {
			copied = true
		}
	}
	return copied
}

func namesBeforeItems(path objectpath.Path) (names []string) {
	for _, segment := range path {
		if segment.Items != objectpath.NoItems {
			break
		}
		names = append(names, segment.Name)
	}
	return names
}
