package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// Failure is a difference between a server and the model.
type Failure struct {
	// Class is a word for the kind of difference, which shrinking preserves.
	Class   string
	Message string
	// Story has the files and the operations up to the failure, and the last views.
	Story string
	// Operations counts the drawn operations that ran, and last is the one that failed.
	Operations int
	last       verb
}

// Kind groups failures that may have one cause.
func (f *Failure) Kind() string { return f.Class + " after " + verbNames[f.last] }

func (f *Failure) Error() string {
	return fmt.Sprintf("%s\nFAILED (%s): %s", f.Story, f.Kind(), f.Message)
}

func failf(class, format string, args ...any) *Failure {
	return &Failure{Class: class, Message: fmt.Sprintf(format, args...)}
}

// Counts says how often each kind of operation was carried out and checked.
type Counts map[string]int

// run is a case in progress.
type run struct {
	driver     Driver
	drawn, api *api
	// storage is the storage version, and storageInFiles the one that the files name.
	storage, storageInFiles int
	files                   string
	// replacedFiles has the earlier files, without a storage version.
	replacedFiles map[string]bool

	// facts is nil until the object is created.
	facts *facts
	seen  observation
	// manifests has each applier's last configuration, without regard to its version.
	manifests map[manager]view

	// onCRD is as in Case.
	onCRD bool
	// ended is set once the model can no longer say what is right.
	ended bool

	story  []string
	counts Counts
}

// Run plays a case on a driver that has no object, and adds to counts. It returns the first failure, or nil.
func Run(c Case, driver Driver, counts Counts) *Failure {
	r := &run{driver: driver, drawn: c.api, storage: c.storage, storageInFiles: c.storage, replacedFiles: map[string]bool{}, manifests: map[manager]view{}, counts: counts, onCRD: c.onCRD}
	failure, done := r.serve(c.api, "serve"), 0
	r.seen = r.nothing()
	for ; failure == nil && !r.ended && done < len(c.operations); done++ {
		op, creates := c.operations[done], r.facts == nil
		if failure = r.play(op); failure != nil && creates {
			failure.last = recreate
		} else if failure != nil {
			failure.last = op.verb
		}
	}
	if failure != nil {
		failure.Operations, failure.Story = done, strings.Join(r.story, "\n")
	}
	return failure
}

func (r *run) tell(format string, args ...any) {
	r.story = append(r.story, fmt.Sprintf(format, args...))
}

func (r *run) play(op operation) *Failure {
	v := op.version
	for !r.api.live[v] {
		v = (v + 1) % len(r.api.live)
	}
	switch {
	case op.verb.isWrite():
		return r.write(op, v)
	case r.facts == nil:
		return nil
	case op.verb == store:
		if op.choice&1 == 1 {
			r.storageInFiles = v
		}
		return r.storeAt(v)
	case op.verb == migrate:
		r.tell("migrate")
		r.counts["migrations"]++
		if err := r.driver.Migrate(); err != nil {
			return failf("refused", "%v", err)
		}
		return r.checkUnchanged(r.api)
	}
	next := r.api.changed(op, v, r.drawn)
	if next == nil || next.files(r.storageInFiles) == r.files {
		return nil
	}
	if op.verb == retire {
		return r.retire(v, next, op.choice)
	}
	what := verbNames[op.verb]
	r.counts["files with "+what]++
	return r.deploy(next, "serve files with "+what)
}

func (r *run) serve(next *api, what string) *Failure {
	files := next.files(r.storageInFiles)
	r.tell("%s, storing %s", what, versionName(r.storage))
	if r.files == "" || next != r.api {
		r.tell("%s", strings.TrimRight("    "+strings.ReplaceAll(files, "\n", "\n    "), " \n"))
	}
	r.api, r.files = next, files
	if err := r.driver.Serve(files, versionName(r.storage)); err != nil {
		return failf("files", "%v", err)
	}
	return nil
}

func (r *run) deploy(next *api, what string) *Failure {
	old := r.api
	if failure := r.serve(next, what); failure != nil {
		return failure
	}
	// The same entries must be there afterwards, but new files may give them another meaning.
	var err error
	if r.seen.owners, err = next.readOwners(r.seen.objects[old.versions()[0]]); err != nil {
		return failf("owners", "%v", err)
	}
	return r.checkUnchanged(old)
}

func (r *run) storeAt(v int) *Failure {
	r.storage = v
	r.counts["changes of the storage version"]++
	return r.deploy(r.api, "restart with "+versionName(r.storageInFiles)+" as the files' storage version")
}

