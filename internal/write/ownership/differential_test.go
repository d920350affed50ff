package ownership_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/strata/strata/internal/kind"
)

var seeds = flag.Int("seeds", 12, "the number of sequences in each differential test")

const stepsPerSeed = 25

// family says how to draw writes of a kind at its home version, and how to state them at the others.
type family struct {
	kind *kind.Kind
	home string
	// founder is created first. pinned names the list item that stays first in its list.
	founder, pinned string
	draw            func(dice) object
	// translate returns nil if the version cannot say the same as an applied configuration.
	translate func(config, live object, version string) object
	// ownsMore reports whether an edit would own more at a version, where that has one field for several.
	ownsMore func(before, after object, version string) bool
	// coarse has the paths of such fields, or their beginnings, at coarseVersion.
	coarse        []string
	coarseVersion string
	// lostRequired, if set, reports whether a parent is left without a required field.
	lostRequired func(content object) bool
}

type dice struct{ *rand.Rand }

func (d dice) oneOf(values ...any) any { return values[d.IntN(len(values))] }

// some returns each of the fields with a chance of one in two, apart from empty ones.
func (d dice) some(fields object) object {
	kept := object{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if text := asJSON(fields[name]); d.IntN(2) == 0 && text != "{}" && text != "null" {
			kept[name] = fields[name]
		}
	}
	return kept
}

// items returns some of the named items, in any order.
func (d dice) items(names string, draw func() object) (items []any) {
	for _, i := range d.Perm(len(names))[:d.IntN(len(names)+1)] {
		items = append(items, mergePatch(object{"name": names[i : i+1]}, draw()))
	}
	return items
}

func nameOf(item any) any {
	fields, _ := item.(object)
	return fields["name"]
}

// overlay sets drawn fields and items in current, adding those that it lacks.
func overlay(current, drawn any) any {
	switch drawn := drawn.(type) {
	case object:
		fields, _ := current.(object)
		fields = mergePatch(fields, nil)
		for name, value := range drawn {
			fields[name] = overlay(fields[name], value)
		}
		return fields
	case []any:
		items, _ := current.([]any)
		if nameOf(drawn[0]) == nil {
			return drawn
		}
		items = slices.Clone(items)
		for _, item := range drawn {
			if i := slices.IndexFunc(items, func(other any) bool { return nameOf(other) == nameOf(item) }); i >= 0 {
				items[i] = overlay(items[i], item)
			} else {
				items = append(items, item)
			}
		}
		return items
	}
	return drawn
}

// disturb removes a field or an item, or reorders a list, somewhere in content. It returns nil for what it empties.
func (f family) disturb(d dice, content any) any {
	switch content := content.(type) {
	case object:
		names := slices.DeleteFunc(slices.Sorted(maps.Keys(content)), func(name string) bool { return name == "name" })
		if len(names) == 0 {
			return content
		}
		name := names[d.IntN(len(names))]
		edited := maps.Clone(content)
		if edited[name] = f.disturb(d, content[name]); edited[name] == nil {
			delete(edited, name)
		}
		if len(edited) > 0 {
			return edited
		}
	case []any:
		items, i := slices.Clone(content), d.IntN(len(content))
		switch free := slices.IndexFunc(items, func(item any) bool { return nameOf(item) != f.pinned }); {
		case nameOf(items[i]) == f.pinned || nameOf(items[i]) != nil && d.IntN(3) == 0:
			items[i] = f.disturb(d, items[i])
		case d.IntN(2) == 0:
			slices.Reverse(items[free:])
		default:
			items = slices.Delete(items, i, i+1)
		}
		if len(items) > 0 {
			return items
		}
	}
	return nil
}

// sequence runs the same writes through Strata and through the reference.
type sequence struct {
	family
	t    *testing.T
	dice dice
	// moves is set if Strata gets each write at a drawn version that can express it.
	moves     bool
	store     *store
	reference reference
	history   []string
	outcomes  map[string]int
	// before is the object ahead of the current write.
	before kind.Object
}

