package livecrd

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/strata/strata/internal/ops/status"
	"github.com/strata/strata/internal/support/printable"
)

// Print writes the report for people. Among several CRDs, one that leaves nothing to decide gets a single line.
func (r *StatusReport) Print(w io.Writer) error {
	var out, settled bytes.Buffer
	for _, s := range r.Resources {
		if len(r.Resources) > 1 && len(s.Advice)+len(s.Problems) == 0 {
			_, _ = fmt.Fprintf(&settled, "  %s: %s at %s\n", s.Resource, printable.Count(s.Objects, "object"), s.StorageVersion)
		} else {
			s.print(&out)
		}
	}
	if settled.Len() > 0 {
		out.WriteString("These have one version, and nothing to retire:\n" + settled.String())
	}
	if len(r.Resources) == 0 {
		out.WriteString("The cluster has no CRDs.\n")
	}
	_, err := w.Write(append(bytes.TrimRight(out.Bytes(), "\n"), '\n'))
	return err
}

func (s *Status) print(out *bytes.Buffer) {
	_, _ = fmt.Fprintf(out, "%s: %s; storedVersions is %v; conversion is %s\n\n", s.Resource, printable.Count(s.Objects, "object"), s.StoredVersions, s.Conversion)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "VERSION\tSERVED\tSTORAGE\tMANAGED\tFIELD MANAGERS")
	for _, version := range slices.Concat(s.Versions, s.formerVersions()) {
		_, _ = fmt.Fprintf(table, "%s\t%t\t%t\t%d\t%s\n",
			printable.String(version), slices.Contains(s.ServedVersions, version), version == s.StorageVersion, s.ManagerVersions[version], status.ManagerList(s.Managers[version]))
	}
	_ = table.Flush()
	out.WriteByte('\n')
	for _, problem := range s.Problems {
		out.WriteString("Problem: " + problem + "\n")
	}
	for _, advice := range s.Advice {
		out.WriteString(advice + "\n")
	}
	out.WriteByte('\n')
}
