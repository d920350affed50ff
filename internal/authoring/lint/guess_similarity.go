package lint

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/objectpath"
)

// A pair of fields becomes a rule in a draft from the similarity likelyScore, and is mentioned in a warning from possibleScore.
const likelyScore, possibleScore = 0.6, 0.3

// sameNameScore is the similarity from which two names differ only by words that moved to or from a parent's name.
const sameNameScore = 0.85

// traits is what a field is recognised by after a rename or a move.
type traits struct {
	*field
	nameWords, pathWords           []string
	description, parts, enumValues sets.Set[string]
}

var (
	camelWord = regexp.MustCompile(`[A-Z]{2,}s\b|[A-Z]+[a-z]*|[a-z]+|[0-9]+`)
	// acronymEnd finds the break in TTLSeconds.
	acronymEnd = regexp.MustCompile(`([A-Z])([A-Z][a-z]{2,})`)
	positive   = strings.NewReplacer("disable", "enable", "Disable", "Enable")
	stopWords  = sets.New(words("a an and are as be by can for from if in is it not of on or set that the this to used which will with")...)
	// neutralWords can be added to a name without changing what it means.
	neutralWords = sets.New(words("name ref reference id list count number config configuration spec setting option value policy mode")...)
	// commonNames are used by so many objects that two of them need not be the same field.
	commonNames = sets.New(words("name namespace id key value type kind enable enabled disable disabled mode state status message reason version")...)
	// Two names that have different words of one of these sets are never one field, however alike the rest.
	opposites = wordSets("min max", "minimum maximum", "read write", "ingress egress", "source target destination", "include exclude", "included excluded",
		"allow deny", "allowed denied", "client server", "start stop end", "input output", "request response", "request limit", "pre post", "before after",
		"up down", "lower upper", "first last", "liveness readiness startup", "success failure", "internal external", "public private", "cpu memory")
)

func wordSets(texts ...string) (all [][]string) {
	for _, text := range texts {
		all = append(all, words(text))
	}
	return all
}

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
	stem = positive.Replace(formatInName.ReplaceAllString(stem, "$1"))
	t := &traits{field: f, nameWords: words(stem), pathWords: words(f.parent.String()), parts: sets.New[string](), enumValues: sets.New[string]()}
	prose := words(f.Description)
	t.description = sets.New(prose[:min(len(prose), descriptionWords)]...).Difference(stopWords).Delete(words(f.name())...)
	f.walk(func(part *field) bool {
		if !part.isElement() {
			stem, _ := cutUnit(part.name())
			t.parts.Insert(strings.ToLower(stem))
		}
		inner := part.path[len(f.path):]
		return len(inner)-inner.Count(objectpath.EachItem) < 3
	})
	for _, value := range f.enum {
		t.enumValues.Insert(lettersAndDigits(value))
	}
	return t
}

var punctuation = regexp.MustCompile(`[^a-z0-9]`)

// lettersAndDigits returns a text in lower case, without its other characters.
func lettersAndDigits(text string) string {
	return punctuation.ReplaceAllString(strings.ToLower(text), "")
}

// similarity rates from 0 to 1 how likely two fields are the same one. Each sign, such as a shared
// description, removes a share of the doubt that the other signs leave. siblings means that their parents
// are the same field, and inLine that one parent lies within the other.
func similarity(a, b *traits, siblings, inLine bool) float64 {
	if areOpposites(a, b) {
		return 0
	}
	doubt := 1.0
	sign := func(weight, strength float64) { doubt *= 1 - weight*strength }
	if description := overlap(a.description, b.description); min(len(a.description), len(b.description)) >= 3 {
		sign(0.8, description*description)
		sign(0.3, description)
	}
	parts := overlap(a.parts, b.parts)
	sign(min(0.7, 0.2*float64(min(len(a.parts), len(b.parts)))), parts*parts)
	sign(0.65, overlap(a.enumValues, b.enumValues))
	left, right := a.limits(), b.limits()
	if a.XIntOrString && b.XIntOrString || left.Pattern != "" && left.Pattern == right.Pattern || a.Type == "string" && left.Format != "" && left.Format == right.Format {
		sign(0.3, 1)
	}
	name := nameSimilarity(a, b)
	// With no other sign, the name must leave little room for another meaning.
	const faint = 0.9
	if doubt > faint && !nameSuffices(a, b, name, siblings, inLine) {
		name = min(name, 0.55)
	}
	sign(0.75, name)
	if siblings {
		sign(0.25, 1)
	}
	if len(a.parts) > 0 && len(b.parts) > 0 {
		// Two objects are one only if much of their content is.
		return (1 - doubt) * min(1, 0.5+parts)
	}
	return 1 - doubt
}

// nameSuffices accepts cohortName for cohort but not cohortSize, and a single word only near its old place.
func nameSuffices(a, b *traits, name float64, siblings, inLine bool) bool {
	if len(a.nameWords) == 1 && len(b.nameWords) == 1 && !siblings {
		return inLine && !commonNames.Has(a.nameWords[0])
	}
	return name >= sameNameScore || neutralWords.HasAll(slices.Concat(ownWords(a, b), ownWords(b, a))...)
}

// ownWords returns the words of a name that another lacks.
func ownWords(t, other *traits) []string {
	return slices.DeleteFunc(slices.Clone(t.nameWords), func(word string) bool {
		return slices.ContainsFunc(other.nameWords, func(candidate string) bool { return sameStem(word, candidate) })
	})
}

// areOpposites reports whether two names are opposites, as minSize and maxSize, or differ in a number, as ipv4 and ipv6.
func areOpposites(a, b *traits) bool {
	left, right := ownWords(a, b), ownWords(b, a)
	both := func(is func(string) bool) bool {
		return slices.ContainsFunc(left, is) && slices.ContainsFunc(right, is)
	}
	return both(func(word string) bool { return word[0] <= '9' }) || slices.ContainsFunc(opposites, func(set []string) bool {
		return both(func(word string) bool { return slices.Contains(set, word) })
	})
}

// indexKeys returns texts of which two similar fields share at least one.
func (t *traits) indexKeys() []string {
	keys := []string{"name " + strings.Join(t.nameWords, ""), "letters " + strings.ToLower(t.name())}
	for _, word := range t.nameWords {
		keys = append(keys, "word "+word[:min(4, len(word))])
	}
	for kind, set := range map[string]sets.Set[string]{"description": t.description, "parts": t.parts, "enum": t.enumValues} {
		if len(set) > 0 {
			keys = append(keys, kind+" "+strings.Join(sets.List(set), " "))
		}
	}
	return keys
}

// nameSimilarity also counts the words that moved between a name and its parents', as in keySize and privateKey.size.
func nameSimilarity(a, b *traits) float64 {
	if strings.Join(a.nameWords, "") == strings.Join(b.nameWords, "") || strings.EqualFold(a.name(), b.name()) {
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
