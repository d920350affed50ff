package convert

import (
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The apiVersion and kind of a Conversion document.
const (
	APIVersion = "strata.dev/v1"
	Kind       = "Conversion"
)

// Content is an object without apiVersion, kind and metadata. Its numbers are
// int64 or float64.
type Content = map[string]any

// Version is one version of a CRD, with its root schema.
type Version struct {
	Name   string
	Schema *structuralschema.Structural
	// Storage marks the CRD's storage version, whose carriers outlast the removal of any other.
	Storage bool
}

// Conversion is a parsed Conversion document.
type Conversion struct {
	// Name is the name of the CRD.
	Name  string
	File  string
	Line  int
	Steps []Step
}

// Step joins two versions.
type Step struct {
	From, To string
	Line     int
	Rules    []Rule
}

// Rule says what becomes of one field across a step. From or To is nil for a
// field that exists on one side alone.
type Rule struct {
	From, To Path
	// FromPaths and ToPaths are set for a side that has several paths, or named ones. From or To is then the first.
	FromPaths, ToPaths []NamedPath
	Line               int
	// Default is nil if the rule has none.
	Default any
	Values  []ValuePair
	// Convert names a built-in conversion. Key and Value belong to MapToList and ListToMap.
	Convert, Key, Value string
	Forward, Backward   string
	Keys                []string

	// lines holds the line of each key of the rule.
	lines map[string]int
}

// NamedPath is one of the paths on a side of a rule. Name is empty in a list of paths, of which the first that is set counts.
type NamedPath struct {
	Name string
	Path Path
}

// Paths returns every path of each side.
func (r *Rule) Paths() (from, to []Path) {
	return pathsOf(r.From, r.FromPaths), pathsOf(r.To, r.ToPaths)
}

// HasNamedPaths reports whether either side has them.
func (r *Rule) HasNamedPaths() bool { return areNamed(r.FromPaths) || areNamed(r.ToPaths) }

func areNamed(side []NamedPath) bool { return len(side) > 0 && side[0].Name != "" }

func pathsOf(first Path, side []NamedPath) (paths []Path) {
	if first != nil && side == nil {
		return []Path{first}
	}
	for _, named := range side {
		paths = append(paths, named.Path)
	}
	return paths
}

// ValuePair is one entry of a rule's values.
type ValuePair struct {
	Old, New any
}

// FuncStep is a step given as Go functions. They get copies, which they may change.
type FuncStep struct {
	From, To          string
	Forward, Backward func(Content, *metav1.ObjectMeta) (Content, error)
}

// Carriers holds the values of an object's two carrier annotations.
type Carriers struct {
	Spec, Status string
}

func (r *Rule) lineOf(key string) int {
	if line, ok := r.lines[key]; ok {
		return line
	}
	return r.Line
}
