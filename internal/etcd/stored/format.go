// Package stored reads and writes the values that Strata keeps in etcd: JSON at
// one of a kind's versions, perhaps encrypted. Servers and commands both go
// through it, so they agree on what is readable.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
	"github.com/strata/strata/internal/upstream"
)

// Format is the JSON form of one kind.
type Format struct {
	kind *kind.Kind
	// header begins all that Encode writes; the version follows it.
	header []byte
	// history is nil for a reader that meets only its own values.
	history History
}

// NewFormat returns the stored form of a kind.
func NewFormat(k *kind.Kind) Format {
	return Format{kind: k, header: fmt.Appendf(nil, `{"kind":%q,"apiVersion":"%s/`, k.Name, k.Group)}
}

// Object is a decoded value.
type Object struct {
	Hub     kind.Object
	Version string
	// UnknownFields are the stored fields that this build has no place for.
	// Writing Hub back would erase them.
	UnknownFields []string

	// Effects is what the last change of the files has done to its views, if it was stored before that.
	Effects []kind.Effect
	// LostDefinition is set if the definition that wrote it cannot be had, and so it was read with the present one.
	LostDefinition bool
}

// Version returns the version that a value claims, known to the build or not,
// without checking the rest of it.
func (f Format) Version(data []byte) (string, error) {
	// This spares nearly every value a pass of the JSON parser.
	if rest, ok := bytes.CutPrefix(data, f.header); ok {
		if version, _, ok := bytes.Cut(rest, []byte(`"`)); ok && f.kind.Version(string(version)) != nil {
			return string(version), nil
		}
	}
	var claimed metav1.TypeMeta
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &claimed); err != nil {
		return "", explain(data, err)
	}
	group, version, _ := strings.Cut(claimed.APIVersion, "/")
	if group != f.kind.Group || claimed.Kind != f.kind.Name || version == "" {
		return "", &OtherKindError{TypeMeta: claimed, SameGroup: group == f.kind.Group && claimed.Kind != "" && version != "", wanted: f.kind.Name}
	}
	return version, nil
}

// Decode returns a value as a hub object, with its version's defaults and no carriers.
func (f Format) Decode(data []byte) (Object, error) {
	version, err := f.Version(data)
	if err != nil {
		return Object{}, err
	}
	if f.kind.Version(version) == nil {
		return Object{}, &UnknownVersionError{Version: version}
	}
	if f.kind.Definition != nil {
		return f.decodeNamed(data, version, guessName(data))
	}
	view, unknown, err := decodeView(f.kind, data, version)
	if err != nil {
		return Object{}, err
	}
	hub, err := f.kind.Hub(view)
	if err != nil {
		return Object{}, conversionError(version, err)
	}
	carried, err := f.takeUnknownCarried(hub, version)
	return Object{Hub: hub, Version: version, UnknownFields: append(unknown, carried...)}, err
}

// decodeView returns a value's view, with its defaults, and the fields that k has no place for.
func decodeView(k *kind.Kind, data []byte, version string) (view kind.Object, unknown []string, err error) {
	view, ignored, err := k.Decode(data, version)
	if err != nil {
		return nil, nil, explain(data, err)
	}
	// The watch cache cannot hold an object without these.
	if view.GetName() == "" || (view.GetNamespace() == "" && !k.ClusterScoped) {
		return nil, nil, errors.New("incomplete: its metadata lacks a name or a namespace")
	}
	if view.GetNamespace() != "" && k.ClusterScoped {
		return nil, nil, errors.New("of another scope: it has a namespace, and its kind is cluster-scoped")
	}
	k.Default(view)
	for _, field := range ignored {
		if !upstream.IsDuplicateField(field) {
			unknown = append(unknown, field.(kjson.FieldError).FieldPath())
		}
	}
	return view, unknown, nil
}

// explain says why data did not unmarshal, without quoting it: it may have been encrypted.
func explain(data []byte, err error) error {
	isSyntax, offset := kjson.SyntaxErrorOffset(err)
	switch {
	case len(data) == 0:
		return errors.New("empty: the value has no bytes")
	case !isSyntax:
		return fmt.Errorf("malformed: %s", printable.String(err.Error()))
	case errors.Is(json.NewDecoder(bytes.NewReader(data)).Decode(&json.RawMessage{}), io.ErrUnexpectedEOF):
		return fmt.Errorf("truncated: the JSON breaks off after %d bytes", len(data))
	default:
		return fmt.Errorf("garbage: not JSON, from byte %d of %d", offset, len(data))
	}
}

// Encode returns a hub object as it is stored at a version. A server and a migration
// write the same bytes, so an update that changes nothing is still no write afterwards.
func (f Format) Encode(hub kind.Object, version string) ([]byte, error) {
	view, err := f.kind.View(hub, version)
	if err != nil {
		return nil, err
	}
	return f.EncodeView(hub, view, version)
}

// EncodeView is Encode for a caller that has hub's view at that version already.
func (f Format) EncodeView(hub, view kind.Object, version string) ([]byte, error) {
	if d := f.kind.Definition; d != nil {
		view = kind.ShallowCopy(view)
		if err := d.SetStoredCarriers(view, hub, version); err != nil {
			return nil, err
		}
		setName(view, d.Name())
	}
	data, err := kind.Marshal(view)
	return append(data, '\n'), err
}
