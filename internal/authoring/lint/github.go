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

// checkoutPath spells a file from the working directory if it lies there, as CI systems know files by such names.
func checkoutPath(file string) string {
	if dir, err := os.Getwd(); err == nil && filepath.IsAbs(file) {
		if relative, err := filepath.Rel(dir, file); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
	}
	return filepath.ToSlash(filepath.Clean(file))
}
