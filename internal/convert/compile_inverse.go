package convert

import (
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/carrier"
)

// If one step converts a value and a later step has the opposite rule, the value must come out as it went in.
// Rules are compared by a signature of what they compute, and such a pair passes a reversibleValue.

// addSignatures notes what each direction of a rule computes, so that Compile can find the rules that undo each other.
func (c *compiler) addSignatures(rule *Rule, forward, backward *move) {
	switch {
	case rule.Values != nil:
		forward.signature, backward.signature = valuesSignature(forward.values), valuesSignature(backward.values)
	case rule.Convert != "":
		inverse := Inverse(rule.Convert)
		forward.signature, backward.signature = fmt.Sprintf("%s %q %q", rule.Convert, rule.Key, rule.Value), fmt.Sprintf("%s %q %q", inverse, rule.Key, rule.Value)
	case rule.Forward != "":
		forward.signature, backward.signature = "CEL "+rule.Forward, "CEL "+rule.Backward
		if rule.HasNamedPaths() {
			from, to := forward.fromGroup.names(), backward.fromGroup.names()
			forward.signature, backward.signature = fmt.Sprint(from, to, forward.signature), fmt.Sprint(to, from, backward.signature)
		}
	default:
		return
	}
	if !forward.readsObject && !backward.readsObject {
		c.computing = append(c.computing, [2]*move{forward, backward})
	}
}

func valuesSignature(pairs []ValuePair) string {
	var signed []string
	for _, pair := range pairs {
		signed = append(signed, carrier.Digest([]any{pair.Old, pair.New}))
	}
	slices.Sort(signed)
	return "values " + strings.Join(signed, " ")
}

// findReversals marks each move whose way back is also the way of another rule.
func (c *compiler) findReversals() {
	rules := map[[2]string]int{}
	for _, moves := range c.computing {
		rules[[2]string{moves[0].signature, moves[1].signature}]++
		if moves[0].signature != moves[1].signature {
			rules[[2]string{moves[1].signature, moves[0].signature}]++
		}
	}
	for _, moves := range c.computing {
		if len(c.versions) > 2 && rules[[2]string{moves[0].signature, moves[1].signature}] > 1 {
			moves[0].undoneBy, moves[1].undoneBy = moves[1].signature, moves[0].signature
		}
	}
}
