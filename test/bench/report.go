package main

import (
	"fmt"
	"strings"
)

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
