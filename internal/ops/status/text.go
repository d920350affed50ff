package status

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

const maxManagersShown = 8

// Print writes the report for people.
func (r *Report) Print(w io.Writer) error {
	var out bytes.Buffer
	var idle []string
	for i, c := range r.Resources {
		// A kind with one version and no objects gets only a line. The first kind of an empty store keeps its warning.
		if c.Objects+len(c.Quarantined) == 0 && len(r.store.Catalog.Kinds[i].Versions) == 1 && (i > 0 || !r.empty()) {
			idle = append(idle, c.Resource)
			continue
		}
		servers := liveservers.Having(r.live, c.Resource)
		_, _ = fmt.Fprintf(&out, "%s: %s\n\n", c.Resource, printable.Count(c.Objects, "object"))
		if c.Objects > 0 {
			table(&out, c.versionRows(r.store.Catalog.Kinds[i]))
			if c.EncryptionKeys[encryption.Identity.Name] < c.Objects {
				table(&out, c.keyRows())
			}
		}
		if len(servers) > 0 {
			table(&out, serverRows(servers, c.Resource))
		} else {
			out.WriteString("No live servers.\n\n")
		}
		if rows := c.callerRows(r.store.Catalog.Kinds[i], servers); len(rows) > 1 {
			table(&out, rows)
		}
		section(&out, "Unreadable", c.Unreadable)
		section(&out, "Not convertible", c.Unconvertible)
		if len(c.UnknownFields) > 0 {
			table(&out, c.unknownFieldRows())
		}
		section(&out, "With unknown fields", c.UnknownFields)
		section(&out, "Shown otherwise with these files", c.Changed)
		section(&out, "Quarantined", c.Quarantined)
		out.WriteString(strings.Join(c.Advice, "\n") + "\n\n")
	}
	if len(idle) > 0 {
		out.WriteString("These have one version and no objects:\n  " + strings.Join(idle, "\n  ") + "\n\n")
	}
	for _, resource := range r.LeftOut {
		out.WriteString(describeLeftOut(resource))
	}
	out.WriteString("This report cannot see the webhooks, policies, owner references or Helm releases in a cluster that name a version.\n")
	_, err := out.WriteTo(w)
	return err
}

func (c *Resource) versionRows(k *kind.Kind) [][]string {
	rows := [][]string{{"VERSION", "STORED", "MANAGED", "FIELD MANAGERS"}}
	versions := k.VersionNames()
	for _, version := range slices.Sorted(maps.Keys(c.ManagerVersions)) {
		if k.Version(version) == nil {
			versions = append(versions, version)
		}
	}
	for _, version := range versions {
		rows = append(rows, []string{version, strconv.Itoa(c.StoredVersions[version]), strconv.Itoa(c.ManagerVersions[version]), ManagerList(c.Managers[version])})
	}
	if n := len(c.Unreadable); n > 0 {
		rows = append(rows, []string{"unreadable", strconv.Itoa(n), "-", "-"})
	}
	return rows
}

// ManagerList names the managers with the most objects first.
func ManagerList(objects map[string]int) string {
	names := slices.SortedFunc(maps.Keys(objects), func(a, b string) int {
		return cmp.Or(cmp.Compare(objects[b], objects[a]), cmp.Compare(a, b))
	})
	var shown []string
	for _, name := range names[:min(len(names), maxManagersShown)] {
		shown = append(shown, fmt.Sprintf("%s (%d)", printable.String(name), objects[name]))
	}
	if more := len(names) - len(shown); more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", more))
	}
	return cmp.Or(strings.Join(shown, ", "), "-")
}

func (c *Resource) keyRows() [][]string {
	rows := [][]string{{"ENCRYPTION KEY", "OBJECTS"}}
	for _, name := range slices.Sorted(maps.Keys(c.EncryptionKeys)) {
		rows = append(rows, []string{name, strconv.Itoa(c.EncryptionKeys[name])})
	}
	return rows
}

func (c *Resource) unknownFieldRows() [][]string {
	rows := [][]string{{"UNKNOWN FIELD", "OBJECTS"}}
	for _, field := range slices.Sorted(maps.Keys(c.UnknownFieldCounts)) {
		rows = append(rows, []string{field, strconv.Itoa(c.UnknownFieldCounts[field])})
	}
	return rows
}

func serverRows(servers []liveservers.Server, resource string) [][]string {
	rows := [][]string{{"LIVE SERVER", "WRITES", "KEY", "SERVES", "DECODES"}}
	for _, s := range servers {
		r := s.Resources[resource]
		rows = append(rows, []string{s.ID, r.StorageVersion, r.WriteKey.String(), cmp.Or(strings.Join(r.ServedVersions, ","), "-"), strings.Join(r.DecodableVersions, ",")})
	}
	return rows
}

func table(out *bytes.Buffer, rows [][]string) {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable.String(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	out.WriteByte('\n')
}

func section[T fmt.Stringer](out *bytes.Buffer, title string, items []T) {
	if len(items) > 0 {
		out.WriteString(title + ":\n")
		printable.List(out, items)
		out.WriteByte('\n')
	}
}
