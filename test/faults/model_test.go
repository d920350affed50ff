package faults

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// richest is the only version that shows a pool's hidden part.
const richest = "v1"

var versions = []string{richest, "v1beta1", "v1alpha1"}

// pool is what the suite writes into a WorkerPool. Every write uses new values.
type pool struct {
	image    string
	replicas int64
	hidden   string
}

// at returns what a version shows of a pool.
func (p pool) at(version string) pool {
	if version != richest {
		p.hidden = ""
	}
	return p
}

type verb string

const (
	get     verb = "get"
	create  verb = "create"
	replace verb = "replace"
	patch   verb = "patch" // of the image alone
	scale   verb = "scale"
	remove  verb = "delete"
)

type call struct {
	verb          verb
	name, version string
	sent          pool
}

type outcome string

const (
	done    outcome = "done"
	missing outcome = "not found"
	present outcome = "already exists"
	// unknown may take effect at any later time, or never.
	unknown outcome = "unknown"
	// refused had no effect and tells nothing, so it is left out of a history.
	refused outcome = "refused"
)

type answer struct {
	outcome  outcome
	pool     pool
	revision int64
}

// never is when a call of unknown outcome returns.
const never = math.MaxInt64

// register is the state of one name.
type register struct {
	exists bool
	pool   pool
}

// apply is the specification: one copy of each pool, of which a version changes
// only what it shows.
func (r register) apply(c call) (register, outcome) {
	switch {
	case c.verb == create && r.exists:
		return r, present
	case c.verb == create:
		return register{exists: true, pool: c.sent.at(c.version)}, done
	case !r.exists:
		return r, missing
	}
	switch c.verb {
	case replace:
		r.pool.image, r.pool.replicas = c.sent.image, c.sent.replicas
		if c.version == richest {
			r.pool.hidden = c.sent.hidden
		}
	case patch:
		r.pool.image = c.sent.image
	case scale:
		r.pool.replicas = c.sent.replicas
	case remove:
		r = register{}
	}
	return r, done
}

var model = porcupine.Model{
	Init: func() any { return register{} },
	Step: func(state, input, output any) (bool, any) {
		c, got := input.(call), output.(answer)
		next, want := state.(register).apply(c)
		switch {
		case got.outcome != done || want != done:
			return got.outcome == unknown || got.outcome == want, next
		case c.verb == scale:
			return got.pool.replicas == next.pool.replicas, next
		default:
			return got.pool == next.pool.at(c.version), next
		}
	},
}

// checkLinearizable reports a name whose history no single copy could have given.
func checkLinearizable(history []porcupine.Operation) error {
	byName := map[string][]porcupine.Operation{}
	for _, operation := range history {
		name := operation.Input.(call).name
		byName[name] = append(byName[name], operation)
	}
	for name, operations := range byName {
		if result := porcupine.CheckOperationsTimeout(model, operations, 5*time.Minute); result != porcupine.Ok {
			var listing strings.Builder
			for _, o := range operations {
				fmt.Fprintf(&listing, "\n  %v to %v: %+v gave %+v", time.Duration(o.Call), time.Duration(o.Return), o.Input, o.Output)
			}
			return fmt.Errorf("the history of %s is not linearizable (%s):%s", name, result, listing.String())
		}
	}
	return nil
}
