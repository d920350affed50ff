package webhook

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/carrier"
	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/structural"
)

// IncompleteKey returns the annotation that marks a view which lacks what its carriers would
// hold. Its value is a version that has the whole object. Such a view can only be read.
func IncompleteKey(group string) string { return group + "/whole-at" }

// kube-apiserver prunes what a client sends, and again after converting, but not between admission
// and conversion. So admission can add these two fields, which no client can send or will see.
const (
	// freshCarrierField is the status carrier, inside the status. At /status, nothing else gets past kube-apiserver.
	freshCarrierField = "strata.dev/carried-status"
	// hiddenChangeField makes kube-apiserver raise the generation, which it does not for annotations.
	hiddenChangeField = "strata.dev/hidden-change"
)

const statusField = "status"

// prunesUnknownFields reports whether an object of this schema can take such a field. s may be nil.
func prunesUnknownFields(s *structuralschema.Structural) bool {
	return s != nil && s.Type == "object" && !s.XPreserveUnknownFields && s.AdditionalProperties == nil
}

func (d *definition) statusTakesCarrier(version string) bool {
	status, found := d.model.Structural(version).Properties[statusField]
	return found && prunesUnknownFields(&status)
}

// object is an object of a review. Its metadata stays JSON in the review's buffer, as most conversions need none of it.
type object struct {
	metav1.TypeMeta
	// metadata lacks the annotations and the managedFields.
	metadata      []member
	annotations   map[string]string
	managedFields []byte
	content       convert.Content
	hasNull       bool

	// viewOf sets these: whether the status had a freshCarrierField, and the paths that the schema lacks.
	hasFreshCarrier bool
	pruned          []string
}

type member struct {
	name string
	json []byte
}

// readObject returns nil for null.
func readObject(in *reader) *object {
	if in.decoder.PeekKind() == 'n' {
		in.readToken()
		return nil
	}
	o := &object{content: convert.Content{}, metadata: make([]member, 0, 8)}
	in.values, in.hasNull = 0, false
	in.readMembers(func(name string) {
		switch name {
		case "apiVersion":
			o.APIVersion = in.readString()
		case "kind":
			o.Kind = in.readString()
		case "metadata":
			in.readMembers(func(name string) {
				switch name {
				case "annotations":
					o.annotations = in.readStrings()
				case "managedFields":
					o.managedFields = in.readRaw()
				default:
					in.countValue()
					o.metadata = append(o.metadata, member{name, in.readRaw()})
				}
			})
		default:
			o.content[name] = in.readValue()
		}
	})
	o.hasNull = in.hasNull
	return o
}

// write leaves out the managedFields, which are often the larger part. Of the metadata
// in a conversion's answer, kube-apiserver takes only the labels and annotations.
func (o *object) write(out *writer) {
	out.writeRaw("{")
	out.writeText("apiVersion", o.APIVersion)
	out.writeText("kind", o.Kind)
	out.writeName("metadata")
	o.writeMetadata(out, o.annotations)
	for name, value := range o.content {
		out.writeName(name)
		out.writeValue(value)
	}
	out.writeRaw("}")
}

func (o *object) writeMetadata(out *writer, annotations map[string]string) {
	out.writeRaw("{")
	for _, m := range o.metadata {
		out.writeName(m.name)
		out.data = append(out.data, m.json...)
	}
	if len(annotations) > 0 {
		out.writeName("annotations")
		out.writeRaw("{")
		for key, value := range annotations {
			out.writeText(key, value)
		}
		out.writeRaw("}")
	}
	out.writeRaw("}")
}

func (o *object) objectMeta(withOwners bool) (meta metav1.ObjectMeta, err error) {
	out := &writer{data: make([]byte, 0, 512)}
	o.writeMetadata(out, nil)
	if kjson.UnmarshalCaseSensitivePreserveInts(out.data, &meta) != nil ||
		withOwners && o.managedFields != nil && kjson.UnmarshalCaseSensitivePreserveInts(o.managedFields, &meta.ManagedFields) != nil {
		return meta, errors.New("an object of the review has malformed metadata")
	}
	meta.Annotations = o.annotations
	return meta, nil
}

func (o *object) isBeingDeleted() bool {
	return slices.ContainsFunc(o.metadata, func(m member) bool { return m.name == "deletionTimestamp" })
}

func (o *object) groupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
}

