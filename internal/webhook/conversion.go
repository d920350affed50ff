package webhook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/carrier"
)

const conversionAPIVersion = "apiextensions.k8s.io/v1"

// answerConversion converts each object as it is read, so that a long list is never held as trees.
func (h *Handler) answerConversion(_ context.Context, in *reader, out *writer) error {
	var uid, desired string
	var failure error
	// JSON may have the objects before the version that they are wanted at. kube-apiserver's does not.
	var postponed []byte
	out.writeRaw(`{"apiVersion":"` + conversionAPIVersion + `","kind":"ConversionReview","response":{"convertedObjects":[`)
	noObjects := len(out.data)
	review, err := in.readReview(func(name string) {
		switch {
		case name == "uid":
			uid = in.readString()
		case name == "desiredAPIVersion":
			desired = in.readString()
		case name == "objects" && desired != "":
			failure = h.convertAll(in, desired, out)
		case name == "objects":
			postponed = in.readRaw()
		default:
			in.readRaw()
		}
	})
	if err != nil {
		return err
	}
	if review.APIVersion != conversionAPIVersion || review.Kind != "ConversionReview" || desired == "" {
		return errors.New("the body must be a ConversionReview of " + conversionAPIVersion + ", with a request that has a desiredAPIVersion")
	}
	if postponed != nil {
		if failure = h.convertAll(in.reset(postponed), desired, out); in.err != nil {
			return in.err
		}
	}
	if failure != nil {
		out.data = out.data[:noObjects]
		out.writeRaw(`],"result":{"status":"Failure"`)
		out.writeText("message", failure.Error())
	} else {
		out.writeRaw(`],"result":{"status":"Success"`)
	}
	out.writeRaw("}")
	out.writeText("uid", uid)
	out.writeRaw("}}")
	return out.err
}

func (h *Handler) convertAll(in *reader, desired string, out *writer) (failure error) {
	in.readItems(func() {
		if failure != nil {
			in.readRaw()
		} else if o := readObject(in); o == nil {
			failure = errors.New("an object of the review is null")
		} else if in.err == nil {
			if failure = h.convert(o, desired); failure == nil {
				out.writeComma()
				o.write(out)
			}
		}
	})
	return failure
}

// convert changes an object in place.
func (h *Handler) convert(o *object, desired string) error {
	from := o.groupVersionKind()
	d, err := h.findKind(from.GroupKind())
	if err != nil {
		return err
	}
	to, err := schema.ParseGroupVersion(desired)
	if err != nil || to.Group != d.Group {
		return fmt.Errorf("a %s cannot be converted to %.300q, which is no version of its group", d.GroupKind(), desired)
	}
	if err := d.checkVersion(to.Version); err != nil {
		return err
	}
	// Conversion marks a view at the storage version only if it comes from another stored version. Any
	// other mark there was stored by a client while no admission ran, and nothing more whole exists.
	if whole, found := o.annotations[IncompleteKey(d.Group)]; found && from.Version == d.storage && (whole == d.storage || d.storesNothingAt(whole)) {
		delete(o.annotations, IncompleteKey(d.Group))
	}
	view, err := d.viewOf(o, false)
	if err != nil {
		return err
	}
	unknown := d.unknownField(o, from.Version == d.storage)
	// With a cluster the CRD is about to arrive, and kube-apiserver tries a failure again. It would cache an incomplete view.
	if unknown != "" && (d.live != nil || to.Version == d.storage) {
		return d.unknownFieldError(unknown, from.Version)
	}
	// kube-apiserver brings an incomplete view here only on its way to storing it, so this error fails no list.
	hub, _, err := d.open(view)
	if err != nil {
		return err
	}
	if view, err = d.View(hub, to.Version); err != nil {
		return err
	}
	o.APIVersion, o.annotations = desired, view.GetAnnotations()
	if unknown != "" || annotationBytes(o.annotations) > apivalidation.TotalAnnotationSizeLimitB {
		// Admission sees no delete that writes the object back. Nor can it be a read if nothing is stored at that version.
		if to.Version == d.storage && (o.isBeingDeleted() || d.storesNothingAt(from.Version)) {
			return fmt.Errorf("the storage version %s cannot carry so many fields that it does not show: make them smaller, or store at %s", d.storage, from.Version)
		}
		o.annotations = incomplete(o.annotations, d.Group, from.Version)
	}
	o.content, err = d.model.ContentOf(view)
	return err
}

func annotationBytes(annotations map[string]string) (size int) {
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	return size
}

// incomplete returns annotations that kube-apiserver accepts, in place of some for which it would
// fail a whole list. They have the mark of an incomplete view and no carriers. If even the mark
// has no room, the largest of the others give way.
func incomplete(annotations map[string]string, group, wholeAt string) map[string]string {
	if annotations = maps.Clone(annotations); annotations == nil {
		annotations = map[string]string{}
	}
	for _, key := range carrier.Keys(group) {
		delete(annotations, key)
	}
	excess := annotationBytes(annotations) + len(IncompleteKey(group)) + len(wholeAt) - apivalidation.TotalAnnotationSizeLimitB
	largestFirst := slices.Sorted(maps.Keys(annotations))
	slices.SortStableFunc(largestFirst, func(a, b string) int { return len(annotations[b]) - len(annotations[a]) })
	for _, key := range largestFirst {
		if excess > 0 {
			excess -= len(key) + len(annotations[key])
			delete(annotations, key)
		}
	}
	annotations[IncompleteKey(group)] = wholeAt
	return annotations
}
