package liveservers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/strata/strata/internal/etcd/encryption"
	"github.com/strata/strata/internal/support/printable"
)

// Target is the form in which a resource is written.
type Target struct {
	Version string
	Key     encryption.Key
}

func (t Target) String() string {
	if t.Key == encryption.Identity {
		return printable.String(t.Version) + " unencrypted"
	}
	return printable.String(t.Version + " with the key " + t.Key.String())
}

// Target returns the form in which the server writes the resource.
func (r Resource) Target() Target { return Target{Version: r.StorageVersion, Key: r.WriteKey} }

// Reads reports whether the server can read what is written in a form.
func (r Resource) Reads(t Target) bool {
	return slices.Contains(r.DecodableVersions, t.Version) && slices.Contains(r.ReadKeys, t.Key)
}

// Having returns the servers whose build has a resource.
func Having(servers []Server, resource string) []Server {
	return slices.DeleteFunc(slices.Clone(servers), func(s Server) bool {
		_, has := s.Resources[resource]
		return !has
	})
}

// Agreed returns the form in which every server that has a resource writes it:
// nil if there is no such server, and an error that names each if they differ.
func Agreed(servers []Server, resource string) (*Target, error) {
	servers = Having(servers, resource)
	if len(servers) == 0 {
		return nil, nil
	}
	target := servers[0].Resources[resource].Target()
	if slices.ContainsFunc(servers, func(s Server) bool { return s.Resources[resource].Target() != target }) {
		return nil, fmt.Errorf("the live servers disagree on how to store %s: %s", resource, Writers(servers, resource))
	}
	for _, s := range servers {
		if s.Resources[resource].Definition != servers[0].Resources[resource].Definition {
			return nil, fmt.Errorf("the live servers %s and %s have different definitions of %s", printable.String(servers[0].ID), printable.String(s.ID), resource)
		}
	}
	return &target, nil
}

// Writers says what each server that has a resource writes.
func Writers(servers []Server, resource string) string {
	var phrases []string
	for _, s := range Having(servers, resource) {
		phrases = append(phrases, fmt.Sprintf("%s writes %s", printable.String(s.ID), s.Resources[resource].Target()))
	}
	return strings.Join(phrases, ", ")
}
