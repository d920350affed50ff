package lint

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/strata/strata/internal/support/printable"
)

var (
	annotationLevels = map[Severity]string{Error: "error", Warning: "warning", Advice: "notice"}
	// A line break needs no escape, as printable has quoted it.
	annotationText     = strings.NewReplacer("%", "%25")
	annotationProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// GitHub returns a workflow command for each finding. GitHub shows only the
// first few of a step, so the first finding of every cause precedes all others.
func (r *Report) GitHub() string {
	var firsts, others strings.Builder
	for _, group := range r.groups() {
		firsts.WriteString(group[0].annotation())
		for _, f := range group[1:] {
			others.WriteString(f.annotation())
		}
	}
	return firsts.String() + others.String()
}

func (f Finding) annotation() string {
	var place string
	if f.File != "" {
		place = "file=" + annotationProperty.Replace(printable.String(checkoutPath(f.File))) + ","
		if f.Line > 0 {
			place += fmt.Sprintf("line=%d,", f.Line)
		}
	}
	return fmt.Sprintf("::%s %stitle=%s::%s\n", annotationLevels[f.Severity], place, f.Check, annotationText.Replace(f.text()))
}

// checkoutPath returns the path by which CI systems know a file: from the root of the git repository around the
// working directory, or from the working directory if there is no repository. A file outside that keeps its path.
func checkoutPath(file string) string {
	if absolute, err := filepath.Abs(file); err == nil {
		if relative, err := filepath.Rel(checkoutRoot(), absolute); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
	}
	return filepath.ToSlash(filepath.Clean(file))
}

func checkoutRoot() string {
	// If this fails, no path is relative to the result.
	start, _ := os.Getwd()
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return start
}
