package storage

import (
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	gadgetDefinitionKey = "/registry/_strata/_definitions/gadgets." + gadgetGroup
	historyKeys         = "/registry/_strata/_history/"
)

var definitionName = regexp.MustCompile(`"resourceVersion":"definition:[^"]*",`)

// serveWithoutNames puts in etcd what a release whose values name no
// definition leaves there when it serves some files and creates a gadget.
func (s site) serveWithoutNames(files gadgetFiles, version, name, spec string) {
	elsewhere := newSite(s.t)
	server := elsewhere.serve(files.flag(s.t))
	server.createGadget(version, name, spec)
	server.Stop()
	for _, key := range []string{gadgetDefinitionKey, gadgetKey + name} {
		response, err := elsewhere.etcd.Get(s.t.Context(), key)
		check(s.t, err)
		_, err = s.etcd.Put(s.t.Context(), key, string(definitionName.ReplaceAll(response.Kvs[0].Value, nil)))
		check(s.t, err)
	}
}

func TestFilesThatWereRolledBackWithTheReleaseLeaveNoDefault(t *testing.T) {
	t.Parallel()
	with := func(fields string) gadgetFiles { return gadgetFiles{specs: []string{"a: " + aString + ", " + fields}} }
	s, first := newSite(t), with("h: "+anInteger)
	s.serveWithoutNames(first, v1, "before", "a: b")
	s.serve(with("h: {type: integer, default: 5}").flag(t)).Stop()
	s.serveWithoutNames(first, v1, "after", "a: b")

	server := s.serve(with("h: {type: integer, default: 7}").flag(t))
	server.showsGadget(v1, "before", "a: b, h: 7")
	server.showsGadget(v1, "after", "a: b, h: 7")
}

func TestGoingBackToAReleaseBeforeNamesAfterAMigration(t *testing.T) {
	t.Parallel()
	byHours := gadgetFiles{specs: withMinutes.specs, steps: strings.ReplaceAll(minutesToSeconds, "60", "3600")}
	s := newSite(t)
	s.serveWithoutNames(withMinutes, "v2", "in-minutes", "t: 2")
	server := s.serve(byHours.flag(t))
	server.showsGadget("v3", "in-minutes", "t: 120")
	s.run("migrate", "--dry-run").exits(0)
	s.run("get", "gadgets", "in-minutes", "--as-version=v3").exits(0, "t: 120")
	s.run("migrate").exits(0, "migrated 1 of 1")

	// The servers of the two releases overlap.
	s.serve(byHours.flag(t)).Stop()
	s.serveWithoutNames(byHours, "v2", "in-hours", "t: 2")
	server.showsGadget("v3", "in-hours", "t: 7200")
	server.Stop()
	server = s.serve(byHours.flag(t))
	server.showsGadget("v3", "in-hours", "t: 7200")
	server.showsGadget("v3", "in-minutes", "t: 120")
}

func TestStatusNamesWhatARollbackTakesAway(t *testing.T) {
	t.Parallel()
	without, with := gadgetFiles{specs: []string{"h: " + anInteger}}, gadgetFiles{specs: []string{"h: {type: integer, default: 5}"}}
	s := newSite(t)
	server := s.serve(without.flag(t))
	server.createGadget(v1, "old", "")
	server.Stop()
	server = s.serve(with.flag(t))
	server.createGadget(v1, "new", "")
	before := server.gadgets(v1)
	s.run("status", without.flag(t)).exits(1, gadgetKey+"old", "spec.h at v1 no longer shows its value").lacks(gadgetKey + "new")
	server.Stop()

	want := maps.Clone(before)
	want["old at v1"] = "{}"
	same(t, "the gadgets after the rollback", s.serve(without.flag(t)).gadgets(v1), want)
}

func TestADefinitionThatComesBackIsUsedAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve(withMinutes.flag(t))
	server.createGadget("v3", "before", "t: 600")
	server.Stop()
	s.serve(withoutMinutes.flag(t)).Stop()
	_, err := s.etcd.Delete(t.Context(), historyKeys, clientv3.WithPrefix())
	check(t, err)
	server = s.serve(withoutMinutes.flag(t))
	server.get(gadgetPath("v3", "/before"))

	s.serve(withMinutes.flag(t)).createGadget("v3", "after", "t: 600")
	server.showsGadget("v3", "after", "t: 600")
}

func TestContentThatLooksLikeADefinitionsName(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve()
	server.create(v1, "p", minimalSpec[v1])
	server.send(http.StatusOK, http.MethodPatch, path(v1, "/p"), mergePatch, `{"metadata":{"annotations":{"resourceVersion":"definition:mine"}}}`)
	s.run("get", "workerpools", "p").exits(0, "resourceVersion: definition:mine")
}
