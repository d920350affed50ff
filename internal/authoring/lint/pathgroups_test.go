package lint

import (
	"strings"
	"testing"
)

const (
	splitAddress = `forward: "{'host': self.split(':')[0], 'port': int(self.split(':')[1])}", backward: "self.host + ':' + string(self.port)"`
	addressRule  = "{from: .spec.address, to: {host: .spec.host, port: .spec.listener.port}, " + splitAddress + "}"
	boundsRule   = "{from: [.spec.scaler.max, .spec.max], to: .spec.scaler.max, default: 3}"
)

var (
	beforeGroups = "address: " + text + ", max: " + integer + ", scaler: " + object("max: "+integer)
	afterGroups  = "host: " + text + ", listener: " + object("port: {type: integer, format: int32, default: 80}") + ", scaler: " + object("max: "+integer)
)

func TestEachPathOfARuleIsNamed(t *testing.T) {
	wantFindings(t, run(t, crd(beforeGroups, afterGroups)+rules(addressRule+", "+boundsRule), nil))
}

func TestAPathThatAnotherRuleHasTaken(t *testing.T) {
	wantFindings(t, run(t, crd(beforeGroups, afterGroups)+rules(addressRule+", {from: .spec.max, to: .spec.scaler.max}"), nil),
		"v1: .spec.scaler.max: …the rule on line 17 gives .spec.scaler.max at v2 to .spec.max…[.spec.scaler.max, .spec.max]")
}

func TestAgainstSeesTheOrderOfPaths(t *testing.T) {
	files := crd(beforeGroups, afterGroups) + rules(addressRule+", "+boundsRule)
	wantFindings(t, run(t, files, definitions(t, files)))
	wantFindings(t, run(t, strings.Replace(files, "[.spec.scaler.max, .spec.max]", "[.spec.max, .spec.scaler.max]", 1), definitions(t, files)),
		"v1: .spec.max: …is now .spec.scaler.max by [.spec.max, .spec.scaler.max] to", "v1: .spec.scaler.max: …meaning of its rule changed")
}
