package schemacheck

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/strata/strata/internal/support/multiset"
)

// added returns the faults that an update adds to an object, and none that it had.
func (v *Validator) added(ctx context.Context, obj, old Object, subresource string) field.ErrorList {
	found := v.walk(ctx, obj, old, subresource, false)
	runner := newRuleRunner(ctx)
	return v.withRules(found.faults, func() field.ErrorList { return runner.faults(found.checks, runner.added) })
}

// addedByStep is added for one step of a write, such as an edit by admission. It leaves
// out the faults that the object had before that step. old is nil on create.
func (v *Validator) addedByStep(ctx context.Context, obj, old, beforeStep Object, subresource string) field.ErrorList {
	write, step := v.walk(ctx, obj, old, subresource, false), v.walk(ctx, obj, beforeStep, subresource, false)
	ofStep := map[string]bool{}
	for _, fault := range step.faults {
		ofStep[fault.Error()] = true
	}
	faults := slices.DeleteFunc(write.faults, func(fault *field.Error) bool { return !ofStep[fault.Error()] })
	runner, stepChecks := newRuleRunner(ctx), byID(step.checks)
	return v.withRules(faults, func() field.ErrorList {
		return runner.faults(write.checks, func(check ruleCheck) outcome {
			// A transition leads from the stored object, so the step alone says nothing of it.
			if same, touched := stepChecks[check.id()]; !touched || !check.usesOldSelf && runner.added(same).fault == nil {
				return outcome{}
			}
			return runner.added(check)
		})
	})
}

// withRules adds the faults against the CEL rules. As in Kubernetes, the rules are
// not run if the write adds a fault of a type that they may rely on not to meet.
func (v *Validator) withRules(faults field.ErrorList, runRules func() field.ErrorList) field.ErrorList {
	grave := []field.ErrorType{field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid}
	if v.root().hasRules && slices.ContainsFunc(faults, func(fault *field.Error) bool { return slices.Contains(grave, fault.Type) }) {
		return append(faults, field.Invalid(nil, nil, "some validation rules were not checked because the object was invalid; correct the existing errors to complete validation"))
	}
	return append(faults, runRules()...)
}

// addedThroughHidden judges a write that was made at another version. It returns the faults that
// the write adds here, but only those that the object would not have without the fields which that
// version hides. visible returns the new and the old object as they would be without them.
func (v *Validator) addedThroughHidden(ctx context.Context, obj, old Object, subresource string, visible func() (obj, old Object, err error)) (field.ErrorList, error) {
	whole := v.walk(ctx, obj, old, subresource, false)
	if len(whole.faults) == 0 && len(whole.checks) == 0 {
		return nil, nil
	}
	visibleObj, visibleOld, err := visible()
	if err != nil {
		return nil, err
	}
	anyway := v.walk(ctx, visibleObj, visibleOld, subresource, true)
	return append(multiset.Subtract(whole.faults, anyway.faults, identifyCheck), rulesBrokenOnlyIn(ctx, whole.checks, anyway.checks)...), nil
}

// rulesBrokenOnlyIn returns the faults that checks add, less one for each of others that breaks the
// same rule in the same way. Hidden items shift the positions in a list, so paths are not compared.
func rulesBrokenOnlyIn(ctx context.Context, checks, others []ruleCheck) field.ErrorList {
	othersByID := byID(others)
	checks = slices.DeleteFunc(checks, func(c ruleCheck) bool {
		other, ok := othersByID[c.id()]
		readsTheSame := ok && len(c.changedInputs(c.self, other.self)) == 0 && (!c.usesOldSelf || len(c.changedInputs(c.oldSelf, other.oldSelf)) == 0)
		if readsTheSame {
			delete(othersByID, c.id())
		}
		return readsTheSame
	})
	unrun := map[*rule][]ruleCheck{}
	for _, other := range others {
		if _, left := othersByID[other.id()]; left {
			unrun[other.rule] = append(unrun[other.rule], other)
		}
	}
	type breach struct {
		rule      *rule
		undecided bool
	}
	anyway := map[breach]int{}
	runner, othersRunner := newRuleRunner(ctx), newRuleRunner(ctx)
	return runner.faults(checks, func(c ruleCheck) outcome {
		result := runner.added(c)
		if result.fault == nil {
			return result
		}
		for _, other := range unrun[c.rule] {
			if found := othersRunner.run(other, other.self, other.oldSelf); found.fault != nil {
				anyway[breach{c.rule, found.undecided}]++
			}
		}
		delete(unrun, c.rule)
		if same := (breach{c.rule, result.undecided}); anyway[same] > 0 {
			anyway[same]--
			return outcome{}
		}
		return result
	})
}
