package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Result is the outcome of one check at one version.
type Result string

// A check that could not find out is skipped, never passed.
const (
	Pass Result = "pass"
	Fail Result = "fail"
	Skip Result = "skip"
)

// Check is one cell of the report. Its JSON form is public.
type Check struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Result  Result `json:"result"`
	Detail  string `json:"detail"`
	// Kind is KIND.GROUP, and Sample the name that the object has in its file.
	Kind   string `json:"kind"`
	Sample string `json:"sample"`

	subject *subject
}

// Report holds the checks of every sample, in the order of the samples.
type Report struct {
	Checks []Check `json:"checks"`
}

// Count returns how many checks had the given result.
func (r Report) Count(result Result) (count int) {
	for _, check := range r.Checks {
		if check.Result == result {
			count++
		}
	}
	return count
}

// String lays out a table of checks by versions for each sample, with the details beneath it.
func (r Report) String() string {
	var text strings.Builder
	start := 0
	for i, check := range r.Checks {
		if end := i + 1; end == len(r.Checks) || r.Checks[end].subject != check.subject {
			writeTable(&text, r.Checks[start:end])
			writeDetails(&text, r.Checks[start:end])
			start = end
		}
	}
	fmt.Fprintf(&text, "%d passed, %d failed, %d skipped\n", r.Count(Pass), r.Count(Fail), r.Count(Skip))
	return text.String()
}

func writeTable(text *strings.Builder, checks []Check) {
	s := checks[0].subject
	fmt.Fprintf(text, "%s, as seen at %s\n\n", s, s.home.name)
	// Writes to a strings.Builder cannot fail.
	table := tabwriter.NewWriter(text, 0, 0, 3, ' ', 0)
	row := func(name string, cell func(v *version) string) {
		for _, v := range s.versions {
			name += "\t" + cell(v)
		}
		_, _ = fmt.Fprintln(table, name)
	}
	row("CHECK", func(v *version) string { return escapeControls(v.name) })
	for _, step := range steps {
		row(step.name, func(v *version) string {
			if i := slices.IndexFunc(checks, func(c Check) bool { return c.Name == step.name && c.Version == v.name }); i >= 0 {
				return checks[i].Result.label()
			}
			return "-"
		})
	}
	_ = table.Flush()
	text.WriteString("\n")
}

// label makes a failure stand out.
func (r Result) label() string {
	if r == Fail {
		return "FAIL"
	}
	return string(r)
}

// writeDetails prints failures first, and each detail once, under all the checks that share it.
func writeDetails(text *strings.Builder, checks []Check) {
	start := text.Len()
	for _, result := range []Result{Fail, Skip, Pass} {
		var details []string
		sharing := map[string][]Check{}
		for _, c := range checks {
			if c.Result == result && c.Detail != "" {
				details, sharing[c.Detail] = appendNew(details, c.Detail), append(sharing[c.Detail], c)
			}
		}
		for _, detail := range details {
			fmt.Fprintf(text, "%s %s\n    %s\n", result.label(), escapeControls(cells(sharing[detail])), escapeControls(detail))
		}
	}
	if text.Len() > start {
		text.WriteString("\n")
	}
}

// cells names checks as in "get, list at v1, v2; watch at v2".
func cells(checks []Check) string {
	var names, versionLists, phrases []string
	versionsOf, namesAt := map[string][]string{}, map[string][]string{}
	for _, c := range checks {
		names, versionsOf[c.Name] = appendNew(names, c.Name), append(versionsOf[c.Name], c.Version)
	}
	for _, name := range names {
		list := strings.Join(versionsOf[name], ", ")
		versionLists, namesAt[list] = appendNew(versionLists, list), append(namesAt[list], name)
	}
	for _, list := range versionLists {
		phrases = append(phrases, strings.Join(namesAt[list], ", ")+" at "+list)
	}
	return strings.Join(phrases, "; ")
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// escapeControls keeps text from a file or a server from controlling the terminal.
func escapeControls(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}
