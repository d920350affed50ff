package model_test

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/test/model"
)

// Each of these drivers has one fault.
type (
	migrationDropsHiddenFields struct{ *inProcess }
	ruleHasAnotherFactor       struct{ *inProcess }
	applyNeverConflicts        struct{ *inProcess }
	patchIsCreditedToAnother   struct{ *inProcess }
	retirementDropsManagers    struct{ *inProcess }
)

func (d migrationDropsHiddenFields) Migrate() error {
	var object unstructured.Unstructured
	if err := object.UnmarshalJSON(d.value); err != nil {
		return err
	}
	object.SetAnnotations(nil)
	value, err := object.MarshalJSON()
	d.save(value)
	return err
}

func (d ruleHasAnotherFactor) Serve(files, storageVersion string) error {
	return d.inProcess.Serve(strings.NewReplacer("self * 60", "self * 30", "self / 60", "self / 30").Replace(files), storageVersion)
}

func (d applyNeverConflicts) Write(r model.Request) error {
	r.Force = true
	return d.inProcess.Write(r)
}

func (d patchIsCreditedToAnother) Write(r model.Request) error {
	if r.Method == model.MergePatch {
		r.Manager = "ann"
	}
	return d.inProcess.Write(r)
}

func (d retirementDropsManagers) Retire(version string) error {
	return d.rewrite(func(hub kind.Object) error {
		isRetired := func(entry metav1.ManagedFieldsEntry) bool { return entry.APIVersion == model.Group+"/"+version }
		hub.SetManagedFields(slices.DeleteFunc(slices.Clone(hub.GetManagedFields()), isRetired))
		return nil
	})
}

func TestPlantedFaultsAreFoundAndShrunk(t *testing.T) {
	t.Parallel()
	for _, fault := range []struct {
		name, class string
		plant       func(*inProcess) model.Driver
	}{
		{"a migration drops hidden fields", "view", func(d *inProcess) model.Driver { return migrationDropsHiddenFields{d} }},
		{"a rule has another factor", "view", func(d *inProcess) model.Driver { return ruleHasAnotherFactor{d} }},
		{"an apply never conflicts", "missing conflict", func(d *inProcess) model.Driver { return applyNeverConflicts{d} }},
		{"a patch is credited to another", "owner gained", func(d *inProcess) model.Driver { return patchIsCreditedToAnother{d} }},
		{"a retirement drops managers", "owner lost", func(d *inProcess) model.Driver { return retirementDropsManagers{d} }},
	} {
		t.Run(fault.name, func(t *testing.T) {
			const seeds, mostOperations = 100, 5
			for seed := range uint64(seeds) {
				drawn, newSound := model.Draw(seed), inProcessDrivers()
				newFaulty := func() model.Driver { return fault.plant(newSound()) }
				failure := model.Run(drawn, newFaulty(), model.Counts{})
				if failure == nil || failure.Class != fault.class || model.Run(drawn, newSound(), model.Counts{}) != nil {
					continue
				}
				if small := model.Shrink(drawn, failure, newFaulty); small.Operations > mostOperations {
					t.Errorf("the shrunk case has %d operations, want at most %d:\n%v", small.Operations, mostOperations, small)
				}
				return
			}
			t.Errorf("none of %d APIs fails in the class %q", seeds, fault.class)
		})
	}
}
