package ownership_test

import (
	"sync"
	"testing"

	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/kind/crdfiles"
)

var pipelines = sync.OnceValue(func() *kind.Kind {
	return must(must(crdfiles.Read("testdata/pipelines.yaml")).Definitions[0].Kind())
})

// atV1 and atV2 return a spec with the version's defaults beside the given fields.
func atV1(fields string) string { return "spec: {size: 1, retention: 7, " + fields + "}" }
func atV2(fields string) string { return "spec: {replicas: 1, retention: 7, " + fields + "}" }

// founded keeps the spec there, and settles the default that differs between versions.
var founded = apply("founder", v1, "spec: {retention: 7}")

func TestConflictsAcrossRules(t *testing.T) {
	scenarios := map[string]scenario{
		"parts of a string have owners of their own": {
			steps: []step{
				founded,
				apply("a", v2, "spec: {schedule: {minute: '5'}}"),
				apply("b", v3, "spec: {schedule: {hour: '4'}}"),
				apply("c", v1, "spec: {schedule: '6 4 * * *'}").conflicts("1 conflict", `"a"`, "spec.schedule.minute"),
				apply("c", v1, "spec: {schedule: '5 * * * *'}").conflicts("1 conflict", `"b"`, "spec.schedule.hour"),
				apply("c", v1, "spec: {schedule: '5 4 * * *'}"),
			},
		},
		"hidden fields of one item do not conflict": {
			steps: []step{
				founded,
				apply("a", v1, "spec: {ports: [{name: web, legacy: true}]}"),
				apply("b", v3, "spec: {network: {endpoints: [{name: web, tls: true}]}}"),
				apply("c", v2, "spec: {endpoints: [{name: web, tls: false}]}").conflicts("1 conflict", `"b"`),
			},
			want: map[string]string{v1: atV1("ports: [{name: web, legacy: true}]"), v2: atV2("endpoints: [{name: web, tls: true}]")},
		},
		"an atomic list is shared by what each version shows of it": {
			steps: []step{
				founded,
				apply("a", v2, "spec: {steps: [{name: build, image: a, retries: 2}]}"),
				apply("b", v1, "spec: {steps: [{name: build, image: a, tty: true}]}"),
				apply("b", v1, "spec: {steps: [{name: build, image: b, tty: true}]}").conflicts(`"a"`, "spec.steps"),
				force("b", v1, "spec: {steps: [{name: lint}, {name: build, image: b}]}"),
			},
			want:   map[string]string{v2: atV2("steps: [{name: lint}, {name: build, image: b, retries: 2}]")},
			owners: map[string]string{"founder Apply v1": "spec.retention", "b Apply v1": "spec.steps"},
		},
		"a value that a version hides is not overwritten unasked": {
			steps: []step{
				founded,
				apply("a", v2, "spec: {mode: Paranoid}"),
				apply("b", v1, "spec: {mode: safe}").conflicts(`"a"`, "spec.mode"),
			},
		},
		"cleared owners come back although no version shows everything": {
			steps: []step{
				apply("a", v1, "spec: {notifyEmail: a, ports: [{name: web, legacy: true}], steps: [{name: build}]}"),
				apply("b", v2, "spec: {key: {algorithm: RSA}, steps: [{name: build, retries: 1}]}"),
				patch("admin", v1, "metadata: {managedFields: [{}]}"),
				apply("c", v3, "spec: {timeoutSeconds: 1}"),
				apply("d", v1, "spec: {notifyEmail: d}").conflicts("1 conflict", "before-first-apply"),
				apply("d", v1, "spec: {ports: [{name: web, legacy: false}]}").conflicts("1 conflict", "before-first-apply"),
				apply("d", v1, "spec: {size: 2}").conflicts("1 conflict", "before-first-apply"),
				apply("d", v2, "spec: {key: {algorithm: ECDSA}}").conflicts("1 conflict", "before-first-apply"),
			},
		},
		"a create owns bare parents and empty values": {
			steps: []step{patch("a", v1, "spec: {cache: {}, notifyEmail: '', tags: [], hooks: [], env: {X: ''}}")},
			owners: map[string]string{
				"a Update v1": "spec spec.size spec.retention spec.cache spec.notifyEmail spec.tags spec.hooks spec.env spec.env.X",
			},
		},
	}
	for name, same := range sameFields {
		scenarios[name] = scenario{steps: []step{
			founded,
			apply("a", v1, "spec: {"+same.old+"}"),
			apply("b", v3, "spec: {"+same.other+"}").conflicts(`"a" using ci.example.com/v1`),
			apply("b", v3, "spec: {"+same.new+"}"),
			apply("b", v3, "spec: {"+same.new+"}").writesNothing(),
			apply("a", v1, "spec: {"+same.old+"}").writesNothing(),
		}}
	}
	runScenarios(t, pipelines(), scenarios)
}

