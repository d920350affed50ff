package convert

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/carrier"
)

// Whole is one object as every version shows it. It is immutable and safe for
// concurrent use. Its methods panic on a version that the Converter lacks.
type Whole struct {
	converter *Converter
	// origin is the version at which it was opened or last written, and content that view as given.
	origin  *version
	content Content
	meta    *metav1.ObjectMeta
	// kept holds the carried values for which the definitions have no place.
	kept []carrier.Section

	// views and failures are set when a Whole is made, unless all follows from
	// content. Then derived computes them on first use.
	views    []Content
	failures []string
	derived  struct {
		sync.Once
		views    []Content
		failures []string
	}
	// carriers caches the result of forClients for each version.
	carriers []atomic.Pointer[encodedPatches]
}

func (c *Converter) newWhole(origin *version, content Content, meta *metav1.ObjectMeta) *Whole {
	if content == nil {
		content = Content{}
	}
	w := &Whole{converter: c, origin: origin, content: content, carriers: make([]atomic.Pointer[encodedPatches], len(c.versions))}
	if c.readsMeta {
		// The caller goes on filling in its metadata, and views must not depend on when they are computed.
		if w.meta = new(metav1.ObjectMeta); meta != nil {
			*w.meta = *meta
			w.meta.ManagedFields = nil
		}
	}
	return w
}

// with returns a Whole like w that has the given views and kept sections.
func (w *Whole) with(views []Content, kept []carrier.Section) *Whole {
	other := w.converter.newWhole(w.origin, views[w.origin.index], w.meta)
	other.views, other.kept, other.failures = views, kept, w.Failures()
	return other
}

func (w *Whole) allViews() []Content {
	if w.views != nil {
		return w.views
	}
	w.derived.Do(func() {
		views := make([]Content, len(w.converter.versions))
		views[w.origin.index] = w.content
		w.derived.failures = newWalk(views, w.meta).derive(w.origin)
		w.derived.views = views
	})
	return w.derived.views
}

// At returns the object as a version shows it.
func (w *Whole) At(version string) Content {
	v := w.converter.version(version)
	if w.views == nil && v == w.origin {
		return w.content
	}
	return w.allViews()[v.index]
}

// WithStatusOf returns the object with the status of other at every version. If
// other is nil the status is absent, or its default.
func (w *Whole) WithStatusOf(other *Whole) *Whole {
	if other == nil {
		bare := withStatus(w.At(w.origin.name), w.origin.root.fields[statusField].defaultValue())
		if other = w.converter.newWhole(w.origin, bare, w.meta); w.views == nil {
			return other
		}
	}
	views := slices.Clone(w.allViews())
	for i, view := range other.allViews() {
		views[i] = withStatus(views[i], get(view, statusField))
	}
	joined := w.with(views, append(w.keptIn(false), other.keptIn(true)...))
	joined.failures = slices.Concat(
		slices.DeleteFunc(slices.Clone(w.Failures()), failsInStatus),
		slices.DeleteFunc(slices.Clone(other.Failures()), func(failure string) bool { return !failsInStatus(failure) }))
	return joined
}

func failsInStatus(failure string) bool {
	return strings.HasPrefix(failure, statusField+".") || strings.HasPrefix(failure, statusField+" ")
}

func withStatus(view Content, status any) Content {
	edited := mapEditor{fields: view}
	edited.update(statusField, status)
	return edited.fields
}

// SameSpec reports whether all but the status is the same at every version.
func (w *Whole) SameSpec(other *Whole) bool {
	return w.sameKept(other, false) && slices.EqualFunc(w.allViews(), other.allViews(), func(a, b Content) bool {
		return equalFields(a, withStatus(b, get(a, statusField)))
	})
}

// SameStatus reports whether the status is the same at every version.
func (w *Whole) SameStatus(other *Whole) bool {
	return w.sameKept(other, true) && slices.EqualFunc(w.allViews(), other.allViews(), func(a, b Content) bool {
		return equal(get(a, statusField), get(b, statusField))
	})
}

func (w *Whole) sameKept(other *Whole, status bool) bool {
	return carrier.Derived{Kept: w.keptIn(status)}.Encode() == carrier.Derived{Kept: other.keptIn(status)}.Encode()
}

// Failures describes the conversions that fail on the way from the version opened. After Replace, it has
// those that the write caused, and the hidden fields that it removed from a text, of which no carrier tells.
func (w *Whole) Failures() []string {
	if w.views != nil || !w.converter.canFail {
		return w.failures
	}
	w.allViews()
	return w.derived.failures
}

// Unknown names the carried fields for which no version has a place, such as spec.steps[*].tty.
func (w *Whole) Unknown() []string { return carrier.HiddenFields(w.kept...) }

// WithoutUnknown returns the object without those fields, and without the spellings of removed versions.
func (w *Whole) WithoutUnknown() *Whole {
	if len(w.kept) == 0 {
		return w
	}
	return w.with(w.views, nil)
}
