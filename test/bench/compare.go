package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
)

const memoryRow, fillRow = "memory", "fill"

// comparison has the reports of each peer, by its name.
type comparison struct {
	settings
	reports map[string]series
}

// comparePeers takes the peers in turn in each run, so that a drift of the machine
// touches all alike. After a failure or an interrupt it prints what it has.
func comparePeers(ctx context.Context, s settings) error {
	conditions, failures := s.describe()
	c := comparison{settings: s, reports: map[string]series{}}
	for range s.runs {
		for _, peer := range s.peers {
			r, err := measurePeer(ctx, s, peer)
			c.reports[peer.name], failures = append(c.reports[peer.name], r), note(ctx, failures, err)
		}
	}
	fmt.Println(conditions)
	c.print()
	return failures
}

// note logs a failure at once, and adds it to the earlier ones. The end of the context is reported once, by run.
func note(ctx context.Context, earlier, err error) error {
	if err == nil || ctx.Err() != nil {
		return earlier
	}
	log.Print(err)
	return errors.Join(earlier, err)
}

func (s settings) describe() (string, error) {
	busy, err := busyShare()
	return fmt.Sprintf("%d objects of %s. Requests: %d, rounds: %d, clients: %d, lists: %d, watchers: %d, informers: %d. Runs: %d, on %d CPUs that were %.0f%% busy before.",
		s.objects, s.subject.describe(), s.requests, s.rounds, s.clients, s.lists, s.watchers, s.informers, s.runs, runtime.NumCPU(), 100*busy), err
}

type row struct {
	name, title string
	of          metric
}

func operationRows(of func(name string) metric) (rows []row) {
	for _, op := range operations {
		rows = append(rows, row{op.name, op.title, of(op.name)})
	}
	return rows
}

// costRows are CPU time, but for the last two.
var costRows = append(operationRows(cpuOf),
	row{fillRow, "elapsed ms until a watch works", latencyOf(startOperation, 50)},
	row{memoryRow, "resident MiB added to a bare control plane", func(r *report) float64 { return r.addedMiB }},
)

func (c comparison) print() {
	c.printFigures("CPU ms for each operation, summed over all server-side processes", costRows)
	c.printFigures("Median latency in ms", operationRows(func(name string) metric { return latencyOf(name, 50) }))
	c.printFigures("99th percentile of latency in ms", operationRows(func(name string) metric { return latencyOf(name, 99) }))
	c.printAdvantage(crdPeer, func(r row, own peerType) float64 {
		switch {
		case !c.measuresPools():
			return 0
		case own.direct:
			return advantages[r.name].direct
		}
		return advantages[r.name].throughHost
	})
	c.printAdvantage(plainPeer, func(_ row, own peerType) float64 { return targetIf(own.direct, 1) })
	c.printAdvantage(newestPeer, func(r row, own peerType) float64 { return targetIf(own.direct && r.name == fillRow, minFillAdvantage) })
	c.printAdvantage(newestPlainPeer, func(row, peerType) float64 { return 0 })
	c.printBaseline()
	c.printWebhooks()
}

func targetIf(applies bool, target float64) float64 {
	if applies {
		return target
	}
	return 0
}

func printColumns(title string, rows []row, peers []peerType, cell func(row, peerType) string) {
	columns := []string{"Operation"}
	for _, peer := range peers {
		columns = append(columns, peer.title)
	}
	var lines [][]string
	for _, r := range rows {
		cells := []string{r.title}
		for _, peer := range peers {
			cells = append(cells, cell(r, peer))
		}
		lines = append(lines, cells)
	}
	printTable(title, columns, lines)
}

func (c comparison) printFigures(title string, rows []row) {
	printColumns(title, rows, c.peers, func(r row, peer peerType) string { return plain(c.reports[peer.name].values(r.of)) })
}

// strataPeers are the chosen peers that are this binary's server.
func (c comparison) strataPeers() []peerType {
	return slices.DeleteFunc(slices.Clone(c.peers), func(p peerType) bool { return p.server != strataServer || p.baseline })
}

// printAdvantage prints another peer's cost, and that cost ÷ Strata's.
func (c comparison) printAdvantage(other peerType, target func(row, peerType) float64) {
	theirs, own := c.reports[other.name], c.strataPeers()
	if len(own) == 0 {
		return
	}
	first := peerType{name: other.name, title: "Its cost"}
	printColumns(other.title+": its cost ÷ Strata's (at least)", costRows, append([]peerType{first}, own...), func(r row, peer peerType) string {
		if peer.name == other.name {
			return plain(theirs.values(r.of))
		}
		return middle(theirs.over(c.reports[peer.name], r.of), atLeast, target(r, peer))
	})
}

func (c comparison) printBaseline() {
	printColumns("The baseline's cost ÷ Strata's (missed if Strata costs more in every run)", costRows, c.strataPeers(), func(r row, peer peerType) string {
		ratios := c.reports[baselinePrefix+peer.name].over(c.reports[peer.name], r.of)
		return middle(ratios, func(value, target float64) string { return verdict(value, target, slices.Max(ratios) >= target) }, 1)
	})
}

func (c comparison) printWebhooks() {
	theirs, own := c.reports[runtimePeer.name], c.reports[strataWebhookPeer.name]
	if own == nil {
		return
	}
	ownCPU := func(name string, objects float64) metric {
		return ofOperation(name, func(f *figure) float64 { return 1000 * f.each(f.cpu[extensionRole]) / objects })
	}
	rows := []row{
		{"review", "the webhook's own CPU µs for each object, 1 in a review", ownCPU("review", 1)},
		{"reviews", "the same, 100 in a review", ownCPU("reviews", 100)},
	}
	for _, r := range operationRows(cpuOf) {
		if r.name == startOperation {
			r.title = "the list that fills kube-apiserver's cache"
		}
		if r.name != "review" && r.name != "reviews" {
			r.title += ", CPU ms of all servers"
			rows = append(rows, r)
		}
	}
	var lines [][]string
	for _, r := range rows {
		lines = append(lines, []string{r.title, plain(theirs.values(r.of)), plain(own.values(r.of)), middle(own.over(theirs, r.of), atMost, webhookCosts[r.name])})
	}
	peak := func(r *report) float64 { return r.peakMiB }
	lines = append(lines, []string{"the webhook's peak resident MiB, Strata's with its neighbors", plain(theirs.values(peak)), middle(own.values(peak), atMost, maxWebhookMiB), ""})
	printTable("A CRD with each conversion webhook (at most)", []string{"Figure", "controller-runtime", "strata webhook", "Ratio"}, lines)
}
