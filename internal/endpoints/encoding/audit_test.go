package encoding_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/servertest/pooltest"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// decoded parses JSON or YAML, with no ages, and with no managedFields if they are to be omitted.
func decoded(t *testing.T, text []byte, omit bool) (content any) {
	t.Helper()
	if err := yaml.Unmarshal(regexp.MustCompile(`"\d+[sm]\w*"`).ReplaceAll(text, []byte(`"age"`)), &content); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	if omit {
		dropManagedFields(content)
	}
	return content
}

func dropManagedFields(value any) {
	switch value := value.(type) {
	case map[string]any:
		delete(value, "managedFields")
		for _, child := range value {
			dropManagedFields(child)
		}
	case []any:
		for _, item := range value {
			dropManagedFields(item)
		}
	}
}

// recordOf waits for the response object of the audit event with an ID.
func recordOf(t *testing.T, log, id string) (record []byte) {
	t.Helper()
	servertest.Eventually(t, func() error {
		for line := range bytes.Lines(must(os.ReadFile(log))(t)) {
			var event auditv1.Event
			if json.Unmarshal(line, &event) == nil && string(event.AuditID) == id && event.ResponseObject != nil {
				record = event.ResponseObject.Raw
				return nil
			}
		}
		return fmt.Errorf("the audit log has no answer for %s", id)
	})
	return record
}

func TestAuditChangesNoAnswerAndRecordsEach(t *testing.T) {
	const examples = "../../../artifacts/examples/"
	for name, c := range map[string]struct {
		plural, manifest string
		flags            []string
	}{
		"a Go kind":  {plural: "workerpools", manifest: "v1.yaml"},
		"a CRD kind": {plural: "queues", manifest: "queues/v1.yaml", flags: []string{"--api", examples + "crd"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, flags := t.TempDir(), append(c.flags, servertest.StartEtcd(t).Flag())
			policy, log := filepath.Join(dir, "policy"), filepath.Join(dir, "log")
			// Lists in one namespace are recorded without managedFields, and lists of all with them.
			if err := os.WriteFile(policy, []byte(`--- {apiVersion: audit.k8s.io/v1, kind: Policy, rules: [
				{level: RequestResponse, namespaces: [default], omitManagedFields: true}, {level: RequestResponse}]}`), 0o600); err != nil {
				t.Fatal(err)
			}
			plain := newClient(t, servertest.Start(t, pooltest.API(), append(flags, "--encoding-cache-size=0")...).Config)
			audited := newClient(t, servertest.Start(t, pooltest.API(), append(flags, "--audit-policy-file", policy, "--audit-log-path", log)...).Config)

			manifest := must(yaml.YAMLToJSON(must(os.ReadFile(examples + c.manifest))(t)))(t)
			object := decoded(t, manifest, false).(map[string]any)
			base := fmt.Sprint("/apis/", object["apiVersion"])
			omitting, keeping := base+"/namespaces/default/"+c.plural, base+"/"+c.plural
			own := fmt.Sprint(omitting, "/", object["metadata"].(map[string]any)["name"])
			plain.send(http.MethodPost, omitting, asJSON, manifest)

			// Each order is tried on a new revision, as the first request decides what the cache holds.
			for round, paths := range [][]string{{omitting, keeping, own}, {keeping, omitting}} {
				plain.send(http.MethodPatch, own, asJSON, fmt.Appendf(nil, `{"metadata": {"labels": {"round": "r%d"}}}`, round))
				for _, path := range paths {
					for _, accept := range []string{asJSON, asTable} {
						for _, query := range []string{"", "?includeObject=Object"} {
							compareAudited(t, plain, audited, log, path+query, accept, path != keeping)
						}
					}
				}
				watch := audited.open(http.MethodGet, keeping+"?watch=true", asJSON, nil)
				var event json.RawMessage
				if err := json.NewDecoder(watch.Body).Decode(&event); err != nil || !bytes.Contains(event, []byte("managedFields")) {
					t.Errorf("the initial event is %s (%v)", event, err)
				}
				_ = watch.Body.Close()
			}
		})
	}
}

func compareAudited(t *testing.T, plain, audited client, log, path, accept string, omit bool) {
	t.Helper()
	response := audited.open(http.MethodGet, path, accept, nil)
	defer func() { _ = response.Body.Close() }()
	var answer json.RawMessage
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		t.Fatal(err)
	}
	// The revision of a list is etcd's, which the servers' own records raise.
	listRevision := regexp.MustCompile(`"metadata":\{"resourceVersion":"\d+"\}`)
	blank := func(text []byte) []byte { return listRevision.ReplaceAll(text, []byte(`"metadata":{}`)) }
	if diff := cmp.Diff(decoded(t, blank(plain.send(http.MethodGet, path, accept, nil)), false), decoded(t, blank(answer), false)); diff != "" {
		t.Errorf("the answer to %s as %s (-want +got):\n%s", path, accept, diff)
	}
	if diff := cmp.Diff(decoded(t, answer, omit), decoded(t, recordOf(t, log, response.Header.Get("Audit-Id")), false)); diff != "" {
		t.Errorf("the record of %s as %s (-want +got):\n%s", path, accept, diff)
	}
}
