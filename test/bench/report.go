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

func atMost(value, limit float64) string  { return verdict(value, limit, value <= limit) }
func atLeast(value, limit float64) string { return verdict(value, limit, value >= limit) }