// sameFields has a field at v1, the same at v3, and another value for it there.
var sameFields = map[string]struct{ old, new, other string }{
	"two renames":           {"size: 3", "workers: 3", "workers: 4"},
	"a move":                {"keySize: 256", "key: {size: 256}", "key: {size: 512}"},
	"a mapped value":        {"mode: fast", "mode: Fast", "mode: Safe"},
	"a duration":            {"timeout: 10m", "timeoutSeconds: 600", "timeoutSeconds: 60"},
	"a map and a list":      {"env: {X: x}", "env: [{name: X, value: x}]", "env: [{name: X, value: z}]"},
	"CEL":                   {"schedule: '5 4 * * *'", "schedule: {minute: '5', hour: '4'}", "schedule: {hour: '3'}"},
	"a moved list":          {"ports: [{name: web, port: 80}]", "network: {endpoints: [{name: web, port: 80}]}", "network: {endpoints: [{name: web, port: 81}]}"},
	"a list with no keys":   {"hooks: [{url: a}]", "hooks: [{url: a}]", "hooks: [{url: b}]"},
	"an empty string":       {"cache: {path: ''}", "cache: {path: ''}", "cache: {path: a}"},
	"a zero beside a count": {"size: 0", "workers: 0", "workers: 1"},
}

func TestPruningAcrossRules(t *testing.T) {
	scenarios := map[string]scenario{
		"a part of a string is dropped while moving": {
			steps:  []step{founded, apply("a", v1, "spec: {schedule: '5 4 * * *'}"), apply("a", v2, "spec: {schedule: {minute: '5'}}")},
			want:   map[string]string{v1: atV1("schedule: '5 * * * *'")},
			owners: map[string]string{"founder Apply v1": "spec.retention", "a Apply v2": "spec.schedule.minute"},
		},
		"a string stays in the part that is shared": {
			steps: []step{founded, apply("a", v1, "spec: {schedule: '5 4 * * *'}"), apply("b", v3, "spec: {schedule: {hour: '4'}}"), apply("a", v1, "")},
			want:  map[string]string{v1: atV1("schedule: '* 4 * * *'")},
		},
		"a move leaves another manager's part of a string": {
			steps: []step{founded, apply("a", v2, "spec: {schedule: {minute: '5'}}"), apply("b", v2, "spec: {schedule: {hour: '4'}}"), apply("a", v1, "")},
			want:  map[string]string{v1: atV1("schedule: '* 4 * * *'")},
		},
		"a move to a newer version gives up what only the older has": {
			steps: []step{
				founded,
				apply("a", v1, "spec: {notifyEmail: a, keySize: 256, ports: [{name: web, legacy: true}]}"),
				apply("a", v2, "spec: {endpoints: [{name: web}]}").warns(`omits of spec.notifyEmail, spec.ports[name="web"].legacy`),
			},
			want: map[string]string{v1: atV1("ports: [{name: web}]"), v2: atV2("endpoints: [{name: web}]")},
		},
		"a move gives up the hidden fields in an atomic list": {
			steps: []step{
				founded,
				apply("a", v2, "spec: {steps: [{name: build, retries: 2}], hooks: [{url: a, secret: s}]}"),
				apply("a", v1, "spec: {steps: [{name: build}], hooks: [{url: a}]}").warns("omits of spec.hooks, spec.steps"),
			},
			want: map[string]string{v2: atV2("steps: [{name: build}], hooks: [{url: a}]")},
		},
		"a move gives up a value that the version hides": {
			steps: []step{founded, apply("a", v2, "spec: {mode: Paranoid}"), apply("a", v1, "").warns("omits of spec.mode")},
			want:  map[string]string{v2: atV2("")},
		},
		"a parent stays for another manager's hidden field": {
			steps: []step{
				founded,
				apply("a", v1, "spec: {cache: {path: a}, keySize: 256}"),
				apply("b", v2, "spec: {cache: {shared: true}, key: {algorithm: RSA}}"),
				apply("a", v1, ""),
			},
			want: map[string]string{v2: atV2("cache: {shared: true}, key: {algorithm: RSA}")},
		},
		"unless it loses a required field": {
			steps: []step{
				founded,
				apply("a", v1, "spec: {volume: {class: ssd}}"),
				apply("b", v2, "spec: {volume: {encrypted: true}}"),
				apply("a", v1, "").warns("also removes", "encrypted"),
			},
			want:   map[string]string{v2: atV2("")},
			owners: map[string]string{"founder Apply v1": "spec.retention"},
		},
		"an item stays for its owner, without the fields that were given up": {
			steps: []step{
				founded,
				apply("a", v1, "spec: {ports: [{name: web, port: 80, legacy: true}, {name: admin}]}"),
				apply("b", v3, "spec: {network: {endpoints: [{name: web, tls: true}]}}"),
				apply("a", v1, ""),
			},
			want: map[string]string{v1: atV1("ports: [{name: web}]"), v2: atV2("endpoints: [{name: web, tls: true}]")},
		},
		"an item goes with a hidden field that was patched into it": {
			steps: []step{
				founded,
				apply("a", v1, "spec: {ports: [{name: web}]}"),
				patch("b", v2, "spec: {endpoints: [{name: web, tls: true}]}"),
				apply("a", v1, "").warns("also removes", "tls"),
			},
			want:   map[string]string{v2: atV2("")},
			owners: map[string]string{"founder Apply v1": "spec.retention"},
		},
		"an applied empty parent stays": {
			steps: []step{founded, apply("a", v2, "spec: {cache: {}}"), apply("b", v2, "spec: {cache: {path: a}}"), apply("c", v1, "spec: {cache: {path: a}}"),
				apply("b", v2, ""), apply("c", v1, "")},
			want: map[string]string{v2: atV2("cache: {}")},
		},
		"a parent that its creator left empty goes": {
			steps: []step{founded, patch("a", v2, "spec: {cache: {path: a}}"), force("b", v2, "spec: {cache: {path: b}}"), apply("b", v2, "")},
			want:  map[string]string{v2: atV2("")},
		},
		"a shared value stays although it is another version's default": {
			steps: []step{apply("a", v1, "spec: {retention: 30}"), apply("b", v2, "spec: {retention: 30}"), apply("a", v1, "spec: {size: 1}")},
			want:  map[string]string{v1: "spec: {size: 1, retention: 30}"},
		},
		"a pruned field gets the default of the applied version": {
			steps: []step{apply("a", v1, "spec: {retention: 9}"), apply("a", v2, "spec: {replicas: 1}")},
			want:  map[string]string{v1: "spec: {size: 1, retention: 30}"},
		},
		"status moves too": {
			steps: []step{
				founded,
				apply("a/status", v2, "status: {readyReplicas: 1, phase: Running}"),
				apply("a/status", v1, "status: {ready: 1}").warns("omits of status.phase"),
			},
			want: map[string]string{v2: atV2("") + ", status: {readyReplicas: 1}"},
		},
	}
	for name, same := range sameFields {
		old, kept := apply("a", v1, "spec: {"+same.old+"}"), map[string]string{v1: asFields(mergePatch(parse(atV1("")), parse("spec: {"+same.old+"}")))}
		shared := apply("b", v3, "spec: {"+same.new+"}")
		scenarios[name+" stays while shared"] = scenario{steps: []step{founded, old, shared, apply("a", v1, "")}, want: kept}
		scenarios[name+" stays while shared the other way"] = scenario{steps: []step{founded, old, shared, apply("b", v3, "")}, want: kept}
		scenarios[name+" stays as it is spelled while moving"] = scenario{steps: []step{founded, old, apply("a", v3, "spec: {"+same.new+"}")}, want: kept}
		gone := map[string]string{v1: atV1(""), v2: atV2("")}
		scenarios[name+" goes with its last owner"] = scenario{steps: []step{founded, old, shared, apply("a", v1, ""), apply("b", v3, "")}, want: gone}
		scenarios[name+" goes while moving"] = scenario{steps: []step{founded, old, apply("a", v3, "")}, want: gone}
		scenarios[name+" conflicts and goes after its manager is moved"] = scenario{want: gone, steps: []step{
			founded, old, retire(v1, v3), apply("b", v3, "spec: {"+same.other+"}").conflicts(`"a"`), apply("a", v3, "")}}
	}
	runScenarios(t, pipelines(), scenarios)
}

func asFields(content object) string {
	text := asJSON(content)
	return text[1 : len(text)-1]
}

func TestMovingManagersAcrossRules(t *testing.T) {
	runScenarios(t, pipelines(), map[string]scenario{
		"a creator keeps its defaults and its parents": {
			steps: []step{
				patch("a", v1, "spec: {timeout: 10m, notifyEmail: a, cache: {}, ports: [{name: web, legacy: true}], tags: [x]}"),
				retire(v1, v2).warns("spec.notifyEmail", `spec.ports[name="web"].legacy`),
			},
			want: map[string]string{v1: atV1("timeout: 10m, notifyEmail: a, cache: {}, ports: [{name: web, legacy: true}], tags: [x]")},
			owners: map[string]string{"a Update v2": "spec spec.replicas spec.retention spec.timeoutSeconds spec.cache spec.tags spec.tags[=x] " +
				"spec.endpoints spec.endpoints[name=web] spec.endpoints[name=web].name"},
		},
	})
}
