package kind

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// Source is the files that define a kind wholly, with no Go code.
type Source interface {
	// Digest tells it from any other definition.
	Digest() string
	// Pack returns it as one compressed file.
	Pack() []byte
}

// SourceDigest is empty for a built-in kind.
func (k *Kind) SourceDigest() string {
	if k.Source == nil {
		return ""
	}
	return k.Source.Digest()
}

// FieldsDigest is the same for two builds of a kind only if they know the same fields.
func (k *Kind) FieldsDigest() (string, error) {
	if k.Source != nil {
		return k.Source.Digest(), nil
	}
	sum := sha256.New()
	for _, version := range k.VersionNames() {
		empty, err := k.Empty(version)
		if err != nil {
			return "", err
		}
		_, _ = io.WriteString(sum, version)
		writeFields(sum, empty.Schema(), empty.TypeRef(), map[string]int{})
	}
	return hex.EncodeToString(sum.Sum(nil)[:8]), nil
}

// writeFields writes each named type once, as it may contain itself.
func writeFields(w io.Writer, types *smd.Schema, ref smd.TypeRef, seen map[string]int) {
	if ref.NamedType != nil {
		if number, ok := seen[*ref.NamedType]; ok {
			_, _ = fmt.Fprint(w, number)
			return
		}
		seen[*ref.NamedType] = len(seen)
	}
	atom, _ := types.Resolve(ref)
	_, _ = io.WriteString(w, "{")
	if atom.List != nil {
		writeFields(w, types, atom.List.ElementType, seen)
	}
	if atom.Map != nil {
		for _, field := range slices.SortedFunc(slices.Values(atom.Fields), func(a, b smd.StructField) int { return strings.Compare(a.Name, b.Name) }) {
			_, _ = fmt.Fprintf(w, "%q", field.Name)
			writeFields(w, types, field.Type, seen)
		}
		writeFields(w, types, atom.Map.ElementType, seen)
	}
	_, _ = io.WriteString(w, "}")
}

// Collect returns a catalog of finished kinds. It does not check their names, as
// a store may hold kinds that were never served together.
func Collect(name string, kinds []*Kind) *Catalog {
	c := emptyCatalog(name)
	c.Kinds = kinds
	c.Scheme.addServerTypes()
	for _, k := range kinds {
		c.Scheme.add(k)
	}
	return c
}
