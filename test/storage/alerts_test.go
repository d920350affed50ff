//go:build alerts

package storage

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/test/cluster"
)

// TestAlerts gives promtool what real servers report, as if for a day and an hour.
func TestAlerts(t *testing.T) {
	promtool, err := cluster.Tool("promtool")
	check(t, err)
	rules, err := filepath.Abs(alertRules)
	check(t, err)
	_, err = cluster.Run(t.Context(), "", promtool, "check", "rules", "--lint-fatal", rules)
	check(t, err)
	text, err := os.ReadFile(rules)
	check(t, err)
	var troubles []string
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(text), -1) {
		if match[1] != "StrataDown" && match[1] != "StrataCertificateExpiring" {
			troubles = append(troubles, match[1])
		}
	}

	healthy := scrapeHealthy(t)
	first, second := scrapeTroubled(t)
	now := time.Now()
	for title, test := range map[string]struct {
		series []series
		firing []string
	}{
		"healthy":  {series: seriesOf(t, healthy, "a", now)},
		"gone":     {firing: []string{"StrataDown"}},
		"expiring": {seriesOf(t, healthy, "a", now.AddDate(0, 0, 350)), []string{"StrataCertificateExpiring"}},
		"troubled": {slices.Concat(seriesOf(t, first, "a", now), seriesOf(t, second, "b", now)), troubles},
	} {
		samples := []map[string]any{}
		for _, name := range test.firing {
			samples = append(samples, map[string]any{"labels": fmt.Sprintf("{alertname=%q}", name), "value": 1})
		}
		file, err := json.Marshal(map[string]any{"rule_files": []string{rules}, "tests": []map[string]any{{
			"interval": "1m", "input_series": test.series,
			"promql_expr_test": []map[string]any{{"expr": `max by (alertname) (ALERTS{alertstate="firing"})`, "eval_time": "25h", "exp_samples": samples}},
		}}})
		check(t, err)
		if out, err := cluster.Run(t.Context(), "", promtool, "test", "rules", tempFile(t, string(file))); err != nil {
			t.Errorf("%s: %v\n%s", title, err, out)
		}
	}
}

type series struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

// seriesOf repeats a scrape each minute from start, which is promtool's time zero. Counters go on rising.
func seriesOf(t *testing.T, scrape, instance string, start time.Time) (all []series) {
	for _, match := range regexp.MustCompile(`(?m)^(strata_\w+)(?:\{(.*)\})? (\S+)$`).FindAllStringSubmatch(scrape, -1) {
		value, err := strconv.ParseFloat(match[3], 64)
		check(t, err)
		step := 0.0
		if strings.HasSuffix(match[1], "_timestamp_seconds") {
			value -= float64(start.Unix())
		} else if strings.HasSuffix(match[1], "_total") {
			step = value
		}
		all = append(all, series{fmt.Sprintf("%s{instance=%q,%s}", match[1], instance, match[2]), fmt.Sprintf("%f+%fx1500", value, step)})
	}
	return all
}
