// Package callers keeps in etcd who calls each version of a resource. Servers
// count in memory, and add their counts to one shared record every few seconds.
package callers

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/support/printable"
)

const (
	// Memory is how long a caller is remembered after its last call.
	Memory = 30 * 24 * time.Hour
	// Others is the user of the entry that sums a version's callers beyond maxNamed.
	Others   = "(others)"
	maxNamed = 50
)

// ErrDamaged is the error for a record that is not JSON of the right shape.
var ErrDamaged = errors.New("the record of callers is damaged, and starts afresh at the next call")

// Caller is one program of one user at one version.
type Caller struct {
	Version   string    `json:"version"`
	User      string    `json:"user"`
	UserAgent string    `json:"userAgent"`
	Verbs     []string  `json:"verbs"`
	Requests  int64     `json:"requests"`
	LastSeen  time.Time `json:"lastSeen"`
}

func (c Caller) String() string {
	return fmt.Sprintf("%s with %s (%s), last at %s", printable.String(c.User), cmp.Or(printable.String(c.UserAgent), "no user agent"),
		printable.String(strings.Join(c.Verbs, ", ")), c.LastSeen.Format(time.RFC3339))
}

type identity struct{ version, user, userAgent string }

func (c Caller) identity() identity { return identity{c.Version, c.User, c.UserAgent} }

// Record is the callers of one resource. Its JSON form is stored.
type Record struct {
	// Since is when the first call was recorded.
	Since time.Time `json:"since"`
	// Callers are in order of version, and then the latest first.
	Callers []Caller `json:"callers"`
}

// Read returns a resource's record, which is empty if nobody has called.
func Read(ctx context.Context, r etcd.Resource) (Record, error) {
	var record Record
	kv, err := r.Raw(ctx, r.Callers)
	if kv != nil && json.Unmarshal(kv.Value, &record) != nil {
		record, err = Record{}, ErrDamaged
	}
	return record.plus(nil, time.Now()), err
}

// After returns the callers of a version whose last call may have come after a time.
func After(all []Caller, version string, t time.Time) []Caller {
	return slices.DeleteFunc(slices.Clone(all), func(c Caller) bool {
		return c.Version != version || c.LastSeen.Before(t.Truncate(time.Second))
	})
}

// plus returns the record with more calls, and within its bounds.
func (r Record) plus(calls []Caller, now time.Time) Record {
	sums := tally{}
	for _, c := range slices.Concat(r.Callers, calls) {
		if now.Sub(c.LastSeen) <= Memory {
			sums.add(c)
		}
	}
	// Every user's latest program ranks before anyone's second, so that a client
	// with ever new user agents pushes out only its own.
	all, rank, programs := sums.sorted(), map[identity]int{}, map[identity]int{}
	for _, c := range all {
		user := identity{version: c.Version, user: c.User}
		rank[c.identity()] = programs[user]
		programs[user]++
	}
	slices.SortStableFunc(all, func(a, b Caller) int { return cmp.Compare(rank[a.identity()], rank[b.identity()]) })
	kept, named := tally{}, map[string]int{}
	for _, c := range all {
		if c.User == Others || named[c.Version] == maxNamed {
			c.User, c.UserAgent = Others, ""
		} else {
			named[c.Version]++
		}
		kept.add(c)
	}
	return Record{Since: r.Since, Callers: kept.sorted()}
}

// tally sums calls by caller.
type tally map[identity]*Caller

func (t tally) add(c Caller) {
	sum := t[c.identity()]
	if sum == nil {
		sum = &Caller{Version: c.Version, User: c.User, UserAgent: c.UserAgent, Verbs: []string{}}
		t[c.identity()] = sum
	}
	sum.Requests += c.Requests
	if c.LastSeen.After(sum.LastSeen) {
		sum.LastSeen = c.LastSeen.UTC().Truncate(time.Second)
	}
	for _, verb := range c.Verbs {
		if i, found := slices.BinarySearch(sum.Verbs, verb); !found {
			sum.Verbs = slices.Insert(sum.Verbs, i, verb)
		}
	}
}

func (t tally) sorted() []Caller {
	all := make([]Caller, 0, len(t))
	for _, c := range t {
		all = append(all, *c)
	}
	slices.SortFunc(all, func(a, b Caller) int {
		return cmp.Or(cmp.Compare(a.Version, b.Version), b.LastSeen.Compare(a.LastSeen), cmp.Compare(a.User, b.User), cmp.Compare(a.UserAgent, b.UserAgent))
	})
	return all
}
