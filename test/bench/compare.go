package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
)

var peerTitles = map[string]string{
	crd: "CRD", plainCRD: "One-version CRD",
	fromFiles + direct: "CRD kind, direct", fromFiles + viaHost: "CRD kind, through the host",
	direct: "Go kind, direct", viaHost: "Go kind, through the host",
	baseline + direct: "Baseline, direct", baseline + viaHost: "Baseline, through the host",
}

// memoryTargets are the least wanted of the memory that the CRD takes over Strata's.
var memoryTargets = targets(5, 5, 6, 6)

// comparison has each peer's report of each run.
type comparison struct {
	settings
	reports map[string][]*report
}

// comparePeers takes the peers in turn in each run, so that a drift of the machine touches all alike.
func comparePeers(ctx context.Context, s settings) error {
	c := comparison{settings: s, reports: map[string][]*report{}}
	for range s.runs {
		for _, name := range s.peers {
			r, err := measurePeer(ctx, s, name)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			c.reports[name] = append(c.reports[name], r)
		}
	}
	c.print()
	return nil
}

// row is a figure of a report, or 0 if the report has none.
type row struct {
	title   string
	of      func(*report) float64
	targets map[string]float64
}

func (c comparison) rows(of func(*figure) float64) (rows []row) {
	for i, op := range c.subject() {
		if i == 0 || slices.Contains(c.operations, op.name) {
			rows = append(rows, row{title: op.title, targets: op.targets, of: func(r *report) float64 {
				if f := r.figures[op.name]; f != nil {
					return of(f)
				}
				return 0
			}})
		}
	}
	return rows
}

func (c comparison) print() {
	var busiest float64
	for _, reports := range c.reports {
		for _, r := range reports {
			busiest = max(busiest, r.busy)
		}
	}
	size := len(make(pools, 1).manifest(0))
	if c.sample != nil {
		size = len(c.sample.manifest(0, "sent"))
	}
	fmt.Printf("%d objects of %d bytes as sent, %d clients, %d watchers, %d informers, %d CPUs; the median of %d runs. Before a server started, the machine was at most %.0f%% busy.\n",
		c.objects, size, c.clients, c.watchers, c.informers, runtime.NumCPU(), c.runs, 100*busiest)

	memory := row{title: "memory", of: func(r *report) float64 { return r.hostGrowth + r.extension }}
	if c.sample == nil {
		memory.targets = memoryTargets
	}
	costs := append(c.rows((*figure).cpuEach), memory)
	c.printFigures("CPU ms per operation, summed over all server-side processes, and resident MiB added to a bare control plane", costs)
	c.printFigures("Median latency in ms", c.rows(func(f *figure) float64 { return f.percentile(50) }))
	c.printFigures("99th percentile of latency in ms", c.rows(func(f *figure) float64 { return f.percentile(99) }))
	c.printRatios("The CRD's cost ÷ Strata's (target)", costs, func(string) string { return crd }, func(r row, name string) float64 { return r.targets[name] })
	c.printRatios("The one-version CRD's cost ÷ Strata's (target)", costs, func(string) string { return plainCRD }, func(_ row, name string) float64 {
		return map[bool]float64{true: 1}[isDirect(name)]
	})
	c.printRatios("The baseline's cost ÷ Strata's (target)", costs, func(name string) string { return baseline + name }, func(row, string) float64 { return 1 })
}

// printTable prints nothing if there are no peers.
func (c comparison) printTable(title string, rows []row, peers []string, cell func(r row, name string) string) {
	if len(peers) == 0 {
		return
	}
	columns := []string{"Operation"}
	for _, name := range peers {
		columns = append(columns, peerTitles[name])
	}
	printHeading(title, columns...)
	for _, r := range rows {
		cells := []string{r.title}
		for _, name := range peers {
			cells = append(cells, cell(r, name))
		}
		printRow(cells...)
	}
}

func (c comparison) printFigures(title string, rows []row) {
	c.printTable(title, rows, c.peers, func(r row, name string) string {
		if r.of(c.reports[name][0]) == 0 {
			return ""
		}
		return number(median(c.eachRun(func(run int) float64 { return r.of(c.reports[name][run]) })))
	})
}

func (c comparison) printRatios(title string, rows []row, against func(name string) string, target func(row, string) float64) {
	peers := slices.DeleteFunc(slices.Clone(c.peers), func(name string) bool {
		return isCRD(name) || strings.HasPrefix(name, baseline) || c.reports[against(name)] == nil
	})
	c.printTable(title, rows, peers, func(r row, name string) string {
		own, other := c.reports[name], c.reports[against(name)]
		if r.of(own[0]) == 0 || r.of(other[0]) == 0 {
			return ""
		}
		ratios := c.eachRun(func(run int) float64 { return r.of(other[run]) / r.of(own[run]) })
		cell := atLeast(median(ratios), target(r, name))
		if c.runs > 1 {
			cell += fmt.Sprintf(", %s to %s", number(ratios[0]), number(ratios[c.runs-1]))
		}
		return cell
	})
}

// eachRun returns a value of each run, sorted.
func (c comparison) eachRun(value func(run int) float64) []float64 {
	values := make([]float64, c.runs)
	for run := range values {
		values[run] = value(run)
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }
