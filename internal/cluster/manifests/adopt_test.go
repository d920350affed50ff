package manifests_test

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func TestAdoptAddsRightsForItsGroupAlone(t *testing.T) {
	const group = "parts.example.com"
	rules := func(args ...string) []rbacv1.PolicyRule {
		text := manifests(t, append(args, "--api=../../../test/adopt/testdata/api", "--api=../../../artifacts/examples/crd")...)
		return all[*rbacv1.ClusterRole](t, text)[0].Rules
	}
	base := rules()
	added := slices.DeleteFunc(rules("--adopt="+group), func(rule rbacv1.PolicyRule) bool {
		return slices.ContainsFunc(base, func(other rbacv1.PolicyRule) bool { return other.String() == rule.String() })
	})
	for _, rule := range added {
		foreignName := slices.ContainsFunc(rule.ResourceNames, func(name string) bool { return !strings.HasSuffix(name, "."+group) })
		if foreignName || (rule.APIGroups[0] != group && len(rule.ResourceNames) == 0 && !slices.Equal(rule.Verbs, []string{"list"})) {
			t.Errorf("too broad: %v", rule)
		}
	}
	if forOne, forBoth := len(rules("--adopt="+group))-len(base), len(rules("--adopt"))-len(base); forOne == 0 || forBoth != 2*forOne {
		t.Errorf("one group adds %d rules, and two add %d", forOne, forBoth)
	}
	if _, _, err := servertest.Run(t, pooltest.API(), "manifests", "--image=x", "--adopt="+group); err == nil || !strings.Contains(err.Error(), "no kind has the group") {
		t.Errorf("an unknown group gives %v", err)
	}
}
