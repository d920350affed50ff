package arbitrary

import (
	"fmt"
	"math/rand/v2"
	"regexp/syntax"
	"strings"
	"time"
	"unicode"
)

// word returns a string that is a DNS label, a label value and a variable name at once.
func word(r *rand.Rand) string {
	letters := make([]byte, 3+r.IntN(6))
	for i := range letters {
		letters[i] = byte('a' + r.IntN(26))
	}
	return string(letters)
}

// shaped returns a string of a form that APIs often ask for, or that converters often spoil.
func shaped(r *rand.Rand) string {
	w, n := word(r), 1+r.IntN(59)
	return pick(r,
		w+".example.com",
		"https://"+w+".example.com/"+word(r),
		w+"@example.com",
		"/"+w+"/"+word(r),
		fmt.Sprintf("192.0.2.%d", n),
		fmt.Sprintf("10.%d.0.0/16", n),
		fmt.Sprintf("%dm", n),
		fmt.Sprintf("%d%%", n),
		fmt.Sprint(n),
		fmt.Sprintf("%d * * * *", n),
		strings.ToUpper(w[:1])+w[1:],
		w+`, "a=b": é 世`,
		"",
	)
}

// matching returns a string that follows a regular expression.
func matching(r *rand.Rand, pattern string) string {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return word(r)
	}
	var text strings.Builder
	expand(r, parsed.Simplify(), &text)
	return text.String()
}

func expand(r *rand.Rand, re *syntax.Regexp, text *strings.Builder) {
	repeats := 1
	switch re.Op {
	case syntax.OpLiteral:
		text.WriteString(string(re.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		text.WriteString(word(r)[:1])
	case syntax.OpCharClass:
		var printable []rune
		for i := 0; i < len(re.Rune); i += 2 {
			for c := max(re.Rune[i], ' '); c <= re.Rune[i+1] && c < unicode.MaxASCII; c++ {
				printable = append(printable, c)
			}
		}
		if len(printable) == 0 {
			printable = append(re.Rune[:len(re.Rune):len(re.Rune)], '?')
		}
		text.WriteRune(pick(r, printable...))
	case syntax.OpAlternate:
		expand(r, pick(r, re.Sub...), text)
		return
	case syntax.OpQuest:
		repeats = min(1, r.IntN(4))
	case syntax.OpStar:
		repeats = r.IntN(5)
	case syntax.OpPlus:
		repeats = 1 + r.IntN(4)
	}
	for range repeats {
		for _, sub := range re.Sub {
			expand(r, sub, text)
		}
	}
}

func (d drawer) timestamp() string {
	return time.Unix(1_700_000_000+d.Int64N(100_000_000), 0).UTC().Format(time.RFC3339)
}

// wellKnown draws the Kubernetes types whose rules are not in their schemas.
func (d drawer) wellKnown(model string) (any, bool) {
	const meta = "apis.meta.v1."
	switch strings.TrimPrefix(model, "io.k8s.apimachinery.pkg.") {
	case "api.resource.Quantity":
		return fmt.Sprint(d.IntN(900), pick(d.Rand, "", "m", "Mi", "G")), true
	case "util.intstr.IntOrString":
		return pick[any](d.Rand, d.Int64N(100), fmt.Sprint(d.IntN(100), "%"), word(d.Rand)), true
	case "runtime.RawExtension":
		return map[string]any{word(d.Rand): word(d.Rand)}, true
	case meta + "Duration":
		return pick(d.Rand, time.Duration(d.IntN(100_000))*time.Millisecond, time.Duration(d.IntN(100))*time.Second, time.Duration(d.IntN(100))*time.Hour).String(), true
	case meta + "MicroTime":
		return strings.Replace(d.timestamp(), "Z", ".123456Z", 1), true
	case meta + "ObjectMeta":
		return d.metadata(), true
	case meta + "LabelSelector":
		requirement := map[string]any{"key": word(d.Rand), "operator": "In", "values": []any{word(d.Rand)}}
		return map[string]any{"matchLabels": d.labels(), "matchExpressions": []any{requirement}[:d.IntN(2)]}, true
	case meta + "Condition":
		return map[string]any{
			"type": word(d.Rand), "status": pick(d.Rand, "True", "False", "Unknown"), "reason": word(d.Rand), "message": shaped(d.Rand),
			"lastTransitionTime": d.timestamp(), "observedGeneration": d.Int64N(3),
		}, true
	}
	return nil, false
}

func (d drawer) metadata() map[string]any {
	return map[string]any{"labels": d.labels(), "annotations": d.labels()}
}

func (d drawer) labels() map[string]any {
	labels := map[string]any{}
	for range d.IntN(3) {
		labels[word(d.Rand)] = word(d.Rand)
	}
	return labels
}
