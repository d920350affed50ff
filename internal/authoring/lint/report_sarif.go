package lint

import (
	"net/url"
	"path"
	"slices"
)

// SARIF is a log in the Static Analysis Results Interchange Format 2.1.0.
type SARIF struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifRule struct {
	ID Check `json:"id"`
}

type sarifResult struct {
	RuleID  Check  `json:"ruleId"`
	Level   string `json:"level"`
	Message struct {
		Text string `json:"text"`
	} `json:"message"`
	Locations []sarifLocation `json:"locations,omitempty"`
}

type sarifLocation struct {
	PhysicalLocation struct {
		ArtifactLocation struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region,omitzero"`
	} `json:"physicalLocation"`
}

var sarifLevels = map[Severity]string{Error: "error", Warning: "warning", Advice: "note"}

// SARIF has a result for each finding and each piece of advice.
func (r *Report) SARIF() SARIF {
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "strata", []sarifRule{}
	for _, f := range slices.Concat(r.Findings, r.Advice) {
		if rule := (sarifRule{f.Check}); !slices.Contains(driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
		result := sarifResult{RuleID: f.Check, Level: sarifLevels[f.Severity]}
		result.Message.Text = f.text()
		if f.File != "" {
			uri := url.URL{Path: checkoutPath(f.File)}
			if path.IsAbs(uri.Path) {
				uri.Scheme = "file"
			}
			result.Locations = make([]sarifLocation, 1)
			place := &result.Locations[0].PhysicalLocation
			place.ArtifactLocation.URI, place.Region.StartLine = uri.String(), f.Line
		}
		run.Results = append(run.Results, result)
	}
	return SARIF{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}}
}
