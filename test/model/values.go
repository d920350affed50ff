package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// value is a fact's content as it was written. The zero value means that there is none.
type value struct {
	form int
	// text is JSON. An enum value has its name from enumNames, whichever version wrote it.
	text string
}

// present is the value of an object, a list or an item.
var present = value{text: "present"}

func (v value) exists() bool { return v.text != "" }

// flavour is a kind of scalar, with the forms in which versions may spell it.
type flavour struct {
	name  string
	forms []form
	// convert returns JSON in another form, or "" if it has none there.
	convert func(text string, from, to int) string
	// rule returns the keys of the rule that does the same, in one of two ways.
	rule func(from, to int, rewritten bool) string
}

type form struct {
	schema string
	// samples are the values that get written. The first three can be defaults.
	samples []string
}

const (
	stringSchema  = "type: string"
	integerSchema = "type: integer"
)

var (
	textFlavour = &flavour{name: "text", forms: []form{{stringSchema, []string{`"a"`, `"b"`, `"c"`, `"d"`}}}}
	enumFlavour = &flavour{name: "enum", forms: []form{{stringSchema, []string{`"Red"`, `"Green"`, `"Blue"`, `"Pink"`}}}}

	flavours = []*flavour{
		textFlavour, textFlavour, enumFlavour, enumFlavour, enumFlavour,
		durationFlavour, numeralFlavour, addressFlavour, pairsFlavour,
		// Two units may round. Three may not, as rounding twice depends on the way taken.
		scaled("rounded", []int{1, 60}, []string{"60", "120", "600", "90"}, []string{"1", "2", "10"}),
		scaled("scaled", []int{1, 6, 60}, []string{"60", "120", "600"}, []string{"10", "20", "100"}, []string{"1", "2", "10"}),
	}
)

var durationFlavour = &flavour{
	name: "duration",
	forms: []form{
		{stringSchema, []string{`"10m"`, `"1s"`, `"1m0s"`, `"600s"`, `"1500ms"`, `"soon"`}},
		{integerSchema, []string{"600", "1", "60"}},
	},
	convert: func(text string, from, _ int) string {
		if from == 1 {
			return toJSON((time.Duration(fromJSON[int](text)) * time.Second).String())
		}
		duration, err := time.ParseDuration(fromJSON[string](text))
		if err != nil {
			return ""
		}
		return toJSON(int(duration / time.Second))
	},
	rule: func(from, _ int, _ bool) string {
		return []string{"convert: DurationToSeconds", "convert: SecondsToDuration"}[from]
	},
}

var numeralFlavour = &flavour{
	name: "numeral",
	forms: []form{
		{stringSchema, []string{`"80"`, `"7"`, `"0"`, `"007"`, `"http"`}},
		{integerSchema, []string{"80", "7", "0"}},
	},
	convert: func(text string, from, _ int) string {
		if from == 1 {
			return toJSON(text)
		}
		number, err := strconv.Atoi(fromJSON[string](text))
		if err != nil {
			return ""
		}
		return toJSON(number)
	},
	rule: func(from, _ int, rewritten bool) string {
		if rewritten {
			return celRule("int(self)", "string(self)", from == 1)
		}
		return []string{"convert: StringToInteger", "convert: IntegerToString"}[from]
	},
}

type address struct {
	Host string `json:"host"`
	Port int    `json:"port"`
}

var addressFlavour = &flavour{
	name: "address",
	forms: []form{
		{stringSchema, []string{`"h:80"`, `"g:80"`, `"h:81"`, `"h:080"`, `"nowhere"`}},
		{"type: object, x-kubernetes-map-type: atomic, properties: {host: {type: string}, port: {type: integer}}",
			[]string{`{"host":"h","port":80}`, `{"host":"g","port":80}`, `{"host":"h","port":81}`}},
	},
	convert: func(text string, from, _ int) string {
		if from == 1 {
			parts := fromJSON[address](text)
			return toJSON(fmt.Sprintf("%s:%d", parts.Host, parts.Port))
		}
		host, digits, _ := strings.Cut(fromJSON[string](text), ":")
		port, err := strconv.Atoi(digits)
		if err != nil {
			return ""
		}
		return toJSON(address{host, port})
	},
	rule: func(from, _ int, _ bool) string {
		return celRule("{'host': self.split(':')[0], 'port': int(self.split(':')[1])}", "self.host + ':' + string(self.port)", from == 1)
	},
}

// settingsFlavour is an object, or YAML that holds it.
var settingsFlavour = &flavour{
	name: "settings",
	forms: []form{
		{stringSchema, []string{`"size: 1\n"`, `"size: 2\n"`, `"size: 3\n"`, `"size: 1 # why"`, `"nothing"`}},
		{"type: object, x-kubernetes-map-type: atomic, properties: {size: {type: integer}}", []string{`{"size":1}`, `{"size":2}`, `{"size":3}`}},
	},
	convert: func(text string, from, _ int) string {
		if from == 1 {
			return toJSON(fmt.Sprintf("size: %d\n", fromJSON[map[string]int](text)["size"]))
		}
		var size int
		if _, err := fmt.Sscanf(fromJSON[string](text), "size: %d", &size); err != nil {
			return ""
		}
		return toJSON(map[string]int{"size": size})
	},
	rule: func(from, _ int, _ bool) string {
		return []string{"convert: YAMLToObject", "convert: ObjectToYAML"}[from]
	},
}

type pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

var pairsFlavour = &flavour{
	name: "pairs",
	forms: []form{
		{"type: object, x-kubernetes-map-type: atomic, additionalProperties: {type: string}", []string{`{"a":"x"}`, `{"a":"x","b":"y"}`, `{"b":"z"}`}},
		{"type: array, items: {type: object, properties: {name: {type: string}, value: {type: string}}}", []string{
			`[{"name":"a","value":"x"}]`, `[{"name":"a","value":"x"},{"name":"b","value":"y"}]`, `[{"name":"b","value":"z"}]`,
			`[{"name":"b","value":"y"},{"name":"a","value":"x"}]`}},
	},
	convert: func(text string, from, _ int) string {
		if from == 1 {
			byName := map[string]string{}
			for _, p := range fromJSON[[]pair](text) {
				byName[p.Name] = p.Value
			}
			return toJSON(byName)
		}
		var pairs []pair
		byName := fromJSON[map[string]string](text)
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			pairs = append(pairs, pair{name, byName[name]})
		}
		return toJSON(pairs)
	},
	rule: func(from, _ int, _ bool) string {
		return []string{"convert: MapToList", "convert: ListToMap"}[from] + ", key: name, value: value"
	},
}

// scaled returns a number that versions count in different units, smallest first.
func scaled(name string, units []int, samples ...[]string) *flavour {
	f := &flavour{name: name}
	for _, s := range samples {
		f.forms = append(f.forms, form{integerSchema, s})
	}
	f.convert = func(text string, from, to int) string { return toJSON(fromJSON[int](text) * units[from] / units[to]) }
	f.rule = func(from, to int, rewritten bool) string {
		factor := units[max(from, to)] / units[min(from, to)]
		if rewritten {
			return celRule(fmt.Sprintf("self / 2 / %d", factor/2), fmt.Sprintf("%d * self", factor), from > to)
		}
		return celRule(fmt.Sprintf("self / %d", factor), fmt.Sprintf("self * %d", factor), from > to)
	}
	return f
}

func celRule(forward, backward string, swapped bool) string {
	if swapped {
		forward, backward = backward, forward
	}
	return fmt.Sprintf("forward: %q, backward: %q", forward, backward)
}

// shownAs returns a value as a version shows it, or none if it cannot.
func (a *api) shownAs(v, f int, fact value) value {
	s, flavour := a.shape(v, f), a.fields[f].flavour
	switch {
	case !fact.exists() || fact == present:
		return fact
	case flavour == enumFlavour && s.enum[enumIndex(fact)] == "":
		return value{}
	case fact.form == s.form:
		return fact
	}
	if text := flavour.convert(fact.text, fact.form, s.form); text != "" {
		return value{s.form, text}
	}
	return value{}
}

func enumIndex(v value) int { return slices.Index(enumFlavour.forms[0].samples, v.text) }

// sample returns the nth value that can be written at a version, or the next that its enum has.
func (a *api) sample(v, f, n int) value {
	s := a.shape(v, f)
	samples := a.fields[f].flavour.forms[s.form].samples
	for i := range samples {
		if shown := a.shownAs(v, f, value{s.form, samples[(n+i)%len(samples)]}); shown.exists() {
			return shown
		}
	}
	return value{}
}

// spell returns the JSON of a value that a version shows.
func (a *api) spell(v, f int, shown value) string {
	if a.fields[f].flavour == enumFlavour {
		return `"` + a.shape(v, f).enum[enumIndex(shown)] + `"`
	}
	return shown.text
}

// unspell is the inverse of spell.
func (a *api) unspell(v, f int, content any) (value, error) {
	s := a.shape(v, f)
	if a.fields[f].flavour != enumFlavour {
		return value{s.form, toJSON(content)}, nil
	}
	if name, _ := content.(string); name != "" && slices.Contains(s.enum[:], name) {
		return value{text: enumFlavour.forms[0].samples[slices.Index(s.enum[:], name)]}, nil
	}
	return value{}, fmt.Errorf("%s is %s, which its enum lacks", a.path(v, f), toJSON(content))
}

// toJSON and fromJSON are for content that is known to be sound.
func toJSON(content any) string {
	text, err := json.Marshal(content)
	if err != nil {
		panic(err)
	}
	return string(text)
}

func fromJSON[T any](text string) (content T) {
	if err := json.Unmarshal([]byte(text), &content); err != nil {
		panic(err)
	}
	return content
}
