package storage

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/strata/strata/internal/servertest"
)

const (
	aString   = "{type: string}"
	anInteger = "{type: integer}"

	minutesToSeconds = "{from: v2, to: v3, rules: [{from: .spec.t, to: .spec.t, forward: self * 60, backward: self / 60}]}"
)

var (
	withMinutes    = gadgetFiles{specs: []string{"a: " + aString, "a: " + aString + ", t: " + anInteger, "a: " + aString + ", t: " + anInteger}, steps: minutesToSeconds}
	withoutMinutes = gadgetFiles{specs: []string{withMinutes.specs[0], "", withMinutes.specs[2]}}
)

func TestAValueOutlivesTheVersionThatItPassedThrough(t *testing.T) {
	atEachStorageVersion(t, withoutMinutes.versions(), func(s site, storing string) {
		server := s.serve(withMinutes.flag(s.t), storing)
		server.createGadget("v3", "exact", "t: 600")
		server.createGadget("v3", "odd", "t: 601")
		s.run("retire", "gadgets", "v2", askNobody).exits(0)
		s.run("status", withoutMinutes.flag(s.t)).exits(0).lacks("Shown otherwise")
		backup := s.backUp()
		server.Stop()

		server = s.serve(withoutMinutes.flag(s.t), storing)
		for name, seconds := range map[string]int{"exact": 600, "odd": 601} {
			server.showsGadget("v3", name, fmt.Sprint("t: ", seconds))
			server.editGadget(v1, name, "a: edited")
			server.showsGadget("v3", name, fmt.Sprint("a: edited, t: ", seconds))
		}
		s.run("recover", backup, "--overwrite").exits(0)
		server.showsGadget("v3", "exact", "t: 600")

		// A snapshot has all that it takes to read it, so it restores into an etcd that never had those files.
		elsewhere := newSite(s.t)
		server = elsewhere.serve(withoutMinutes.flag(s.t), storing)
		elsewhere.run("recover", backup).exits(0, "created 2")
		server.showsGadget("v3", "odd", "t: 601")
	})
}

func TestAValueThatEqualsItsDefaultOutlivesTheDefault(t *testing.T) {
	defaulting := func(h int) gadgetFiles {
		return gadgetFiles{specs: []string{"a: " + aString, fmt.Sprintf("a: %s, h: {type: integer, default: %d}", aString, h)}}
	}
	atEachStorageVersion(t, defaulting(5).versions(), func(s site, storing string) {
		server := s.serve(defaulting(5).flag(s.t), storing)
		server.createGadget("v2", "old", "h: 5")
		s.run("status", defaulting(7).flag(s.t)).exits(0).lacks("Shown otherwise")
		server.Stop()

		server = s.serve(defaulting(7).flag(s.t), storing)
		server.showsGadget("v2", "old", "h: 5")
		server.editGadget(v1, "old", "a: edited")
		server.showsGadget("v2", "old", "a: edited, h: 5")
		server.createGadget(v1, "new", "")
		server.showsGadget("v2", "new", "h: 7")
	})
}

func TestARemovedFieldReturnsOnlyToItsOwnItem(t *testing.T) {
	listOf := func(fields string) string {
		return "l: {type: array, items: {type: object, properties: {" + fields + "}}}"
	}
	narrow := listOf("k: " + aString)
	with, without := gadgetFiles{specs: []string{narrow, listOf("k: " + aString + ", h: " + aString)}}, gadgetFiles{specs: []string{narrow, narrow}}
	atEachStorageVersion(t, with.versions(), func(s site, storing string) {
		server := s.serve(with.flag(s.t), storing)
		server.createGadget("v2", "g", "l: [{k: a, h: of-a}, {k: b, h: of-b}]")
		server.Stop()

		server = s.serve(without.flag(s.t), storing)
		server.editGadget(v1, "g", "l: [{k: b}]")
		server.editGadget("v2", "g", "l: [{k: c}, {k: b}]")
		server.Stop()

		s.serve(with.flag(s.t), storing).showsGadget("v2", "g", "l: [{k: c}, {k: b, h: of-b}]")
	})
}

