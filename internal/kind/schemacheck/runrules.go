package schemacheck

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/strata/strata/internal/support/jsontree"
)

// ruleCheck is a rule that is to be run on one value.
type ruleCheck struct {
	*rule
	path          *field.Path
	self, oldSelf any
	// old is the value that self replaces, if its faults are excused. Unlike oldSelf, an item without keys has one too.
	old any
}

// mayAddFault is false if the rule can have nothing against self that it did not have against old.
func (c ruleCheck) mayAddFault() bool {
	return c.demandsChange || len(c.changedInputs(c.self, c.old)) > 0
}

// checkID tells the checks of one object apart.
type checkID struct {
	rule *rule
	path string
}

func (c ruleCheck) id() checkID { return checkID{c.rule, c.path.String()} }

func byID(checks []ruleCheck) map[checkID]ruleCheck {
	found := make(map[checkID]ruleCheck, len(checks))
	for _, check := range checks {
		found[check.id()] = check
	}
	return found
}

// outcome is what came of running a rule.
type outcome struct {
	// fault is nil if the rule holds.
	fault *field.Error
	// undecided is set if the rule gave no answer, such as for a missing key. tooCostly is one such case.
	undecided, tooCostly bool
}

// ruleRunner runs rules within the cost budget of one write.
type ruleRunner struct {
	ctx    context.Context
	budget int64
}

func newRuleRunner(ctx context.Context) *ruleRunner {
	return &ruleRunner{ctx: ctx, budget: celconfig.RuntimeCELCostBudget}
}

func (r *ruleRunner) run(c ruleCheck, self, oldSelf any) (result outcome) {
	faults, left := c.validator().Validate(r.ctx, c.path, nil, self, oldSelf, r.budget)
	if left < 0 {
		result.tooCostly, left = true, r.budget-celconfig.PerCallLimit
	}
	if r.budget = left; len(faults) > 0 {
		// Where a rule gives no answer, the library puts the schema's type in the place of the value.
		result.fault = faults[0]
		result.undecided = result.tooCostly || faults[0].Type == field.ErrorTypeInvalid && faults[0].BadValue == c.node.structure.Type
	}
	return result
}

// faults returns those that judge finds in the checks. As in Kubernetes, it stops at a rule that costs too much.
func (r *ruleRunner) faults(checks []ruleCheck, judge func(ruleCheck) outcome) (faults field.ErrorList) {
	for _, check := range checks {
		if result := judge(check); result.fault != nil {
			if faults = append(faults, result.fault); result.tooCostly {
				break
			}
		}
	}
	return faults
}

// added runs a rule, and reports no fault if the old value has the same one. Once the
// budget is spent nothing is excused, as the rules that follow could not be run.
func (r *ruleRunner) added(c ruleCheck) outcome {
	now := r.run(c, c.self, c.oldSelf)
	if now.fault == nil || c.old == nil {
		return now
	}
	if before := r.run(c, c.old, c.oldSelf); before.fault != nil && r.sameFault(c, now, before) && r.budget > 0 {
		return outcome{}
	}
	return now
}

// sameFault decides about a rule that both the write and a plain write-back of the old value break.
func (r *ruleRunner) sameFault(c ruleCheck, now, before outcome) bool {
	if terms := c.terms(); len(terms) > 0 {
		// Each term of a && b is a fault of its own.
		return !slices.ContainsFunc(terms, func(term *rule) bool {
			c.rule = term
			return c.mayAddFault() && r.added(c).fault != nil
		})
	}
	stumbles := now.undecided || c.findsNothingIn(c.oldSelf)
	if c.usesOldSelf && stumbles && r.run(c, c.self, c.self).fault == nil {
		// The rule stumbles over oldSelf, and this write mends that.
		return true
	}
	if c.demandsChange && !stumbles {
		return false
	}
	changed := c.changedInputs(c.self, c.old)
	if len(changed) == 1 {
		if entries, ok := c.splitEntries(changed[0]); ok {
			return !r.breaksAnew(c, changed[0], entries)
		}
	}
	return len(changed) == 0 || now.undecided && now.fault.Detail == before.fault.Detail && sameContainer(c.self, c.old)
}

// entries divides a list or a map after a write. Each part is a list or a map itself.
type entries struct {
	// added has those that the write adds or changes.
	added any
	// kept has an empty part, and one part for each entry that stays.
	kept []any
}

// splitEntries reports false if the input is no list or map.
func (c ruleCheck) splitEntries(in input) (_ entries, ok bool) {
	value, old := in.of(c.self), in.of(c.old)
	if in.node == nil || !sameContainer(value, old) {
		return entries{}, false
	}
	if items, isList := value.([]any); isList {
		added, kept, oldItems := []any{}, []any{[]any{}}, old.([]any)
		for i, j := range pairItems(items, oldItems, in.node.listKeys()) {
			if j != unpaired && c.seesNoChange(in.node.items, items[i], oldItems[j]) {
				kept = append(kept, items[i:i+1])
			} else {
				added = append(added, items[i])
			}
		}
		return entries{added, kept}, true
	}
	added, kept := map[string]any{}, []any{map[string]any{}}
	for key, entry := range value.(map[string]any) {
		if was, had := old.(map[string]any)[key]; had && c.seesNoChange(in.node.others, entry, was) {
			kept = append(kept, map[string]any{key: entry})
		} else {
			added[key] = entry
		}
	}
	return entries{added, kept}, in.node.others != nil
}

// breaksAnew reports whether the added entries of a list or a map break a rule that its old
// entries break already. They do if the rule holds for no entries, or for one that stays, and
// no longer holds with them. For a rule that wants unique items, and the old list [a, a, b]:
//
//	adding c: [c], [a, c] and [b, c] all pass, so the fault is the old one
//	adding b: [b] passes and [b, b] does not, so the write adds a fault
func (r *ruleRunner) breaksAnew(c ruleCheck, in input, e entries) bool {
	holds := func(part any) bool { return r.run(c, replaced(c.self, in.path, part), c.oldSelf).fault == nil }
	return jsontree.Len(e.added) > 0 && slices.ContainsFunc(e.kept, func(part any) bool {
		return r.budget <= 0 || holds(part) && !holds(joined(part, e.added))
	})
}

// joined returns the entries of two lists or of two maps.
func joined(a, b any) any {
	if items, isList := a.([]any); isList {
		return slices.Concat(items, b.([]any))
	}
	fields := maps.Clone(a.(map[string]any))
	maps.Copy(fields, b.(map[string]any))
	return fields
}
