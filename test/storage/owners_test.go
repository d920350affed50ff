package storage

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// ownedFiles returns --api for a kind whose versions v1, v2 and so on have the
// given properties in their spec. rules are those from v1 to v2.
func ownedFiles(t *testing.T, rules string, properties ...string) string {
	text := "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: lamps.example.com}\n" +
		"spec:\n  group: example.com\n  scope: Cluster\n  names: {kind: Lamp, plural: lamps}\n  versions:\n"
	for i, spec := range properties {
		text += fmt.Sprintf("  - {name: v%d, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}\n", i+1, i == 0, spec)
	}
	text += "---\napiVersion: strata.dev/v1\nkind: Conversion\nmetadata: {name: lamps.example.com}\nspec: {steps: [{from: v1, to: v2, rules: [" + rules + "]}]}\n"
	return "--api=" + tempFile(t, text)
}

func lampPath(version string) string { return "/apis/example.com/" + version + "/lamps/it" }

// applyLamp takes the manager's name, which more of the query may follow.
func (s server) applyLamp(code int, manager, version, spec string) string {
	s.t.Helper()
	return s.send(code, http.MethodPatch, lampPath(version)+"?fieldManager="+manager, applyPatch,
		fmt.Sprintf("{apiVersion: example.com/%s, kind: Lamp, metadata: {name: it}, spec: %s}", version, spec))
}

// lampIs expects the spec at a version, and the managers' names.
func (s server) lampIs(version, spec, managers string) {
	s.t.Helper()
	lamp := parse(s.t, s.get(lampPath(version)))
	var want any
	check(s.t, yaml.Unmarshal([]byte(spec), &want))
	same(s.t, "the spec at "+version, fmt.Sprint(lamp.Object["spec"]), fmt.Sprint(want))
	var names []string
	for _, entry := range lamp.GetManagedFields() {
		names = append(names, entry.Manager)
	}
	// The entries are in order of their times, which depend on where a second ends.
	slices.Sort(names)
	same(s.t, "the managers", strings.Join(names, " "), managers)
}

func TestWithdrawingAnItemKeepsTheRestOfAnAtomicList(t *testing.T) {
	t.Parallel()
	const list = "l: {type: array, %s items: {type: object, required: [name], properties: {name: {type: string}}}}"
	server := newSite(t).serve(ownedFiles(t, "", fmt.Sprintf(list, ""), fmt.Sprintf(list, "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],")))
	server.applyLamp(http.StatusCreated, "a", "v1", "{l: [{name: a}, {name: b}]}")
	server.applyLamp(http.StatusConflict, "b", "v2", "{l: [{name: c}]}")
	server.applyLamp(http.StatusOK, "b&force=true", "v2", "{l: [{name: c}]}")
	server.applyLamp(http.StatusOK, "b", "v2", "{}")
	for _, version := range []string{"v1", "v2"} {
		server.lampIs(version, "{l: [{name: a}, {name: b}]}", "b")
	}
}

func TestASetOfObjectsCanBeApplied(t *testing.T) {
	t.Parallel()
	const list = "l: {type: array, %s items: {type: object, x-kubernetes-map-type: atomic, properties: {name: {type: string}}}}"
	const one, both = "{l: [{name: a}]}", "{l: [{name: a}, {name: b}]}"
	server := newSite(t).serve(ownedFiles(t, "", fmt.Sprintf(list, ""), fmt.Sprintf(list, "x-kubernetes-list-type: set,")))
	server.applyLamp(http.StatusCreated, "a", "v1", one)
	server.applyLamp(http.StatusOK, "b", "v2", one)
	contains(t, server.applyLamp(http.StatusConflict, "a", "v1", both), "spec.l")
	server.applyLamp(http.StatusOK, "a&force=true", "v1", both)
	server.lampIs("v2", both, "a")
	contains(t, server.applyLamp(http.StatusUnprocessableEntity, "a", "v2", "{l: [{name: a}, {name: a}]}"), "Duplicate")
}

func TestWithdrawingAnApplyKeepsAFieldOfALaterVersion(t *testing.T) {
	t.Parallel()
	const retention = "retention: {type: object, properties: {seconds: {type: integer}%s}}"
	server := newSite(t).serve(ownedFiles(t, "{from: .spec.ttl, to: .spec.retention.seconds}",
		"ttl: {type: integer}", fmt.Sprintf(retention, ""), fmt.Sprintf(retention, ", messages: {type: integer}")))
	server.applyLamp(http.StatusCreated, "a", "v1", "{ttl: 5}")
	server.applyLamp(http.StatusOK, "b", "v3", "{retention: {messages: 7}}")
	server.applyLamp(http.StatusOK, "a", "v1", "{}")
	server.lampIs("v3", "{retention: {messages: 7}}", "a b")
}