func (s *sequence) drawVersion() string {
	names := s.kind.VersionNames()
	if version := names[s.dice.IntN(len(names))]; s.moves {
		return version
	}
	return s.home
}

func (s *sequence) apply(manager string, config object, force bool) {
	version, sent := s.drawVersion(), config
	if version != s.home {
		if sent = s.translate(asObject(config), s.store.content(s.home), version); sent == nil {
			version, sent = s.home, config
		}
	}
	s.history = append(s.history, fmt.Sprintf("%s applies at %s, force %t: %s", manager, version, force, asJSON(sent)))
	want, wantErr := s.reference.apply(manager, config, force)
	_, err := s.store.apply(actor(manager, version), sent, force)
	s.compare("apply", version, want, wantErr, err)
}

func (s *sequence) update(manager string, edit func(spec any) any) {
	target := s.reference.live.DeepCopy().Object
	target["spec"] = edit(target["spec"])
	want := s.reference.update(manager, target)
	version := s.drawVersion()
	spec := s.specAt(version, want.live.Object)
	if spec == nil {
		version, spec = s.home, target["spec"]
	}
	s.history = append(s.history, fmt.Sprintf("%s updates at %s: %s", manager, version, asJSON(spec)))
	_, err := s.store.update(actor(manager, version), func(current object) object { current["spec"] = spec; return current })
	s.compare("update", version, want, nil, err)
}

// specAt returns the spec that asks for target at another version, or nil if that version cannot.
func (s *sequence) specAt(version string, target object) any {
	if version == s.home || s.store.hub == nil || s.ownsMore(s.store.content(s.home), target, version) {
		return nil
	}
	wanted := must(s.kind.Unmarshal([]byte(asJSON(target)), s.home))
	view := must(s.kind.Visible(wanted, version))
	hub, err := s.kind.Restore(view, version, s.store.hub)
	if err != nil || asJSON(contentOf(must(s.kind.Visible(hub, s.home)))["spec"]) != asJSON(target["spec"]) {
		return nil
	}
	return asObject(view)["spec"]
}

func (s *sequence) compare(verb, version string, want reference, wantErr, err error) {
	fail := func(what string, details any) {
		s.t.Fatalf("%s differs after\n%s\n%v", what, strings.Join(s.history, "\n"), details)
	}
	wantCode, code := statusOf(s.t, wantErr), statusOf(s.t, err)
	if verb == "apply" && s.moves && wantErr == nil && code == 200 && s.lostRequired != nil && s.lostRequired(want.live.Object) && !s.lostRequired(s.store.content(s.home)) {
		// Such a parent goes, where its other owner wrote at another version.
		s.store.hub = s.before
		return
	}
	if wantErr == nil && code != 200 && !s.isValid(want) {
		// An object that is incomplete at home may have lost another manager's field elsewhere.
		if wantCode = 422; code == 409 && version != s.home {
			wantCode = 409
		}
	}
	if s.outcomes[fmt.Sprint(verb, " at ", version, ": ", code)]++; code != wantCode {
		fail("the status", fmt.Sprintf("want %d %v\ngot  %d %v", wantCode, wantErr, code, err))
	}
	if code == 200 {
		s.reference = want
	}
	if diff := cmp.Diff(contentOf(s.reference.live), s.store.content(s.home)); diff != "" {
		fail("the object (-want +got)", diff)
	}
	atHome := *s.store
	for _, version := range s.kind.VersionNames() {
		atHome.retire(version, s.home)
	}
	if code == 200 && s.coarseFieldChangedHands() {
		// Its owner loses all of it, where at home it would keep a part.
		s.reference.live.SetManagedFields(atHome.hub.GetManagedFields())
	}
	s.before = s.store.hub
	wantOwners, gotOwners := owners(s.reference.live.GetManagedFields()), owners(atHome.hub.GetManagedFields())
	if s.moves {
		s.dropWhatDependsOnTheVersion(wantOwners)
		s.dropWhatDependsOnTheVersion(gotOwners)
	}
	if diff := cmp.Diff(wantOwners, gotOwners); diff != "" {
		fail("ownership (-want +got)", diff)
	}
}

