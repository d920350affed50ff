package ownership_test

import "testing"

func TestOwnershipAcrossAListOfPaths(t *testing.T) {
	scaler := "s: " + structOf("max: "+integer+", min: "+integer)
	runScenarios(t, kindOf(t, stepOf(v1, v2, "from: [.spec.s.max, .spec.max], to: .spec.s.max"), scaler+", max: "+integer, scaler), map[string]scenario{
		"the path that counts conflicts": {
			steps:  []step{apply("a", v1, "spec: {max: 5}"), apply("b", v2, "spec: {s: {max: 6}}").conflicts(`"a"`, ".spec.max"), force("b", v2, "spec: {s: {max: 6}}")},
			want:   map[string]string{v1: "spec: {max: 6}"},
			owners: map[string]string{"b Apply v2": "spec.s.max"},
		},
		"a shared value stays until its last owner goes": {
			steps: []step{apply("a", v1, "spec: {max: 5}"), apply("b", v2, "spec: {s: {max: 5}}"), apply("a", v1, "spec: {}"), apply("c", v1, "spec: {max: 6}").conflicts(`"b"`, ".spec.s.max")},
			want:  map[string]string{v1: "spec: {max: 5}", v2: "spec: {s: {max: 5}}"},
		},
		"a path that would count in its place conflicts": {
			steps: []step{apply("a", v1, "spec: {max: 5}"), apply("b", v2, "spec: {s: {max: 5}}"), apply("c", v1, "spec: {s: {max: 6}}").conflicts(`"b"`, ".spec.s.max")},
		},
		"a hidden path is its owner's alone": {
			steps: []step{apply("b", v2, "spec: {s: {max: 3}}"), apply("a", v1, "spec: {max: 5}"), apply("b", v2, "spec: {s: {max: 4}}"), apply("a", v1, "spec: {}")},
			want:  map[string]string{v1: "spec: {s: {max: 4}}"},
		},
		"a hidden path that has an owner outlasts a withdrawal": {
			steps: []step{apply("b", v1, "spec: {s: {max: 3}}"), apply("a", v1, "spec: {max: 5}"), apply("b", v1, "spec: {}")},
			want:  map[string]string{v2: "spec: {s: {max: 5}}"},
		},
		"a withdrawal at the other version": {
			steps: []step{apply("b", v2, "spec: {s: {max: 3}}"), apply("a", v1, "spec: {max: 5}"), apply("b", v2, "spec: {}")},
			want:  map[string]string{v2: "spec: {s: {max: 5}}"},
		},
		"a manager moves": {
			steps:  []step{apply("a", v1, "spec: {max: 5}"), retire(v1, v2)},
			owners: map[string]string{"a Apply v2": "spec.s.max"},
		},
	})
}

func TestOwnershipAcrossNamedPaths(t *testing.T) {
	const rule = `from: .spec.a, to: {host: .spec.host, port: .spec.l.port}, forward: "{'host': self.split(':')[0], 'port': int(self.split(':')[1])}", backward: "self.host + ':' + string(self.port)"`
	runScenarios(t, kindOf(t, stepOf(v1, v2, rule), "a: "+text, "host: "+text+", l: "+structOf("port: "+integer+", tls: "+text)), map[string]scenario{
		"a part conflicts with the whole": {
			steps: []step{apply("a", v1, "spec: {a: 'h:80'}"), apply("b", v2, "spec: {l: {port: 81}}").conflicts(`"a"`, ".spec.a"), apply("b", v2, "spec: {l: {tls: t}}")},
		},
		"the whole conflicts only with the part that changes": {
			steps: []step{apply("a", v2, "spec: {host: h}").warns("no such key: port"), apply("b", v2, "spec: {l: {port: 80}}"), force("c", v1, "spec: {a: 'h:81'}"), apply("c", v1, "spec: {a: 'g:81'}").conflicts(`"a"`, ".spec.host")},
		},
		"a manager changes its version and withdraws": {
			steps: []step{apply("a", v1, "spec: {a: 'h:80'}"), apply("a", v2, "spec: {host: h, l: {port: 81}}"), apply("a", v1, "spec: {}")},
			want:  map[string]string{v2: "spec: {}"},
		},
		"a shared value stays": {
			steps: []step{apply("a", v1, "spec: {a: 'h:80'}"), apply("b", v2, "spec: {host: h, l: {port: 80}}"), apply("b", v2, "spec: {}")},
			want:  map[string]string{v1: "spec: {a: 'h:80'}"},
		},
		"a manager moves": {
			steps:  []step{apply("a", v1, "spec: {a: 'h:80'}"), retire(v1, v2)},
			owners: map[string]string{"a Apply v2": "spec.host spec.l.port"},
		},
	})
}

func TestOwnershipAcrossText(t *testing.T) {
	runScenarios(t, kindOf(t, stepOf(v1, v2, "from: .spec.p, to: .spec.p, convert: YAMLToObject"), "p: "+text, "p: "+structOf(item)), map[string]scenario{
		"a field conflicts with the text": {
			steps: []step{apply("a", v1, "spec: {p: 'name: i # why'}"), apply("b", v2, "spec: {p: {name: j}}").conflicts(`"a"`, ".spec.p"), apply("b", v2, "spec: {p: {name: i}}")},
			want:  map[string]string{v1: "spec: {p: 'name: i # why'}"},
		},
		"a new spelling is no conflict": {
			steps: []step{apply("b", v2, "spec: {p: {name: i}}"), apply("a", v1, "spec: {p: '{name: i}'}"), apply("a", v1, "spec: {p: '{name: j}'}").conflicts(`"b"`, ".spec.p.name")},
		},
		"a manager moves": {
			steps:  []step{apply("a", v1, "spec: {p: '{name: i, port: 1}'}"), retire(v1, v2)},
			owners: map[string]string{"a Apply v2": "spec.p.name spec.p.port"},
		},
	})
}

func TestOwnershipAcrossADefaultWithBothSides(t *testing.T) {
	runScenarios(t, kindOf(t, stepOf(v1, v2, "from: .spec.w, to: .spec.t, default: 30"), "w: "+integer+", o: "+text, "t: "+integer+", o: "+text), map[string]scenario{
		"nobody owns the default": {
			steps: []step{apply("a", v1, "spec: {o: i}"), apply("b", v2, "spec: {t: 5}"), apply("a", v1, "spec: {o: i, w: 6}").conflicts(`"b"`, ".spec.t")},
			want:  map[string]string{v1: "spec: {o: i, w: 5}"},
		},
		"it returns when the value is withdrawn": {
			steps: []step{apply("a", v1, "spec: {o: i, w: 5}"), apply("a", v1, "spec: {o: i}")},
			want:  map[string]string{v1: "spec: {o: i}", v2: "spec: {o: i, t: 30}"},
		},
		"an apply that states it owns it": {
			steps: []step{apply("a", v1, "spec: {o: i}"), apply("b", v2, "spec: {t: 30}"), apply("a", v1, "spec: {o: i, w: 6}").conflicts(`"b"`, ".spec.t")},
			want:  map[string]string{v1: "spec: {o: i}"},
		},
	})
}