// viewOf takes the object's content, and returns it as a view with the carriers that count.
// Only a write needs all the metadata.
func (d *definition) viewOf(o *object, isWrite bool) (view kind.Object, err error) {
	gvk := o.groupVersionKind()
	if gvk.GroupKind() != d.GroupKind() {
		return nil, fmt.Errorf("the review is about %s, and holds an object of another kind", d.GroupKind())
	}
	if err := d.checkVersion(gvk.Version); err != nil {
		return nil, err
	}
	meta := metav1.ObjectMeta{Annotations: o.annotations}
	if isWrite || d.model.Converter().ReadsMetadata() {
		if meta, err = o.objectMeta(isWrite); err != nil {
			return nil, err
		}
	}
	status, _ := o.content[statusField].(map[string]any)
	if fresh, found := status[freshCarrierField].(string); found && d.statusTakesCarrier(gvk.Version) {
		carrier.Set(&meta, carrier.StatusKey(d.Group), fresh)
		o.hasFreshCarrier = true
	}
	if o.hasNull {
		d.model.ReplaceNulls(gvk.Version, o.content)
	}
	o.pruned = d.model.PruneAndDefault(gvk.Version, o.content)
	return d.model.ViewOf(gvk.Version, meta, o.content), nil
}

// unknownField returns a field that viewOf has pruned although kube-apiserver would keep it, or "". The
// cluster's CRD is then newer than the one that the webhook knows, and going on would lose the field.
//
// kube-apiserver has pruned all that it sends, but for what mutating admission adds. That has no owner.
func (d *definition) unknownField(o *object, isBeforeAdmission bool) string {
	for _, path := range o.pruned {
		if path == hiddenChangeField || path == statusField+"."+freshCarrierField {
			continue
		}
		name := path[strings.LastIndexByte(path, '.')+1:]
		if isBeforeAdmission || d.live == nil || bytes.Contains(o.managedFields, []byte(`"f:`+name+`"`)) {
			return path
		}
	}
	return ""
}

func (d *definition) unknownFieldError(path, version string) error {
	if d.live == nil {
		return fmt.Errorf("the webhook's files have no field %.200q at %s, so it would be lost: give the webhook the newer files, or a cluster in which to read the CRD", path, version)
	}
	return apierrors.NewTooManyRequests(fmt.Sprintf("the webhook has yet to see the CRD that has the field %.200q at %s: try again", path, version), 1)
}

// open returns the hub object of a view that kube-apiserver holds. A carrier that cannot be read
// holds nothing, and ignored names it: any client may have written it while no webhook ran.
func (d *definition) open(view kind.Object) (hub kind.Object, ignored []string, err error) {
	if whole, found := view.GetAnnotations()[IncompleteKey(d.Group)]; found {
		return nil, nil, fmt.Errorf("%s cannot carry the fields of this %s that it does not show, and a write there would lose them: use %.40s",
			view.GetObjectKind().GroupVersionKind().Version, d.Name, whole)
	}
	for {
		hub, err = d.model.Fit(view)
		unreadable, ok := errors.AsType[*carrier.Error](err)
		if !ok || view.GetAnnotations()[unreadable.Key] == "" {
			return hub, ignored, err
		}
		view, ignored = kind.ShallowCopy(view), append(ignored, unreadable.Key)
		carrier.Set(view, unreadable.Key, "")
	}
}

// Open returns the hub object that the JSON of an object in a real CRD stands for, as conversion reads it.
func Open(k *kind.Kind, data []byte) (kind.Object, error) {
	d := &definition{Kind: k, model: structural.Of(k)}
	view, err := d.decode(data)
	if err != nil {
		return nil, err
	}
	hub, _, err := d.open(view)
	return hub, err
}

func (d *definition) decode(data []byte) (view kind.Object, err error) {
	in := new(reader).reset(data)
	o := readObject(in)
	if o == nil || in.err != nil {
		return nil, fmt.Errorf("a %s is not valid JSON", d.Name)
	}
	return d.viewOf(o, true)
}

// withCarriersOf returns a view with the carriers of another.
func (d *definition) withCarriersOf(view, other kind.Object) kind.Object {
	view = kind.ShallowCopy(view)
	for _, key := range carrier.Keys(d.Group) {
		carrier.Set(view, key, other.GetAnnotations()[key])
	}
	return view
}
