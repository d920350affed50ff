package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Much of what a conversion costs is JSON. encoding/json passes over an object in a review
// six times before it is a tree, so reviews are read and written as streams, in one pass.

// maxValues bounds the tree of one object, which can take a hundred times the
// memory of its JSON. The 1.5 MiB that etcd takes by default cannot hold so many.
const maxValues = 1 << 20

var (
	// errMalformed is all that is said of bad JSON, as the parser's own errors quote it.
	errMalformed     = errors.New("the body is not a review in valid JSON")
	errTooManyValues = fmt.Errorf("an object of the review has more than the limit of %d values", maxValues)
)

// kube-apiserver repeats no name, and looking for one that is repeated is slow.
var allowDuplicateNames = jsontext.AllowDuplicateNames(true)

// reader reads JSON from memory. It keeps its first error, and then reads nothing more.
type reader struct {
	data    []byte
	source  bytes.Buffer
	decoder jsontext.Decoder
	err     error

	// These are about what readValue has met since the present object began.
	values  int
	hasNull bool
}

func (in *reader) reset(data []byte) *reader {
	in.data, in.source, in.err, in.values = data, *bytes.NewBuffer(data), nil, 0
	in.decoder.Reset(&in.source, allowDuplicateNames)
	return in
}

func (in *reader) check(isWellFormed bool) bool {
	if !isWellFormed && in.err == nil {
		in.err = errMalformed
	}
	return in.err == nil
}

func (in *reader) readToken() jsontext.Token {
	token, err := in.decoder.ReadToken()
	in.check(err == nil)
	return token
}

// begin reads the next token, which must be of the given kind or null. It reports whether it was of that kind.
func (in *reader) begin(kind jsontext.Kind) bool {
	found := in.readToken().Kind()
	return found != 'n' && in.check(found == kind)
}

// readDocument calls member for each member of the one object that the input must be.
func (in *reader) readDocument(member func(name string)) error {
	in.readMembers(member)
	_, err := in.decoder.ReadToken()
	in.check(errors.Is(err, io.EOF))
	return in.err
}

// readReview reads a whole review of either sort, and calls member for each member of its request.
func (in *reader) readReview(member func(name string)) (review metav1.TypeMeta, err error) {
	err = in.readDocument(func(name string) {
		switch name {
		case "apiVersion":
			review.APIVersion = in.readString()
		case "kind":
			review.Kind = in.readString()
		case "request":
			in.readMembers(member)
		default:
			in.readRaw()
		}
	})
	return review, err
}

// readMembers calls member with the input at each member's value, which member must read.
func (in *reader) readMembers(member func(name string)) {
	for open := in.begin('{'); open && in.err == nil; {
		name := in.readToken()
		if open = name.Kind() == '"'; open {
			member(name.String())
		}
	}
}

// readItems calls item with the input at each item of a list, which item must read.
func (in *reader) readItems(item func()) {
	if in.begin('[') {
		for in.err == nil && in.decoder.PeekKind() != ']' {
			item()
		}
		in.readToken()
	}
}

// readRaw returns the next value as a part of the input.
func (in *reader) readRaw() []byte {
	value, err := in.decoder.ReadValue()
	if !in.check(err == nil) {
		return nil
	}
	end := int(in.decoder.InputOffset())
	return in.data[end-len(value) : end]
}

func (in *reader) readString() string {
	if token := in.readToken(); token.Kind() != 'n' && in.check(token.Kind() == '"') {
		return token.String()
	}
	return ""
}

func (in *reader) readStrings() map[string]string {
	texts := map[string]string{}
	in.readMembers(func(name string) {
		in.countValue()
		texts[name] = in.readString()
	})
	return texts
}

func (in *reader) countValue() {
	if in.values++; in.values > maxValues {
		in.err = cmp.Or(in.err, errTooManyValues)
	}
}

// readValue returns a value as Kubernetes holds it unstructured, with int64 for a whole number.
func (in *reader) readValue() any {
	in.countValue()
	switch in.decoder.PeekKind() {
	case '"':
		return in.readString()
	case '{':
		fields := map[string]any{}
		in.readMembers(func(name string) { fields[name] = in.readValue() })
		return fields
	case '[':
		items := []any{}
		in.readItems(func() { items = append(items, in.readValue()) })
		return items
	case '0':
		text := in.readRaw()
		if whole, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return whole
		}
		number, err := strconv.ParseFloat(string(text), 64)
		in.check(err == nil)
		return number
	case 't', 'f':
		return in.readToken().Kind() == 't'
	}
	in.hasNull = in.check(in.readToken().Kind() == 'n')
	return nil
}

// writer writes JSON to memory, and keeps its first error.
type writer struct {
	data []byte
	err  error
}

func (out *writer) writeRaw(text string) { out.data = append(out.data, text...) }

func (out *writer) writeString(text string) {
	// The only error is for bytes that are not UTF-8, which are replaced as encoding/json replaces them.
	out.data, _ = jsontext.AppendQuote(out.data, text)
}

func (out *writer) writeValue(value any) {
	switch value := value.(type) {
	case string:
		out.writeString(value)
	case int64:
		out.data = strconv.AppendInt(out.data, value, 10)
	case bool:
		out.data = strconv.AppendBool(out.data, value)
	case map[string]any:
		out.writeRaw("{")
		for name, field := range value {
			out.writeName(name)
			out.writeValue(field)
		}
		out.writeRaw("}")
	case []any:
		out.writeRaw("[")
		for _, item := range value {
			out.writeComma()
			out.writeValue(item)
		}
		out.writeRaw("]")
	default:
		text, err := json.Marshal(value)
		out.data, out.err = append(out.data, text...), cmp.Or(out.err, err)
	}
}

// writeName begins a member of the object that is open.
func (out *writer) writeName(name string) {
	out.writeComma()
	out.writeString(name)
	out.writeRaw(":")
}

func (out *writer) writeText(name, text string) {
	out.writeName(name)
	out.writeString(text)
}

// writeComma writes one unless the open object or list is still empty.
func (out *writer) writeComma() {
	if last := out.data[len(out.data)-1]; last != '{' && last != '[' {
		out.writeRaw(",")
	}
}
