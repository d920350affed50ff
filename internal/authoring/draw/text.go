package draw

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"strings"
	"time"
	"unicode"
)

// Word returns a string that is a DNS label, a label value and a variable name at once.
func Word(r *rand.Rand) string {
	letters := make([]byte, 3+r.IntN(6))
	for i := range letters {
		letters[i] = byte('a' + r.IntN(26))
	}
	return string(letters)
}

// CommonForm returns a string of a form that APIs often ask for, or that converters often spoil.
func CommonForm(r *rand.Rand) string {
	w, n := Word(r), 1+r.IntN(59)
	return Pick(r,
		w+".example.com",
		"https://"+w+".example.com/"+Word(r),
		w+"@example.com",
		"/"+w+"/"+Word(r),
		fmt.Sprintf("192.0.2.%d", n),
		fmt.Sprintf("10.%d.0.0/16", n),
		duration(r),
		quantity(r),
		fmt.Sprintf("%d%%", n),
		fmt.Sprint(n),
		schedule(r),
		strings.ToUpper(w[:1])+w[1:],
		w+`, "a=b": é 世`,
		"",
	)
}

// matching returns a string that follows a regular expression.
func matching(r *rand.Rand, pattern string) string {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return Word(r)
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
		text.WriteString(Word(r)[:1])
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
		text.WriteRune(Pick(r, printable...))
	case syntax.OpAlternate:
		expand(r, Pick(r, re.Sub...), text)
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

// Timestamp returns a time of recent years, in whole seconds.
func Timestamp(r *rand.Rand) string {
	return time.Unix(1_700_000_000+r.Int64N(100_000_000), 0).UTC().Format(time.RFC3339)
}

// duration is spelled as people do, which is seldom as Go would print it.
func duration(r *rand.Rand) string {
	n := 1 + r.IntN(120)
	return Pick(r, fmt.Sprint(n, "s"), fmt.Sprint(n, "m"), fmt.Sprint(n, "h"), fmt.Sprint(n*50, "ms"), (time.Duration(n*n) * time.Second).String())
}

func quantity(r *rand.Rand) string {
	return fmt.Sprint(r.IntN(2000), Pick(r, "", "m", "Mi", "Gi", "G", ".5"))
}

func schedule(r *rand.Rand) string {
	return Pick(r, fmt.Sprintf("%d * * * *", r.IntN(60)), fmt.Sprintf("*/5 %d 1 * 1-5", r.IntN(24)), fmt.Sprintf("0 0 * %d *", 1+r.IntN(12)), "@hourly")
}

// A schema gives these strings no format, so only a field's name tells what they hold.
var (
	durationName = regexp.MustCompile(`(?i)(timeout|duration|interval|period|delay|ttl|renewBefore|retention)$`)
	scheduleName = regexp.MustCompile(`(?i)(schedule|cron)$`)
	urlName      = regexp.MustCompile(`(?i)(url|uri)$`)
)

// suggestedBy returns a string of the form that a field's name suggests, or "".
func suggestedBy(r *rand.Rand, name string) string {
	switch {
	case durationName.MatchString(name):
		return duration(r)
	case scheduleName.MatchString(name):
		return schedule(r)
	case urlName.MatchString(name):
		return formatted(r, "uri")
	}
	return ""
}

// formatted returns a string of one of the formats that Kubernetes checks, or "".
func formatted(r *rand.Rand, format string) string {
	w, n := Word(r), 1+r.IntN(254)
	switch format = strings.ReplaceAll(format, "-", ""); format {
	case "datetime":
		return Timestamp(r)
	case "date":
		return Timestamp(r)[:len(time.DateOnly)]
	case "duration":
		return duration(r)
	case "byte":
		return base64.StdEncoding.EncodeToString([]byte(w))
	case "uri":
		return "https://" + w + ".example.com/" + Word(r)
	case "email":
		return w + "@example.com"
	case "hostname", "k8slongname":
		return w + ".example.com"
	case "k8sshortname":
		return w
	case "ipv4":
		return fmt.Sprint("192.0.2.", n)
	case "ipv6":
		return fmt.Sprintf("2001:db8::%x", n)
	case "cidr":
		return fmt.Sprintf("10.%d.0.0/16", n)
	case "mac":
		return fmt.Sprintf("02:00:00:00:00:%02x", n)
	case "uuid", "uuid3", "uuid4", "uuid5":
		return fmt.Sprintf("%08x-0000-%c000-8000-%012x", r.Uint32(), (format + "4")[len("uuid")], n)
	case "bsonobjectid":
		return fmt.Sprintf("%024x", r.Uint64())
	case "hexcolor":
		return fmt.Sprintf("#%06x", r.IntN(1<<24))
	case "rgbcolor":
		return fmt.Sprintf("rgb(%d,0,0)", n)
	case "ssn":
		return fmt.Sprintf("900-00-%04d", n)
	case "isbn", "isbn10":
		return "1111111111"
	case "isbn13":
		return "9780000000002"
	case "creditcard":
		return "4111111111111111"
	}
	return ""
}
