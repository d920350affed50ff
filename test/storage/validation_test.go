package storage

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const (
	v2         = "v2"
	thingGroup = "things.example.com"
)

// thing is a kind with two versions, each given as the schema of its spec without the type.
type thing struct {
	v1, v2 string
	// rules are those of its Conversion, if it has one.
	rules string
	test  func(things)
}

func (k thing) files(name string) string {
	version := func(name, spec string) string {
		return fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, %s}}}}}", name, name == v1, spec)
	}
	text := fmt.Sprintf("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.%[2]s}, "+
		"spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]ss, kind: %[3]s}, versions: [%[4]s, %[5]s]}}\n",
		strings.ToLower(name), thingGroup, name, version(v1, k.v1), version(v2, k.v2))
	if k.rules != "" {
		text += fmt.Sprintf("---\n{apiVersion: strata.dev/v1, kind: Conversion, metadata: {name: %ss.%s}, spec: {steps: [{from: v1, to: v2, rules: [%s]}]}}\n",
			strings.ToLower(name), thingGroup, k.rules)
	}
	return text
}

// things is a client of one such kind.
type things struct {
	server
	kind string
}

func (c things) path(version, rest string) string {
	return "/apis/" + thingGroup + "/" + version + "/namespaces/default/" + strings.ToLower(c.kind) + "s" + rest
}

func (c things) manifest(version, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: %s/%s, kind: %s, metadata: {%s}, spec: {%s}}", thingGroup, version, c.kind, metadata, spec)
}

func (c things) create(code int, version, name, spec string) string {
	c.t.Helper()
	return c.send(code, http.MethodPost, c.path(version, ""), "application/yaml", c.manifest(version, "name: "+name+", finalizers: [example.com/a, example.com/b]", spec))
}

// edit sends a merge patch of the spec.
func (c things) edit(code int, version, name, spec string) string {
	c.t.Helper()
	patch, err := parse(c.t, "{kind: "+c.kind+", spec: {"+spec+"}}").MarshalJSON()
	check(c.t, err)
	return c.send(code, http.MethodPatch, c.path(version, "/"+name), mergePatch, string(patch))
}

// ends shows that an object can be written back unchanged at both versions, and deleted.
func (c things) ends(name string) {
	c.t.Helper()
	for _, version := range []string{v1, v2} {
		read := c.get(c.path(version, "/"+name))
		same(c.t, "the object written back at "+version, c.send(http.StatusOK, http.MethodPut, c.path(version, "/"+name+"?fieldValidation=Strict"), "", read), read)
	}
	c.send(http.StatusOK, http.MethodDelete, c.path(v2, "/"+name), "", "")
	c.patch(c.path(v1, "/"+name), `{"metadata":{"finalizers":["example.com/a"]}}`)
	c.patch(c.path(v2, "/"+name), `{"metadata":{"finalizers":null}}`)
	c.send(http.StatusNotFound, http.MethodGet, c.path(v1, "/"+name), "", "")
}