func (s *sequence) coarseFieldChangedHands() bool {
	changed := must(s.kind.Compare(must(s.kind.Visible(s.before, s.coarseVersion)), must(s.kind.Visible(s.store.hub, s.coarseVersion)), s.coarseVersion)).Modified
	found := false
	for entry, paths := range owners(s.before.GetManagedFields()) {
		for path := range changed.All() {
			name := path.String()[1:]
			found = found || s.moves && strings.HasSuffix(entry, s.coarseVersion) && slices.Contains(paths, name) &&
				slices.ContainsFunc(s.coarse, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		}
	}
	return found
}

// isValid is for the reference, which does not validate.
func (s *sequence) isValid(r reference) bool {
	_, err := newStore(s.kind, s.home).apply(actor("checker", s.home), contentOf(r.live), false)
	return err == nil
}

// dropWhatDependsOnTheVersion leaves out the bare parents and the pinned item, which not every version has.
func (s *sequence) dropWhatDependsOnTheVersion(owners map[string][]string) {
	parents := map[string]bool{}
	for path := range must(must(s.kind.Views(s.store.hub).Typed(s.home)).ToFieldSet()).All() {
		for length := 1; length < len(path); length++ {
			parents[strings.ReplaceAll(path[:length].String()[1:], `"`, "")] = path[length-1].FieldName != nil
		}
	}
	pinned := "[name=" + s.pinned + "]"
	for entry, paths := range owners {
		owners[entry] = slices.DeleteFunc(paths, func(path string) bool {
			return parents[path] || strings.HasSuffix(path, pinned) || strings.HasSuffix(path, pinned+".name")
		})
		if len(owners[entry]) == 0 {
			delete(owners, entry)
		}
	}
}

func (s *sequence) run() {
	if founder := parse(s.founder); s.dice.IntN(2) == 0 {
		s.reference = s.reference.update("founder", identified(s.kind, s.home, founder))
		must(s.store.update(actor("founder", s.home), func(object) object { return identified(s.kind, s.home, founder) }))
	} else {
		s.reference = must(s.reference.apply("founder", founder, false))
		must(s.store.apply(actor("founder", s.home), founder, false))
	}
	s.before = s.store.hub
	for range stepsPerSeed {
		manager, config := s.dice.oneOf("a", "b", "c").(string), asObject(s.draw(s.dice))
		switch verb := s.dice.IntN(8); {
		case verb < 5:
			s.apply(manager, config, verb < 2)
		case verb == 5 && config["spec"] != nil:
			s.update(manager, func(spec any) any { return overlay(spec, config["spec"]) })
		default:
			s.update(manager, func(spec any) any { return overlay(s.disturb(s.dice, spec), object{}) })
		}
	}
}

func (f family) compareWithKubernetes(t *testing.T) {
	for name, moves := range map[string]bool{"at one version": false, "across versions": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			outcomes, versions := map[string]int{}, f.kind.VersionNames()
			for seed := range *seeds {
				s := sequence{family: f, t: t, dice: dice{rand.New(rand.NewPCG(uint64(seed), 0))}, moves: moves, outcomes: outcomes,
					store: newStore(f.kind, versions[seed%len(versions)]), reference: newReference(f.kind, f.home), history: []string{fmt.Sprint("seed ", seed)}}
				s.run()
			}
			t.Log(outcomes)
			for _, version := range versions {
				for _, outcome := range []string{"apply at %s: 200", "apply at %s: 409", "update at %s: 200"} {
					if outcome = fmt.Sprintf(outcome, version); outcomes[outcome] == 0 && (moves || version == f.home) {
						t.Errorf("no sequence had an %s", outcome)
					}
				}
			}
		})
	}
}
