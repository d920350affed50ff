package lint

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// The likeness from which a pair of fields is a rule in a draft, and that from which it is worth a mention.
const likely, possible = 0.6, 0.3

// traits is what a field is recognised by after a rename or a move.
type traits struct {
	*field
	nameWords, pathWords    []string
	description, parts, set sets.Set[string]
}

var (
	camelWord = regexp.MustCompile(`[A-Z]{2,}s\b|[A-Z]+[a-z]*|[a-z]+|[0-9]+`)
	// acronymEnd finds the break in TTLSeconds.
	acronymEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2,})`)
	positive   = strings.NewReplacer("disable", "enable", "Disable", "Enable")
	fillers    = sets.New(words("a an and are as be by can for from if in is it not of on or set that the this to used which will with")...)
)

// words splits names and prose into singular words in lower case.
func words(text string) []string {
	all := camelWord.FindAllString(acronymEnd.ReplaceAllString(text, "$1 $2"), -1)
	for i, word := range all {
		all[i] = singular(strings.ToLower(word))
	}
	return all
}

func singular(word string) string {
	if stem, ok := strings.CutSuffix(word, "ies"); ok && len(stem) > 2 {
		return stem + "y"
	}
	if len(word) > 3 {
		return strings.TrimSuffix(word, "s")
	}
	return word
}

func traitsOf(f *field) *traits {
	// Later sentences are often boilerplate that many fields share.
	const descriptionWords = 40
	stem, _ := cutUnit(f.name())
	stem = positive.Replace(stem)
	t := &traits{field: f, nameWords: words(stem), pathWords: words(f.parent.String()), parts: sets.New[string](), set: sets.New[string]()}
	prose := words(f.Description)
	t.description = sets.New(prose[:min(len(prose), descriptionWords)]...).Difference(fillers).Delete(words(f.name())...)
	f.walk(func(part *field) bool {
		if !part.isElement() {
			stem, _ := cutUnit(part.name())
			t.parts.Insert(strings.ToLower(stem))
		}
		return len(part.path) < len(f.path)+3
	})
	for _, value := range f.enum() {
		t.set.Insert(plain(value))
	}
	return t
}

var punctuation = regexp.MustCompile(`[^a-z0-9]`)

// plain is what stays of a value however it is spelled.
func plain(text string) string { return punctuation.ReplaceAllString(strings.ToLower(text), "") }

// likeness is from 0 to 1. Each sign of kinship removes a share of the doubt that the others leave.
func likeness(a, b *traits, siblings bool) float64 {
	doubt := 1.0
	sign := func(weight, strength float64) { doubt *= 1 - weight*strength }
	name := nameLikeness(a, b)
	sign(0.75, name)
	if description := overlap(a.description, b.description); min(len(a.description), len(b.description)) >= 3 {
		sign(0.8, description*description)
		sign(0.3, description)
	}
	parts := overlap(a.parts, b.parts)
	sign(min(0.7, 0.2*float64(min(len(a.parts), len(b.parts)))), parts*parts)
	sign(0.65, overlap(a.set, b.set))
	left, right := a.limits(), b.limits()
	if a.XIntOrString && b.XIntOrString || left.Pattern != "" && left.Pattern == right.Pattern || a.Type == "string" && left.Format != "" && left.Format == right.Format {
		sign(0.3, 1)
	}
	if siblings {
		sign(0.25, 1)
	}
	if len(a.parts) > 0 && len(b.parts) > 0 {
		// Two objects are one only if much of their content is.
		return (1 - doubt) * min(1, 0.5+parts)
	}
	return 1 - doubt
}

// nameLikeness also counts the words that moved between a name and its parents', as in keySize and privateKey.size.
func nameLikeness(a, b *traits) float64 {
	if strings.Join(a.nameWords, "") == strings.Join(b.nameWords, "") {
		return 1
	}
	found := func(t, other *traits) (n float64) {
		for _, word := range t.nameWords {
			isWord := func(candidate string) bool { return sameStem(word, candidate) }
			if slices.ContainsFunc(other.nameWords, isWord) {
				n++
			} else if slices.ContainsFunc(other.pathWords, isWord) && !slices.ContainsFunc(t.pathWords, isWord) {
				n += 0.8
			}
		}
		return n
	}
	return (found(a, b) + found(b, a)) / float64(len(a.nameWords)+len(b.nameWords))
}

// sameStem joins delete with deletion, and authz with authorization.
func sameStem(a, b string) bool {
	n := max(4, min(len(a), len(b))-1)
	return a == b || min(len(a), len(b)) >= n && a[:n] == b[:n]
}

// overlap is from 0 for sets that share nothing to 1 for equal ones.
func overlap(a, b sets.Set[string]) float64 {
	shared := 0
	for member := range a {
		if b.Has(member) {
			shared++
		}
	}
	return 2 * float64(shared) / float64(max(1, len(a)+len(b)))
}
