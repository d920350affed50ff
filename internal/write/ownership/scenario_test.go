package ownership_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/write/ownership"
)

// scenario is a list of operations on one object, with what they must leave.
type scenario struct {
	steps []step
	// want has the object's content by version.
	want map[string]string
	// owners has all entries, unless it is nil. Paths are separated by spaces.
	owners map[string]string
}

// step must succeed with no warning, unless it says otherwise.
type step struct {
	name string
	do   func(*store) ([]string, error)
	code int32
	// says are parts of the error, or of the warnings.
	says []string
}

// actor takes "MANAGER" or "MANAGER/SUBRESOURCE".
func actor(who, version string) ownership.Actor {
	manager, subresource, _ := strings.Cut(who, "/")
	return ownership.Actor{Manager: manager, Version: version, Subresource: subresource}
}

func apply(who, version, fields string) step {
	return step{name: fmt.Sprintf("%s applies at %s: %s", who, version, fields), code: 200,
		do: func(s *store) ([]string, error) { return s.apply(actor(who, version), parse(fields), false) }}
}

func force(who, version, fields string) step {
	return step{name: fmt.Sprintf("%s forces at %s: %s", who, version, fields), code: 200,
		do: func(s *store) ([]string, error) { return s.apply(actor(who, version), parse(fields), true) }}
}

// patch is a merge patch, or a create if there is no object.
func patch(who, version, fields string) step {
	return step{name: fmt.Sprintf("%s patches at %s: %s", who, version, fields), code: 200, do: func(s *store) ([]string, error) {
		return s.update(actor(who, version), func(current object) object { return mergePatch(current, parse(fields)) })
	}}
}

// retire warns of the fields that lose their owner.
func retire(from, to string) step {
	return step{name: "retire " + from + " for " + to, code: 200, do: func(s *store) ([]string, error) { return s.retire(from, to), nil }}
}

func (s step) conflicts(parts ...string) step { s.code, s.says = 409, parts; return s }
func (s step) warns(parts ...string) step     { s.says = parts; return s }

// writesNothing dates all entries back first, so that touching one shows.
func (s step) writesNothing() step {
	do := s.do
	s.do = func(st *store) ([]string, error) {
		for _, entry := range st.hub.GetManagedFields() {
			entry.Time.Time = entry.Time.AddDate(-1, 0, 0)
		}
		if _, err := patch("nobody", st.kind.StorageVersion, "").do(st); err != nil {
			return nil, err
		}
		before := st.value
		warnings, err := do(st)
		if err == nil && st.value != before {
			warnings = append(warnings, "the stored value changed from "+before+" to "+st.value)
		}
		return warnings, err
	}
	return s
}

// runScenarios runs each scenario under each storage version.
func runScenarios(t *testing.T, k *kind.Kind, scenarios map[string]scenario) {
	for name, sc := range scenarios {
		t.Run(name, func(t *testing.T) {
			for _, storageVersion := range k.VersionNames() {
				sc.run(t, newStore(k, storageVersion), "stored at "+storageVersion)
			}
		})
	}
}

func (sc scenario) run(t *testing.T, s *store, setting string) {
	for _, step := range sc.steps {
		warnings, err := step.do(s)
		said := strings.Join(warnings, "\n")
		if err != nil {
			said = err.Error()
		}
		missing := slices.ContainsFunc(step.says, func(part string) bool { return !strings.Contains(said, part) })
		if code := statusOf(t, err); code != step.code || missing || len(step.says) == 0 && said != "" {
			t.Fatalf("%s: %s\nwant %d %q\ngot  %d %s", setting, step.name, step.code, step.says, code, said)
		}
	}
	for version, fields := range sc.want {
		if diff := cmp.Diff(parse(fields), s.content(version)); diff != "" {
			t.Fatalf("%s: the object at %s (-want +got):\n%s", setting, version, diff)
		}
	}
	if sc.owners == nil {
		return
	}
	want := map[string][]string{}
	for entry, paths := range sc.owners {
		want[entry] = slices.Sorted(strings.FieldsSeq(paths))
	}
	if diff := cmp.Diff(want, owners(s.hub.GetManagedFields())); diff != "" {
		t.Fatalf("%s: the owners (-want +got):\n%s", setting, diff)
	}
}
