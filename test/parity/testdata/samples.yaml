# Values for the fields of a Widget. A create accepts the good ones, perhaps with
# a warning, and refuses the bad. Random writes to every kind are made of them.
metadata.labels: {good: [{}, {a: "1"}, {a: "2", b: "1"}, null], bad: [{"a b": c}, {a: 1}]}
metadata.annotations: {good: [{}, {note: "x\ny"}], bad: [{"/": a}]}
metadata.finalizers: {good: [[], [example.com/a], [example.com/b, example.com/a], [bare]], bad: [["a b"]]}
metadata.unknown: {good: [1]}
unknown: {good: [{a: 1}]}
spec.unknown: {good: [1, {a: [b]}, null]}
spec.replicas: {good: [0, 1, 2, 10, null], bad: [-1, 11, "1", 1.5, 4294967297]}
spec.low: {good: [1, 5, 9007199254740993]}
spec.high: {good: [2, 6]}
spec.ratio: {good: [0.25, 2.5], bad: [0, 0.3]}
spec.enabled: {good: [true, false], bad: ["true"]}
spec.mode: {good: [Fast, Slow, null], bad: [fast, ""]}
spec.code: {good: [ab, éééé], bad: [a, abcde, AB, "A"]}
spec.since: {good: ["2001-01-01T00:00:00Z", "2001-01-01T01:00:00.500+01:00"], bad: ["2001-01-01", yesterday]}
spec.timeout: {good: [90s, 1h0m], bad: [soon]}
spec.address: {good: [192.0.2.1], bad: [192.0.2.256]}
spec.data: {good: [YQ==], bad: ["%"]}
spec.id: {good: [a, b, ""]}
spec.counter: {good: [1, 2, 3], bad: [0]}
spec.note: {good: [null, "", "<a> & \u0001"], bad: [1]}
spec.tier: {good: [null, basic, gold]}
spec.size: {good: [0, 3, 50%], bad: ["3", 1.5, true, {}]}
spec.retry: {good: [{}, null, {times: 0}, {times: null}, {backoff: {}}, {backoff: {factor: 2, unknown: 1}}], bad: [[], 3]}
spec.source: {good: [{git: a}, {image: b}], bad: [{}, {git: a, image: b}, {git: a, retired: c}]}
spec.args: {good: [[], [a], [a, a, b], null], bad: [[a, b, c, d], [null], [1], a]}
spec.tags: {good: [[], [a], [b], [b, a], [a, c]], bad: [[a, a]]}
spec.ports:
  good:
  - []
  - [{port: 1}]
  - [{port: 1, name: web}]
  - [{port: 2, name: mail, hosts: [a]}, {port: 1, protocol: TCP, name: www}]
  - [{port: 2, hosts: [b]}, {port: 3, protocol: UDP, hosts: []}]
  bad: [[{port: 1}, {port: 1, protocol: TCP}], [{name: a}], [null], [{port: a}]]
spec.limits:
  good: [{}, {a: {}}, {a: {most: 1}}, {a: {most: 2}, b.c/d: {unit: kg}}, {a: null}]
  bad: [{a: {}, b: {}, c: {}, d: {}}, {a: 1}]
spec.selector: {good: [{}, {a: "1"}, {b: "1"}], bad: [{a: 1}]}
spec.free: {good: [{}, {a: 1}, {a: {b: [1, {c: null}]}}, {a: null, d: {}}, {known: {a: 1, pruned: 2}}], bad: [{known: {a: b}}, text]}
spec.anything: {good: [1, text, [], [1, a], {}, {a: {b: 1}}, null]}
spec.template:
  good:
  - {apiVersion: v1, kind: Pod}
  - {apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a: b}, unknown: 1}, spec: {a: 1}}
  - {apiVersion: v1, kind: Pod, metadata: {creationTimestamp: null, labels: {}}}
  bad: [{}, {apiVersion: a/b/c, kind: Pod}, {apiVersion: v1, kind: Pod, metadata: {name: a/b}}, {apiVersion: v1, kind: Pod, metadata: {labels: 1}}]
spec.costly:
  good: [[1, 2]]
  bad: [[-1]]
status.replicas: {good: [0, 2], bad: [-1, a]}
status.selector: {good: [a=b, ""]}
status.phase: {good: [Done, null], bad: [Other]}
status.unknown: {good: [1]}
status.conditions:
  good: [[], [{type: A, status: "True"}], [{type: B, status: "True", reason: r}, {type: A, status: "False"}]]
  bad: [[{type: A}], [{type: A, status: a}, {type: A, status: b}]]
