package lint

import (
	"fmt"
	"math"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// highCost is the share of a cost limit from which doubling one bound, such as maxItems, would exceed the limit.
const highCost = 0.5

// advise reports what breaks nothing today. It leaves out the advice that the released CRD, which may be nil, would get too.
func (r *resource) advise(report *Report, released *resource) {
	type place struct {
		check         Check
		version, path string
	}
	advice := r.advice(true)
	known := map[place]bool{}
	if released != nil && len(advice) > 0 {
		for _, f := range released.advice(slices.ContainsFunc(advice, func(f Finding) bool { return f.Check == celCostHigh })) {
			known[place{f.Check, f.Version, f.Path}] = true
		}
	}
	for _, f := range advice {
		if !known[place{f.Check, f.Version, f.Path}] {
			report.put(f)
		}
	}
}

// advice returns the advice on every served version. withCosts is slow, as it compiles every validation rule.
func (r *resource) advice(withCosts bool) []Finding {
	var report Report
	for _, v := range r.versions {
		if !v.Served {
			continue
		}
		total := 0.0
		visit := func(f *field) bool {
			if f.Type == "array" && f.XListType == nil {
				report.add(listTypeMissing, r.CRD.Name, v.Name, f.String(),
					"the list has no x-kubernetes-list-type, so an apply replaces other managers' items, and a later change of that breaks clients: say map, set or atomic")
			}
			if !withCosts {
				return true
			}
			for i, cost := range f.ruleCosts() {
				if total += cost; cost >= highCost*validation.StaticEstimatedCostLimit {
					report.add(celCostHigh, r.CRD.Name, v.Name, f.String(), describeCost(
						"the validation rule "+oneLine(f.XValidations[i].Rule)+" takes", cost/validation.StaticEstimatedCostLimit))
				}
			}
			return true
		}
		visit(v.root)
		v.root.walk(visit)
		if total >= highCost*validation.StaticEstimatedCRDCostLimit {
			report.add(celCostHigh, r.CRD.Name, v.Name, "", describeCost("the version's validation rules together take", total/validation.StaticEstimatedCRDCostLimit))
		}
	}
	return report.Advice
}

func describeCost(subject string, share float64) string {
	return fmt.Sprintf("%s %.0f%% of the estimated cost that Kubernetes allows, so a cluster may refuse the CRD once a bound grows or its estimate changes: "+
		"lower maxItems, maxProperties or maxLength", subject, math.Floor(100*share))
}

// ruleCosts estimates each of a field's validation rules as kube-apiserver does when it takes a CRD.
func (f *field) ruleCosts() (costs []float64) {
	if len(f.XValidations) == 0 {
		return nil
	}
	// The CRD is valid, so its rules compile.
	compiled, _ := cel.Compile(f.Structural, model.SchemaDeclType(f.Structural, f.parent == nil || f.XEmbeddedResource), celconfig.PerCallLimit,
		environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()), cel.StoredExpressionsEnvLoader())
	times, bounded := f.mostOccurrences()
	for _, rule := range compiled {
		if !bounded {
			times = float64(rule.MaxCardinality)
		}
		costs = append(costs, float64(rule.MaxCost)*times)
	}
	return costs
}

// mostOccurrences returns how often one object can hold a field, if each list and map around it has a bound.
func (f *field) mostOccurrences() (times float64, bounded bool) {
	for times = 1; f.parent != nil; f = f.parent {
		if !f.isElement() {
			continue
		}
		most := f.parent.limits().MaxProperties
		if f.parent.Type == "array" {
			most = f.parent.limits().MaxItems
		}
		if most == nil {
			return 0, false
		}
		times *= float64(*most)
	}
	return times, true
}