func TestAChangedRuleIsNeverSilent(t *testing.T) {
	byHours := gadgetFiles{specs: withMinutes.specs, steps: strings.ReplaceAll(minutesToSeconds, "60", "3600")}
	atEachStorageVersion(t, withMinutes.versions(), func(s site, storing string) {
		server := s.serve(withMinutes.flag(s.t), storing)
		server.createGadget("v3", "timed", "t: 7200")
		server.createGadget("v3", "untimed", "a: b")
		before := server.gadgets(withMinutes.versions()...)
		s.run("status", byHours.flag(s.t)).exits(1, gadgetKey+"timed", "spec.t at v2 keeps a value that the new rules would not give").lacks(gadgetKey + "untimed")
		server.Stop()

		server = s.serve(byHours.flag(s.t), storing)
		same(s.t, "the gadgets under the new rule", server.gadgets(withMinutes.versions()...), before)
		contains(s.t, server.Log(), "The files have changed since some objects were stored: spec.t at v2", "default/timed")
		s.run("migrate").exits(0, "migrated 2 of 2")
		s.run("migrate").exits(0, "migrated 0 of 2")
		same(s.t, "the gadgets after a migration", server.gadgets(withMinutes.versions()...), before)
		server.editGadget("v2", "timed", "t: 1")
		server.showsGadget("v3", "timed", "t: 3600")
	})
}

func TestALostDefinitionIsReported(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.serve(withMinutes.flag(t))
	server.createGadget("v3", "g", "a: b, t: 600")
	server.Stop()
	s.serve(withoutMinutes.flag(t)).Stop()
	_, err := s.etcd.Delete(t.Context(), "/registry/_strata/_history/", clientv3.WithPrefix())
	check(t, err)

	s.run("status").exits(0, "etcd has lost the definition that wrote 1 object")
	s.serve(withMinutes.flag(t)).Stop()
	s.serve(withoutMinutes.flag(t)).showsGadget("v3", "g", "a: b, t: 600")
}

func TestAVersionInBetweenHidesNoItem(t *testing.T) {
	verbs := func(allowed string) string {
		return "verbs: {type: array, items: {type: string, enum: [" + allowed + "]}}"
	}
	files := gadgetFiles{specs: []string{verbs("get, delete"), verbs("get"), verbs("get, delete")}}
	atEachStorageVersion(t, files.versions(), func(s site, storing string) {
		server := s.serve(files.flag(s.t), storing)
		server.createGadget(v1, "g", "verbs: [get, delete]")
		server.showsGadget("v2", "g", "verbs: [get]")
		server.showsGadget("v3", "g", "verbs: [get, delete]")
		for _, spec := range []string{"verbs: [delete, get]", "verbs: [get]"} {
			server.editGadget("v3", "g", spec)
			server.showsGadget(v1, "g", spec)
		}
	})
}

func TestEveryItemOfALongListCanBeEditedAtOnce(t *testing.T) {
	t.Parallel()
	const fields = "l: {type: array, items: {type: object, properties: {name: " + aString + ", size: " + anInteger
	server := newSite(t).serve(gadgetFiles{specs: []string{fields + "}}}", fields + ", h: " + anInteger + "}}}"}}.flag(t))
	list := func(format string) string {
		items := make([]string, 1000)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return "l: [" + strings.Join(items, ", ") + "]"
	}
	server.send(http.StatusCreated, http.MethodPost, gadgetPath("v2", ""), "application/yaml", gadgetManifest("v2", "g", list("{name: n%d, size: 1, h: %[1]d}")))
	server.editGadget(v1, "g", list("{name: n%d, size: 2}"))
	server.showsGadget("v2", "g", list("{name: n%d, size: 2, h: %[1]d}"))
}

func TestTheCacheAnswersForEarlierFilesWhileEtcdIsAway(t *testing.T) {
	t.Parallel()
	member := servertest.StartEtcd(t)
	s := local(t, member.Flag())
	server := s.serve(withMinutes.flag(t))
	server.createGadget("v3", "timed", "t: 7200")
	server.Stop()

	byHours := gadgetFiles{specs: withMinutes.specs, steps: strings.ReplaceAll(minutesToSeconds, "60", "3600")}
	server = s.serve(byHours.flag(t))
	member.Stop()
	defer member.Start()
	contains(t, server.get(gadgetPath("v3", "?resourceVersion=0")), `"t":7200`)
}
