package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// report holds the figures of one trial. A figure that was not measured is missing, or 0.
type report struct {
	figures map[string]*figure
	// firstWrite is the time from a start to an answered get and write.
	firstWrite time.Duration
	// At the end the server had this many objects.
	objects int
	// addedMiB is the resident memory of all API servers and the webhook, less that of a bare kube-apiserver.
	// extensionMiB is that of the webhook or Strata alone, and peakMiB the most that it ever was.
	addedMiB, extensionMiB, peakMiB float64
}

// metric reads one figure of a report, or 0 if the report has none.
type metric func(*report) float64

func ofOperation(name string, read func(*figure) float64) metric {
	return func(r *report) float64 {
		if f := r.figures[name]; f != nil {
			return read(f)
		}
		return 0
	}
}

func cpuOf(name string) metric { return ofOperation(name, (*figure).cpuEach) }

func latencyOf(name string, percentile int) metric {
	return ofOperation(name, func(f *figure) float64 { return f.percentile(percentile) })
}

// series has a peer's report of each run.
type series []*report

// values returns the metric of each run that has it, sorted.
func (s series) values(of metric) (values []float64) {
	for _, r := range s {
		if value := of(r); value != 0 {
			values = append(values, value)
		}
	}
	slices.Sort(values)
	return values
}

// over divides by the other's metric of the same run, and sorts the results.
func (s series) over(other series, of metric) (ratios []float64) {
	for run := range min(len(s), len(other)) {
		if above, below := of(s[run]), of(other[run]); above != 0 && below != 0 {
			ratios = append(ratios, above/below)
		}
	}
	slices.Sort(ratios)
	return ratios
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

// middle is the cell for the median of sorted values, as judge writes it, and then their range.
func middle(sorted []float64, judge func(value, target float64) string, target float64) string {
	if len(sorted) == 0 {
		return ""
	}
	cell := judge(median(sorted), target)
	if len(sorted) > 1 {
		cell += fmt.Sprintf(", %s to %s", number(sorted[0]), number(sorted[len(sorted)-1]))
	}
	return cell
}

// plain is the cell for the median alone.
func plain(sorted []float64) string {
	if len(sorted) == 0 {
		return ""
	}
	return number(median(sorted))
}

// printTable leaves out each row that has no figure, and prints nothing if none is left.
func printTable(title string, columns []string, rows [][]string) {
	rows = slices.DeleteFunc(rows, func(cells []string) bool { return strings.Join(cells[1:], "") == "" })
	if len(rows) > 0 {
		printHeading(title, columns...)
	}
	for _, cells := range rows {
		printRow(cells...)
	}
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func printHeading(title string, columns ...string) {
	fmt.Printf("\n%s\n\n", title)
	printRow(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func number(value float64) string {
	switch {
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

func verdict(ratio, target float64, met bool) string {
	switch {
	case target == 0:
		return number(ratio)
	case met:
		return fmt.Sprintf("%s (%g: met)", number(ratio), target)
	}
	return fmt.Sprintf("%s (%g: MISSED)", number(ratio), target)
}

func atMost(value, limit float64) string  { return verdict(value, limit, value <= limit) }
func atLeast(value, limit float64) string { return verdict(value, limit, value >= limit) }
