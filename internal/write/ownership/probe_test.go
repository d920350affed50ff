package ownership_test

import (
	"testing"

	"github.com/strata/strata/internal/kind/crdfiles"
)

func TestFieldsAreTheSameAlthoughSomeChangesDoNotShow(t *testing.T) {
	const old, same = "spec: {when: Preempt, millis: 500, zone: north}", "spec: {when: Stop, seconds: 0, region: north}"
	kept := map[string]string{v1: old}
	runScenarios(t, must(must(crdfiles.Read("testdata/lookalikes.yaml")).Definitions[0].Kind()), map[string]scenario{
		"they stay while shared":               {steps: []step{apply("a", v1, old), apply("b", v2, same), apply("a", v1, "")}, want: kept},
		"they stay while shared the other way": {steps: []step{apply("a", v1, old), apply("b", v2, same), apply("b", v2, "")}, want: kept},
		"they stay while moving":               {steps: []step{apply("a", v1, old), apply("a", v2, same)}, want: kept},
		"their manager keeps them when it is moved": {
			steps:  []step{apply("a", v1, old), retire(v1, v2)},
			owners: map[string]string{"a Apply v2": "spec.when spec.seconds spec.region"},
		},
	})
}
