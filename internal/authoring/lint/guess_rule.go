package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/convert"
	"github.com/strata/strata/internal/objectpath"
)

// unit is the end of a field's name, as in timeoutSeconds.
type unit struct {
	// size is in milliseconds for a time, and in bytes otherwise.
	size   int64
	isTime bool
}

var (
	milliseconds, seconds = unit{1, true}, unit{1000, true}
	minutes, hours        = unit{60_000, true}, unit{3_600_000, true}

	units = map[string]unit{
		"Milliseconds": milliseconds, "Millis": milliseconds, "Ms": milliseconds, "Seconds": seconds, "Secs": seconds, "Sec": seconds,
		"Minutes": minutes, "Mins": minutes, "Hours": hours, "Days": {24 * 3_600_000, true},
		"Bytes": {size: 1}, "KB": {size: 1e3}, "MB": {size: 1e6}, "GB": {size: 1e9},
		"KiB": {size: 1 << 10}, "MiB": {size: 1 << 20}, "GiB": {size: 1 << 30}, "Mi": {size: 1 << 20}, "Gi": {size: 1 << 30},
	}
	lastWord = regexp.MustCompile(`^(.+?)(In)?([KMG]i?B|[A-Z][a-z]+)$`)
)

func cutUnit(name string) (stem string, u unit) {
	if found := lastWord.FindStringSubmatch(name); found != nil && units[found[3]].size > 0 {
		return found[1], units[found[3]]
	}
	return name, unit{}
}

// ruleBetween returns the rule that would convert one field to another, and whether there is such a rule.
func ruleBetween(a, b *field) (rule convert.Rule, ok bool) {
	rule = convert.Rule{From: a.path, To: b.path}
	_, from := cutUnit(a.name())
	_, to := cutUnit(b.name())
	switch {
	case a.Type == "integer" && b.Type == "integer" && from.size > 0 && to.size > 0 && from != to:
		rule.Forward, rule.Backward = rescale(from.size, to.size), rescale(to.size, from.size)
		return rule, from.isTime == to.isTime
	case a.Type == "boolean" && b.Type == "boolean" && isNegative(a) != isNegative(b):
		rule.Forward, rule.Backward = "!self", "!self"
	case sameStructure(a, b):
		rule.Values = respellings(a, b)
	case a.Type == "string" && b.Type == "integer":
		rule.Convert, rule.Forward, rule.Backward = fromText(b, "DurationToSeconds", "StringToInteger")
		return rule, rule.Convert != "StringToInteger" || mayBeDigits(a)
	case a.Type == "integer" && b.Type == "string":
		rule.Convert, rule.Backward, rule.Forward = fromText(a, "SecondsToDuration", "IntegerToString")
		return rule, rule.Convert != "IntegerToString" || mayBeDigits(b)
	case textFormat(a, b) != "":
		rule.Convert = textFormat(a, b) + "ToObject"
	case textFormat(b, a) != "":
		rule.Convert = "ObjectTo" + textFormat(b, a)
	case entryFields(a, b, &rule):
		rule.Convert = "MapToList"
	case entryFields(b, a, &rule):
		rule.Convert = "ListToMap"
	case isOneOf(a, b):
		rule.To = append(b.path, objectpath.Segment{Items: objectpath.FirstItem})
	case isOneOf(b, a):
		rule.From = append(a.path, objectpath.Segment{Items: objectpath.FirstItem})
	default:
		return rule, false
	}
	return rule, true
}

func rescale(from, to int64) string {
	switch {
	case from%to == 0:
		return fmt.Sprint("self * ", from/to)
	case to%from == 0:
		return fmt.Sprint("self / ", to/from)
	}
	return fmt.Sprintf("self * %d / %d", from, to)
}

func isNegative(f *field) bool {
	return slices.ContainsFunc(words(f.name()), func(word string) bool {
		return word == "disable" || word == "disabled" || word == "no" || word == "skip"
	})
}

var mentionsSeconds = regexp.MustCompile(`(?i)\b(in|of) seconds\b`)

// fromText chooses between a built-in conversion and CEL, for an integer that is a string on the other side.
func fromText(integer *field, forSeconds, forPlain string) (builtin, parse, format string) {
	switch _, u := cutUnit(integer.name()); {
	case u == seconds, u.size == 0 && mentionsSeconds.MatchString(integer.Description):
		return forSeconds, "", ""
	case u == milliseconds:
		return "", "duration(self).getMilliseconds()", "string(self) + 'ms'"
	case u == minutes:
		return "", "duration(self).getMinutes()", "string(self) + 'm'"
	case u == hours:
		return "", "duration(self).getHours()", "string(self) + 'h'"
	case u.isTime:
		return "", "duration(self).getHours() / 24", "string(self * 24) + 'h'"
	case u.size > 0:
		return "", fmt.Sprint("quantity(self).asInteger() / ", u.size), fmt.Sprintf("string(self * %d)", u.size)
	}
	return forPlain, "", ""
}

