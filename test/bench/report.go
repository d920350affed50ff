package main

import (
	"fmt"
	"runtime"
	"strings"
)

var peerTitles = map[string]string{crd: "CRD", direct: "Strata, direct", viaHost: "Strata, through the host"}

// The report is Markdown.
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

func printComparison(s settings, reports map[string]*report) {
	fmt.Printf("%d objects of %d bytes as sent, %d clients, %d watchers, %d informers, %d CPUs.\n",
		s.objects, len(make(pools, 1).manifest(0)), s.clients, s.watchers, s.informers, runtime.NumCPU())
	var titles, compared, ratioTitles []string
	for _, name := range s.peers {
		fmt.Printf("Before %q the machine was %.0f%% busy.\n", name, 100*reports[name].busy)
		titles = append(titles, peerTitles[name])
		if name != crd && reports[crd] != nil {
			compared, ratioTitles = append(compared, name), append(ratioTitles, "CRD ÷ "+name+" (target)")
		}
	}
	// table prints a row for each operation that ran.
	table := func(cell func(*figure) string, ratios []string) {
		for _, op := range operations {
			cells, ran := []string{op.title}, false
			for _, name := range s.peers {
				cells = append(cells, "")
				if f := reports[name].figures[op.name]; f != nil {
					cells[len(cells)-1], ran = cell(f), true
				}
			}
			for _, name := range ratios {
				cells = append(cells, "")
				if base := reports[crd].figures[op.name]; base != nil {
					ratio := base.cpuEach() / reports[name].figures[op.name].cpuEach()
					cells[len(cells)-1] = verdict(ratio, op.targets[name], ratio >= op.targets[name])
				}
			}
			if ran {
				printRow(cells...)
			}
		}
	}
	columns := append([]string{"Operation"}, titles...)
	printHeading("CPU ms per operation, summed over all server-side processes", append(columns, ratioTitles...)...)
	table(func(f *figure) string { return number(f.cpuEach()) }, compared)
	printHeading("Latency in ms, p50 / p99", columns...)
	table(func(f *figure) string { return number(f.percentile(50)) + " / " + number(f.percentile(99)) }, nil)

	printHeading("Resident MiB after the run", "Server", "Added to kube-apiserver", "Webhook or Strata", "Strata ÷ what the CRD adds (target)")
	for _, name := range s.peers {
		r, share := reports[name], ""
		if base := reports[crd]; base != nil && name != crd {
			share = verdict(r.extension/base.hostGrowth, 0.5, r.extension <= base.hostGrowth/2)
		}
		printRow(peerTitles[name], fmt.Sprintf("%.0f", r.hostGrowth), fmt.Sprintf("%.0f", r.extension), share)
	}
}

func printSizes(objects int, small, large *report) {
	fmt.Printf("Before the two runs the machine was %.0f%% and %.0f%% busy.\n", 100*small.busy, 100*large.busy)
	printHeading("Strata, direct, by number of objects", "Figure", fmt.Sprint(objects/10), fmt.Sprint(objects), "Ratio (at most)")
	row := func(title string, before, after, limit float64) {
		printRow(title, number(before), number(after), verdict(after/before, limit, after/before <= limit))
	}
	const linear, aboutTheSame = 12, 1.25
	for _, op := range operations {
		before, after := small.figures[op.name], large.figures[op.name]
		switch {
		case before == nil:
		case op.name == "create" || op.name == "get" || op.name == "scale":
			row(op.title+", CPU ms", before.cpuEach(), after.cpuEach(), aboutTheSame)
		default:
			row(op.title+", CPU ms", before.cpuEach(), after.cpuEach(), linear)
			row(op.title+", p50 ms", before.percentile(50), after.percentile(50), linear)
		}
	}
	row("resident MiB", small.extension, large.extension, linear)
}
