package model

import (
	"errors"
	"maps"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
)

func (r *run) write(op operation, v int) *Failure {
	if op.verb == recreate && r.facts != nil {
		r.tell("delete")
		if err := r.driver.Delete(versionName(v)); err != nil {
			return failf("refused", "%v", err)
		}
		r.facts, r.seen = nil, r.nothing()
	}
	m := manager{name: op.manager, applies: op.verb == apply, status: op.status, version: v}
	switch {
	case r.facts == nil && op.status:
		return nil
	case op.verb == apply:
		return r.apply(op, m)
	}
	return r.update(op, m)
}

// body returns the JSON of a view, with a name and more metadata.
func (r *run) body(v int, w view, metadata map[string]any) []byte {
	object, _ := r.api.content(v, w, "").(map[string]any)
	own := map[string]any{"name": Name, "namespace": Namespace}
	maps.Copy(own, metadata)
	object["apiVersion"], object["kind"], object["metadata"] = Group+"/"+versionName(v), Kind, own
	return []byte(toJSON(object))
}

func (r *run) send(method Method, m manager, force bool, body []byte, note string) error {
	request := Request{Method: method, Version: versionName(m.version), Manager: m.name, Force: force, Body: body}
	if m.status {
		request.Subresource, note = "status", note+" of the status"
	}
	r.tell("%s%s by %s at %s: %s", method, note, m.name, request.Version, toJSON(sections(fromJSON[map[string]any](string(body)))))
	r.counts["writes"]++
	if r.facts == nil {
		r.facts = newFacts()
	}
	return r.driver.Write(request)
}

// refused judges a write that has failed.
func (r *run) refused(err error) *Failure {
	if r.ended = errors.Is(err, ErrInexact); r.ended {
		r.counts["inexact writes"]++
		return nil
	}
	if !errors.Is(err, ErrDeclined) {
		r.tellObservation("before", r.seen)
		return failf("refused", "%v", err)
	}
	r.tell("  %v", err)
	r.counts["declined writes"]++
	return r.checkUnchanged(r.api)
}

func (r *run) update(op operation, m manager) *Failure {
	v, live := m.version, r.seen.views[m.version]
	edited := r.api.edited(v, live, live, op)
	sent := r.api.defaulted(v, edited)
	if r.api.inDoubt(v, live, sent) {
		return nil
	}
	var err error
	switch metadata, _ := r.seen.objects[v]["metadata"].(map[string]any); {
	case r.facts == nil:
		err = r.send(Create, m, false, r.body(v, edited, nil), "")
	case op.verb == patch:
		var body []byte
		if body, err = jsonpatch.CreateMergePatch(r.body(v, live, nil), r.body(v, edited, nil)); err == nil {
			err = r.send(MergePatch, m, false, body, "")
		}
	case op.bare:
		err = r.send(Put, m, false, r.body(v, edited, map[string]any{"resourceVersion": metadata["resourceVersion"]}), " without annotations")
	default:
		err = r.send(Put, m, false, r.body(v, edited, metadata), "")
	}
	if err != nil {
		return r.refused(err)
	}
	return r.check(v, sent, func(s *step) { s.write(sent) }, func(s *step) *Failure {
		if failure := s.difference("readback", v, sent, s.after.views[v]); failure != nil {
			return failure
		}
		if _, failure := s.checkOthers(m, nil); failure != nil {
			return failure
		}
		// As in Kubernetes, updates are not tracked on an object that has no managers left.
		if s.before.objects[v] != nil && len(s.before.owners) == 0 {
			return nil
		}
		return s.checkWriter(m, sent)
	})
}

// apply sends a configuration, and forces it if it conflicts. What the forced
// apply then takes from other managers shows whether the conflict was right.
func (r *run) apply(op operation, m manager) *Failure {
	v, live, author := m.version, r.seen.views[m.version], manager{name: m.name, status: m.status}
	config := newView()
	if !op.afresh {
		config = r.api.translated(r.manifests[author], v)
	}
	config = r.api.edited(v, config, live, op)
	merged := r.api.merged(v, live, config)
	sent := r.api.defaulted(v, merged)
	// On an object without managers, Kubernetes first gives every field to a manager of its own.
	if r.api.inDoubt(v, live, sent) || r.facts != nil && len(r.seen.owners) == 0 && len(live.values) > 0 {
		return nil
	}
	if r.onCRD && !slices.ContainsFunc(config.places(), func(p place) bool { return config.values[p] != present }) {
		return nil
	}

	body := r.body(v, config, nil)
	var conflict, err error
	if !op.force {
		if err = r.send(Apply, m, false, body, ""); errors.Is(err, ErrConflict) {
			conflict = err
			r.counts["conflicts"]++
			r.tell("  %v", err)
		}
	}
	if op.force || conflict != nil {
		err = r.send(Apply, m, true, body, " with force")
	}
	if err != nil {
		return r.refused(err)
	}
	r.manifests[author] = config
	change := func(s *step) {
		s.write(sent)
		s.prune(m, config)
	}
	return r.check(v, config, change, func(s *step) *Failure {
		lost, failure := s.checkOthers(m, s.rewrittenBy(merged))
		switch {
		case failure != nil:
			return failure
		case conflict != nil && !lost.possible:
			return failf("needless conflict", "there was a conflict, but the apply changes nothing that another manager owns")
		case conflict == nil && !op.force && lost.certain != "":
			return failf("missing conflict", "there was no conflict over %s", lost.certain)
		}
		return s.checkWriter(m, config)
	})
}
