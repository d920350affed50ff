package adopt

import (
	"fmt"

	"github.com/strata/strata/internal/etcd/adoption"
)

func (m *move) problem(format string, args ...any) {
	m.report.Problems = append(m.report.Problems, fmt.Sprintf(format, args...))
}

func (m *move) note(format string, args ...any) {
	m.report.Notes = append(m.report.Notes, fmt.Sprintf(format, args...))
}

func (m *move) command() string { return m.Catalog.Name + " adopt " + m.Group }

func (m *move) adviseOnProblems() string {
	return "Nothing was changed. Mend what is listed above, and run this again."
}

func (m *move) adviseAfterFailure() string {
	if m.lock == nil {
		return m.adviseOnProblems()
	}
	switch m.lock.Record.Phase {
	case adoption.None:
		return "The group is served as before. Mend what is listed above, and run this again."
	case adoption.Adopted:
		return m.Catalog.Name + " serves the group, and takes writes. Mend what is listed above, and run this again."
	}
	return fmt.Sprintf("Writes may be paused. Run '%s' to finish, or '%[1]s --undo' to go back.", m.command())
}

func (m *move) adviseOnFindings() string {
	if len(m.report.Problems) == 0 {
		return "Nothing was changed. Add rules to the Conversion until the answers agree, or run this again with --accept-differences."
	}
	return m.adviseOnProblems()
}

func (m *move) adviseAfterUndo() string {
	return fmt.Sprintf("The cluster serves %s from its CRDs. You can uninstall %s, or run '%s' again.", m.Group, m.Catalog.Name, m.command())
}