func repeated(n int, item func(int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

const (
	textField    = "{type: string}"
	integerField = "{type: integer}"
	freeField    = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	keyedByType  = "type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [type]"

	accepted, created, invalid = http.StatusOK, http.StatusCreated, http.StatusUnprocessableEntity
)

var faultyThings = map[string]thing{
	"Item": {
		v1: "properties: {l: {" + keyedByType + ", items: {type: object, required: [type], properties: {type: " + textField + ", port: " + integerField + "}}}}",
		v2: "properties: {l: {" + keyedByType + ", items: {type: object, required: [type, reason], properties: {type: " + textField + ", reason: " + textField + ", port: {type: integer, maximum: 9}}}}}",
		test: func(c things) {
			c.create(created, v1, "a", "l: [{type: A, port: 10}]")
			contains(c.t, c.edit(invalid, v2, "a", "l: [{type: A, port: 10}, {type: B}]"), "spec.l[1].reason")
			contains(c.t, c.edit(invalid, v2, "a", "l: [{type: A, port: 10}, {type: B, reason: r, port: 10}]"), "spec.l[1].port")
			c.edit(accepted, v2, "a", "l: [{type: B, reason: r}, {type: A, port: 9}]")
			// v1 cannot give a reason, and has no maximum, whatever it hides of the other items.
			c.edit(accepted, v1, "a", "l: [{type: B, port: 11}, {type: A}, {type: C}]")
			c.ends("a")
		},
	},
	"Budget": {
		v1: "properties: {l: {type: array, items: " + integerField + "}, z: " + textField + "}",
		v2: "properties: {l: {type: array, maxItems: 50, items: " + integerField + ", x-kubernetes-validations: [{rule: 'self.all(a, self.exists_one(b, a == b))'}]}, " +
			`z: {type: string, x-kubernetes-validations: [{rule: "self != 'bad'"}]}}`,
		test: func(c things) {
			c.create(created, v1, "a", "l: "+repeated(600, func(i int) string { return fmt.Sprint(i) }))
			contains(c.t, c.edit(invalid, v2, "a", "z: bad"), "spec.z")
			c.edit(accepted, v2, "a", "z: good")
			c.ends("a")
		},
	},
	"Transition": {
		v1: "properties: {a: " + integerField + "}",
		v2: "required: [h], x-kubernetes-validations: [{rule: self.h == oldSelf.h}], properties: {a: " + integerField + ", h: " + integerField + "}",
		test: func(c things) {
			c.create(created, v1, "a", "a: 1")
			c.edit(accepted, v2, "a", "a: 2")
			c.ends("a")
			c.create(created, v1, "b", "a: 1")
			c.edit(accepted, v2, "b", "h: 1")
			c.edit(invalid, v2, "b", "h: 2")
			c.edit(accepted, v1, "b", "a: 2")
		},
	},
	"Source": {
		v1: "properties: {git: " + textField + ", size: " + integerField + "}",
		v2: "properties: {git: " + textField + ", oci: " + textField + ", size: {type: integer, maximum: 9}, limit: " + integerField + ", locked: {type: boolean}}, x-kubernetes-validations: [" +
			"{rule: has(self.git) != has(self.oci)}, {rule: '!has(self.limit) || self.size <= self.limit'}, {rule: '!has(self.locked) || self.size == oldSelf.size'}]",
		test: func(c things) {
			c.create(created, v2, "a", "oci: o")
			contains(c.t, c.edit(invalid, v1, "a", "git: g"), "has(self.git) != has(self.oci)", "v1 does not show", "change the object at v2")
			c.edit(accepted, v1, "a", "size: 10")
			c.ends("a")
			c.create(created, v2, "limited", "git: g, size: 1, limit: 5")
			c.edit(invalid, v1, "limited", "size: 6")
			// This breaks a rule of v2 too, but through no hidden field.
			c.edit(accepted, v1, "limited", "size: 5, git: null")
			c.create(created, v2, "locked", "git: g, size: 1, locked: true")
			c.edit(invalid, v1, "locked", "size: 2")
			c.edit(accepted, v1, "locked", "git: other")
		},
	},
	"Frozen": {
		v1: "properties: {a: " + integerField + "}",
		v2: "x-kubernetes-validations: [{rule: '!has(oldSelf.frozen)'}], properties: {a: " + integerField + ", frozen: {type: boolean}}",
		test: func(c things) {
			c.create(created, v2, "a", "a: 1, frozen: true")
			c.edit(invalid, v2, "a", "a: 2")
			c.edit(invalid, v1, "a", "a: 2")
			c.ends("a")
		},
	},
	"Key": {
		v1: "properties: {l: {type: array, items: {type: object, properties: {type: " + textField + ", port: " + integerField + "}}}, s: {type: array, items: " + textField + "}}",
		v2: "properties: {l: {" + keyedByType + ", items: {type: object, required: [type], properties: {type: " + textField + ", port: " + integerField + "}}}, " +
			"s: {type: array, x-kubernetes-list-type: set, items: " + textField + "}}",
		test: func(c things) {
			c.create(created, v1, "a", "l: [{type: A}, {type: A, port: 1}], s: [a, a]")
			c.edit(accepted, v2, "a", "l: [{type: B}, {type: A}, {type: A, port: 2}], s: [a, b, a]")
			contains(c.t, c.edit(invalid, v2, "a", "s: [a, b, a, b]"), "spec.s[3]")
			c.ends("a")
			c.create(created, v1, "keyless", "l: [{port: 1}]")
			// v2 does not show an item without its key.
			c.edit(invalid, v2, "keyless", "l: [{port: 1}]")
			contains(c.t, c.edit(accepted, v2, "keyless", "l: [{type: A}]"), `"l":[{"type":"A"}]`)
			c.ends("keyless")
		},
	},
	"Scalar": {
		v1: "properties: {time: " + textField + ", mode: " + textField + ", size: " + integerField + ", note: {type: string, nullable: true}, m: " + freeField + "}",
		v2: "properties: {time: {type: string, format: date-time, x-kubernetes-validations: [{rule: self >= oldSelf}]}, mode: {type: string, enum: [A]}, size: {type: integer, format: int32}, " +
			"note: " + textField + ", m: {type: object, maxProperties: 1, additionalProperties: {type: string, pattern: '^a'}}}",
		test: func(c things) {
			c.create(created, v1, "a", "time: soon, mode: B, size: 9000000000, note: null, m: {a: b, c: d, e: 1}")
			c.edit(accepted, v2, "a", "m: {a: a}")
			contains(c.t, c.edit(invalid, v2, "a", "m: {f: a}"), "spec.m")
			c.ends("a")
			c.create(created, v1, "b", "time: soon")
			c.edit(invalid, v2, "b", "time: later")
			c.edit(accepted, v2, "b", "time: '2030-01-01T00:00:00Z'")
		},
	},
	"Union": {
		v1: "properties: {git: " + textField + "}",
		v2: "oneOf: [{required: [git]}, {required: [oci]}], properties: {git: " + textField + ", oci: " + textField + "}",
		test: func(c things) {
			c.create(created, v2, "a", "oci: o")
			contains(c.t, c.edit(invalid, v1, "a", "git: g"), "oneOf")
		},
	},
	"Generated": {
		v1: "properties: {host: " + textField + "}", v2: "properties: {host: " + textField + "}",
		rules: `{from: .spec.host, to: .spec.host, forward: "object.metadata.name + '.' + self", backward: "self.split('.')[1]"}`,
		test: func(c things) {
			name := parse(c.t, c.send(created, http.MethodPost, c.path(v1, ""), "application/yaml", c.manifest(v1, "generateName: a-", "host: h"))).GetName()
			contains(c.t, c.get(c.path(v2, "/"+name)), `"host":"`+name+`.h"`)
		},
	},
	"Revival": {
		v1: "properties: {a: " + integerField + "}", v2: "properties: {a: " + integerField + "}",
		test: func(c things) {
			contains(c.t, c.send(http.StatusConflict, http.MethodPatch, c.path(v1, "/a?fieldManager=m"), applyPatch, c.manifest(v1, "name: a, uid: gone", "a: 1")), "uid gone")
			c.send(http.StatusNotFound, http.MethodGet, c.path(v1, "/a"), "", "")
		},
	},
	"Growth": {
		v1: "properties: {l: {type: array, items: {type: object}}}",
		v2: "properties: {l: {type: array, items: {type: object, properties: {d: {type: string, default: " + strings.Repeat("d", 600) + "}}}}}",
		test: func(c things) {
			empty := func(int) string { return "{}" }
			contains(c.t, c.create(http.StatusRequestEntityTooLarge, v1, "a", "l: "+repeated(6000, empty)), "bytes at v2")
			c.create(created, v1, "a", "l: "+repeated(1000, empty))
			c.edit(http.StatusRequestEntityTooLarge, v1, "a", "l: "+repeated(2000, empty))
			c.ends("a")
		},
	},
	"Depth": {
		v1: "properties: {free: " + freeField + "}", v2: "properties: {free: " + freeField + "}",
		test: func(c things) {
			nested := func(n int) string { return "free: " + strings.Repeat("{a: ", n) + "1" + strings.Repeat("}", n) }
			contains(c.t, c.create(http.StatusBadRequest, v1, "a", nested(94)), "with its managedFields", "100 levels")
			c.create(created, v1, "a", nested(93))
			c.ends("a")
		},
	},
	"Nesting": {
		v1: "properties: {free: " + freeField + "}", v2: "properties: {inner: {type: object, properties: {free: " + freeField + "}}}",
		rules: "{from: .spec.free, to: .spec.inner.free}",
		test: func(c things) {
			// managedFields do not look into a list, so only the view at v2 is too deep.
			nested := func(n int) string { return "free: {a: " + strings.Repeat("[", n) + strings.Repeat("]", n) + "}" }
			contains(c.t, c.create(http.StatusBadRequest, v1, "a", nested(97)), "at v2", "100 levels")
			c.create(created, v1, "a", nested(96))
			c.ends("a")
		},
	},
	"Template": {
		v1: "properties: {t: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}}",
		v2: "properties: {t: " + freeField + "}",
		test: func(c things) {
			for name, embedded := range map[string]struct{ sent, atV1 string }{
				"a": {"kind: Pod, metadata: {name: p, creationTimestamp: null}", "kind: Pod, metadata: {name: p}"},
				"b": {"kind: Pod, metadata: {name: p, labels: {}, other: 1, annotations: 5}", "kind: Pod, metadata: {name: p}"},
				"c": {"kind: 5, metadata: text", ""},
				"d": {"kind: Pod, metadata: {creationTimestamp: '2030-01-01T01:00:00+01:00'}", "kind: Pod, metadata: {creationTimestamp: '2030-01-01T00:00:00Z'}"},
			} {
				shows := func(version, fields string) {
					c.t.Helper()
					same(c.t, name+" at "+version, parse(c.t, c.get(c.path(version, "/"+name))).Object["spec"], parse(c.t, "{kind: A, spec: {t: {"+fields+"}}}").Object["spec"])
				}
				c.create(created, v2, name, "t: {apiVersion: v1, "+embedded.sent+"}")
				shows(v1, "apiVersion: v1, "+embedded.atV1)
				c.edit(accepted, v1, name, "t: {apiVersion: v2}")
				shows(v2, "apiVersion: v2, "+embedded.sent)
				c.ends(name)
			}
		},
	},
}

func TestAWriteIsRefusedForTheFaultsThatItAdds(t *testing.T) {
	t.Parallel()
	for _, stored := range []string{v1, v2} {
		t.Run("stored at "+stored, func(t *testing.T) {
			var files string
			var flags []string
			for name, k := range faultyThings {
				files += k.files(name)
				flags = append(flags, "--storage-version="+strings.ToLower(name)+"s="+stored)
			}
			running := newSite(t).serve(append(flags, "--api="+tempFile(t, files))...)
			for name, k := range faultyThings {
				t.Run(name, func(t *testing.T) { k.test(things{server{running.Server, t}, name}) })
			}
		})
	}
}

func TestAnObjectOutlivesTheVersionThatAcceptedIt(t *testing.T) {
	t.Parallel()
	s, k := newSite(t), faultyThings["Transition"]
	c := things{s.serve("--api="+tempFile(t, k.files("Thing")), "--storage-version=things=v2"), "Thing"}
	c.create(created, v1, "a", "a: 1")
	c.Stop()

	files := k.files("Thing")
	files = files[:strings.Index(files, "{name: v1,")] + strings.Replace(files[strings.Index(files, "{name: v2,"):], "storage: false", "storage: true", 1)
	c.server = s.serve("--api=" + tempFile(t, files))
	c.send(accepted, http.MethodPut, c.path(v2, "/a"), "", c.get(c.path(v2, "/a")))
	c.edit(accepted, v2, "a", "a: 2")
	c.send(accepted, http.MethodDelete, c.path(v2, "/a"), "", "")
	c.patch(c.path(v2, "/a"), `{"metadata":{"finalizers":null}}`)
	c.send(http.StatusNotFound, http.MethodGet, c.path(v2, "/a"), "", "")
}
