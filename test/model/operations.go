package model

import "slices"

type verb int

const (
	// start is the first start of the server, and is not drawn.
	start verb = iota

	put
	patch
	apply
	// recreate deletes the object, if there is one, and creates it.
	recreate

	store
	migrate
	// retire retires a version, and then serves files without it.
	retire
	changeDefault
	changeEnum
	changeListType
	rewriteRules
	removeField
	restoreFields
	addVersion
)

var verbNames = map[verb]string{
	start: "the start", put: "a PUT", patch: "a patch", apply: "an apply", recreate: "a create",
	store: "another storage version", migrate: "a migration", retire: "a retirement", changeDefault: "a changed default",
	changeEnum: "a changed enum", changeListType: "a changed list type",
	rewriteRules: "rewritten rules", removeField: "a field removed", restoreFields: "fields brought back", addVersion: "a new version",
}

func (v verb) isWrite() bool { return put <= v && v <= recreate }

// operation is drawn without regard to the state that it will meet, so that a case
// still runs when others are taken out of it. What does not apply is skipped.
type operation struct {
	verb    verb
	version int
	// field and choice say what a change of the files changes, and to what.
	field, choice int

	manager string
	status  bool
	// force makes an apply forced from the start. Others are forced after a conflict.
	force bool
	// afresh makes an apply start from nothing, and not from its manager's last configuration.
	afresh bool
	// bare makes a PUT leave out annotations and managedFields, as an old client does.
	bare  bool
	edits []edit
}

// edit sets or removes one field or item.
type edit struct {
	field int
	// keys choose an item in each list around the field, and in the field itself.
	keys   [3]int
	sample int
	remove bool
	// share takes the value that the object has, if it has one.
	share bool
	// wholeList aims at a list and not at an item, and inFront makes an item the first.
	wholeList, inFront bool
}

// edited returns a view with an operation's edits. live is what the version shows now.
func (a *api) edited(v int, base, live view, op operation) view {
	w := base.clone()
	for _, e := range op.edits {
		if !a.has(v, e.field) || (a.section(e.field) == statusField) != op.status {
			continue
		}
		p := a.target(v, e)
		switch {
		case e.remove:
			a.cut(v, w, p)
		case a.fields[p.field()].kind != scalar:
			a.put(v, w, p, present)
		case e.share && live.has(p):
			a.put(v, w, p, live.values[p])
		default:
			a.put(v, w, p, a.sample(v, e.field, e.sample))
		}
		if list := a.parent(v, p); e.inFront && p.isItem() && w.has(p) {
			w.order[list] = append([]place{p}, slices.DeleteFunc(w.order[list], func(item place) bool { return item == p })...)
		}
	}
	return w
}

// target returns the place of an edit. That of a key is its item.
func (a *api) target(v int, e edit) (p place) {
	lists := a.listsAround(e.field)
	for i, list := range lists {
		p = p.child(list).item(a.sample(v, a.keyField(list), e.keys[i]))
	}
	switch {
	case a.fields[e.field].isKey:
		return p
	case a.isList(e.field) && !e.wholeList:
		return p.child(e.field).item(a.sample(v, a.keyField(e.field), e.keys[len(lists)]))
	}
	return p.child(e.field)
}

// translated returns a manifest as its author would move it to another version, less what that cannot express.
func (a *api) translated(manifest view, to int) view {
	w := newView()
	var places []place
	for _, list := range manifest.places() {
		places = append(places, manifest.order[list]...)
	}
	for _, p := range append(places, manifest.places()...) {
		expressible := a.admits(to, p) && !a.isWrapper(p.field())
		if shown := a.shownAs(to, p.field(), manifest.values[p]); expressible && shown.exists() {
			a.put(to, w, p, shown)
		}
	}
	return w
}