func (r *run) retire(v int, next *api, choice int) *Failure {
	if remaining := next.versions(); r.storage == v {
		if failure := r.storeAt(remaining[choice%len(remaining)]); failure != nil {
			return failure
		}
	}
	r.tell("retire %s", versionName(v))
	err := r.driver.Retire(versionName(v))
	declined := errors.Is(err, ErrOwnersInTheWay)
	if err != nil && !declined {
		return failf("refused", "%v", err)
	}
	failure := r.check(none, view{}, func(*step) {}, func(s *step) *Failure {
		if !declined {
			return s.checkRetired(v, r.storage)
		}
		if !s.strands(v, r.storage) {
			return failf("refused", "%v", err)
		}
		_, failure := s.checkOthers(manager{}, nil)
		return failure
	})
	if declined {
		r.tell("  %v", err)
	}
	if failure != nil || declined {
		return failure
	}
	r.counts["retirements"]++
	if live := r.api.versions(); live[0] < v && v < live[len(live)-1] {
		r.counts["retirements of a middle version"]++
	}
	r.storageInFiles = r.storage
	return r.deploy(next, "serve files without "+versionName(v))
}

// checkUnchanged checks an operation that is no write. old is the API before it.
func (r *run) checkUnchanged(old *api) *Failure {
	change := func(s *step) {
		s.rollsBack = old != r.api && r.replacedFiles[r.api.files(none)]
		r.replacedFiles[old.files(none)] = true
		s.remember(old)
		s.reveal(old)
		s.conceal()
	}
	return r.check(none, view{}, change, func(s *step) *Failure {
		_, failure := s.checkOthers(manager{}, nil)
		return failure
	})
}

// check observes the object, lets the model make its change, and compares the two.
func (r *run) check(writer int, sent view, change func(*step), checkOwners func(*step) *Failure) *Failure {
	after, failure := r.observe()
	if failure == nil {
		s := &step{api: r.api, facts: r.facts, before: r.seen, after: after, writer: writer,
			touched: map[place]bool{}, pruned: map[place]bool{}}
		change(s)
		if failure = s.checkViews(); failure == nil {
			failure = s.checkOrder(sent)
		}
		if failure == nil {
			failure = checkOwners(s)
		}
	}
	if failure != nil {
		r.tellObservation("before", r.seen)
		r.tellObservation("after", after)
	}
	r.seen = after
	return failure
}

// nothing returns the observation of an object that does not exist.
func (r *run) nothing() observation {
	return observation{views: make([]view, len(r.drawn.live)), objects: make([]map[string]any, len(r.drawn.live))}
}

func (r *run) observe() (observation, *Failure) {
	seen := r.nothing()
	for _, v := range r.api.versions() {
		text, err := r.driver.Get(versionName(v))
		if err == nil {
			err = json.Unmarshal(text, &seen.objects[v])
		}
		if err != nil {
			return seen, failf("unreadable", "at %s: %v", versionName(v), err)
		}
		seen.views[v] = newView()
		if err := r.api.read(v, seen.views[v], "", sections(seen.objects[v])); err != nil {
			return seen, failf("schema", "at %s: %v", versionName(v), err)
		}
		owners, err := r.api.readOwners(seen.objects[v])
		if err != nil {
			return seen, failf("owners", "%v", err)
		}
		if seen.owners != nil && !maps.EqualFunc(seen.owners, owners, maps.Equal) {
			return seen, failf("owners", "%s shows other managedFields than the versions before it", versionName(v))
		}
		seen.owners = owners
	}
	return seen, nil
}

// sections returns an object without its type and metadata.
func sections(object map[string]any) map[string]any {
	rest := maps.Clone(object)
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(rest, name)
	}
	return rest
}

func (r *run) tellObservation(when string, seen observation) {
	var entries []any
	for v, object := range seen.objects {
		if object != nil {
			r.tell("  %s, %s: %s", when, versionName(v), toJSON(sections(object)))
			metadata, _ := object["metadata"].(map[string]any)
			entries, _ = metadata["managedFields"].([]any)
		}
	}
	for _, content := range entries {
		entry, _ := content.(map[string]any)
		r.tell("  %s, %v owns by %v at %s: %s", when, entry["manager"], entry["operation"], strings.TrimPrefix(fmt.Sprint(entry["apiVersion"]), Group+"/"), toJSON(entry["fieldsV1"]))
	}
}
