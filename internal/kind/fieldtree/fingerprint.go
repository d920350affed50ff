package fieldtree

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
)

// Fingerprint is the same for two objects of a kind whose fields correspond in the same way between two versions.
type Fingerprint [sha256.Size]byte

// Fingerprint lets a caller that goes through many objects search once for all that are alike.
// It reports false if the rules leave nothing to search for.
//
// Having the same fields is not enough, as a converter may decide by one value where another goes.
// So two objects are alike only if, in addition, a trial on each of them finds the same copies,
// every value that is not a copy is equal, and each of those that is computed, or that
// could be taken for another, disturbs the same fields in a trial of its own.
func (o *Object) Fingerprint(from, to string) (_ Fingerprint, ok bool, _ error) {
	r, err := o.relation(to, from)
	if err != nil {
		return Fingerprint{}, false, err
	}
	p := r.probes[from]
	fields := slices.Concat(p.source.Fields, p.target.Fields)
	if !slices.ContainsFunc(fields, r.isUnknown) {
		return Fingerprint{}, false, nil
	}
	numbers := make(map[*Field]int, len(fields))
	for i, f := range fields {
		numbers[f] = i
	}
	text := fmt.Appendf(nil, "%s %s %d", from, to, len(p.source.Fields))
	describe := func(related ...*Field) {
		for _, f := range related {
			text = strconv.AppendInt(append(text, ' '), int64(numbers[f]), 10)
		}
	}
	for _, f := range fields {
		if text = append(text, '\n'); f.inEnvelope() {
			continue
		}
		text = strconv.AppendQuote(append(text, byte('0'+f.Role)), f.Path[len(f.Path)-1].String())
		describe(f.Parent, r.around[f])
		describe(r.same[f]...)
		if r.unknown[f] {
			if text = append(text, '?'); f.Role == RoleValue {
				text = fmt.Appendf(text, "%#v", f.Value)
			}
		}
	}
	for _, column := range byColumn(r.valuesInDoubt(p)) {
		text = append(text, '\n')
		describe(Only(p.target.Fields, p.run(column).has)...)
	}
	return sha256.Sum256(text), true, nil
}

// valuesInDoubt returns the unknown values of a probe's source, but for those that
// occur exactly once among the unknown values of each version, and so have only one place to go.
func (r *relation) valuesInDoubt(p *probe) []*Field {
	counts := map[string][2]int{}
	for side, tree := range []*Tree{p.source, p.target} {
		for _, f := range tree.Fields {
			if r.unknown[f] && (f.Role == RoleValue || f.Role == RoleKey) {
				text := fmt.Sprint(f.Value)
				count := counts[text]
				count[side]++
				counts[text] = count
			}
		}
	}
	return Only(p.source.Fields, func(f *Field) bool {
		return r.unknown[f] && f.Role == RoleValue && counts[fmt.Sprint(f.Value)] != [2]int{1, 1}
	})
}