// measures are the last words of names whose text has a unit, as in 10s or 1Gi.
var measures = words("timeout interval duration period delay ttl age deadline memory")

// mayBeDigits reports whether nothing speaks against a string's being a decimal integer.
func mayBeDigits(text *field) bool {
	samples := slices.Clone(text.limits().Enum)
	if text.Default.Object != nil {
		samples = append(samples, text.Default)
	}
	for _, sample := range samples {
		if _, err := strconv.ParseInt(fmt.Sprint(sample.Object), 10, 64); err != nil {
			return false
		}
	}
	name := words(text.name())
	isMeasure := len(name) > 0 && slices.Contains(measures, name[len(name)-1])
	return text.limits().Format == "" && (len(samples) > 0 || !isMeasure) || strings.Contains(text.limits().Format, "int")
}

var (
	formatInName = regexp.MustCompile(`^(.+?)(YAML|Yaml|JSON|Json)$`)
	mentionsYAML = regexp.MustCompile(`(?i)\bya?ml\b`)
	mentionsJSON = regexp.MustCompile(`(?i)\bjson\b`)
)

// textFormat returns YAML or JSON if a string seems to hold an object in that format. An object
// with only known fields may as well have been text of any other form, such as host:port.
func textFormat(text, object *field) string {
	if text.Type != "string" || object.Type != "object" || len(text.limits().Enum) > 0 || text.limits().Format != "" {
		return ""
	}
	switch said := strings.Join(words(text.name()), " ") + " " + text.Description; {
	case mentionsYAML.MatchString(said):
		return "YAML"
	case mentionsJSON.MatchString(said):
		return "JSON"
	case object.XPreserveUnknownFields:
		return "YAML"
	}
	return ""
}

// entryFields sets a rule's key and value if the items of a list can stand for the entries of a map.
func entryFields(m, list *field, rule *convert.Rule) bool {
	if m.Type != "object" || m.element() == nil || list.Type != "array" {
		return false
	}
	fields := list.element().children
	for _, key := range fields {
		if isKey := slices.Contains(list.XListMapKeys, key.name()) || slices.Contains(keyNames, key.name()); !isKey || key.Type != "string" {
			continue
		}
		for _, value := range fields {
			// Among several other fields, only its name tells the value.
			if value != key && (len(fields) == 2 || value.name() == "value") && fits(value, m.element()) {
				rule.Key, rule.Value = key.name(), value.name()
				return true
			}
		}
	}
	return false
}

// keyNames are the usual names of the field that identifies an item.
var keyNames = []string{"name", "key", "id", "type"}

func isOneOf(one, many *field) bool {
	if many.Type != "array" || one.Type == "array" {
		return false
	}
	// A map is not one of a list of objects, although both are objects.
	item := many.element()
	return (one.element() == nil) == (item.element() == nil) && fits(one, item) && sharesFields(one, item)
}

// respellings pairs the values that only a allows with those that stand for them in b.
func respellings(a, b *field) (pairs []convert.ValuePair) {
	if len(a.enum) == 0 {
		return nil
	}
	byLetters := map[string][]string{}
	for _, entry := range b.limits().Enum {
		if value, isText := entry.Object.(string); isText {
			byLetters[lettersAndDigits(value)] = append(byLetters[lettersAndDigits(value)], value)
		}
	}
	for _, entry := range a.limits().Enum {
		old, isText := entry.Object.(string)
		if !isText || b.allows(toJSON(old)) {
			continue
		}
		candidates := byLetters[lettersAndDigits(old)]
		if candidates == nil {
			candidates = aliasesOf(old, b, a.Description, b.Description)
		}
		if len(candidates) == 1 {
			pairs = append(pairs, convert.ValuePair{Old: old, New: candidates[0]})
		}
	}
	return pairs
}

var (
	aliasPhrase = regexp.MustCompile(`(?i)deprecated|old name|alias|formerly|renamed|same as|replace`)
	sentenceEnd = regexp.MustCompile(`\.\s|\n\s*[-*]`)
	valueWord   = regexp.MustCompile(`[\w-]+`)
)

// aliasesOf returns the values of f's enum that a sentence of the descriptions names as taking the place of old.
func aliasesOf(old string, f *field, descriptions ...string) []string {
	aliases := sets.New[string]()
	for _, sentence := range sentenceEnd.Split(strings.Join(descriptions, ". "), -1) {
		if mentioned := valueWord.FindAllString(sentence, -1); slices.Contains(mentioned, old) && aliasPhrase.MatchString(sentence) {
			aliases.Insert(slices.DeleteFunc(mentioned, func(word string) bool { return !f.inEnum.Has(toJSON(word)) })...)
		}
	}
	return aliases.UnsortedList()
}

// unshownValues returns the values of a that b cannot show under a rule, which may be nil.
func unshownValues(a, b *field, rule *directedRule) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(a.enum), func(value string) bool { return b.allows(rule.mapValue(value, b)) }), ", ")
}
