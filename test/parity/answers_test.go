//go:build e2e

package parity

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/strata/strata/internal/servertest"
	"github.com/strata/strata/internal/support/treediff"
)

type object = map[string]any

// currentVersion in a body stands for the resourceVersion that the object has on each server.
const currentVersion = "CURRENT_VERSION"

type request struct{ method, path, contentType, accept, body string }

func (r request) String() string {
	return strings.Join(strings.Fields(strings.Join([]string{r.method, r.path, r.contentType, r.accept, r.body}, " ")), " ")
}

func get(path string) request        { return request{method: http.MethodGet, path: path} }
func remove(path string) request     { return request{method: http.MethodDelete, path: path} }
func post(path, body string) request { return request{method: http.MethodPost, path: path, body: body} }
func put(path, body string) request  { return request{method: http.MethodPut, path: path, body: body} }

func patch(path, format, body string) request {
	return request{method: http.MethodPatch, path: path, contentType: "application/" + format, body: body}
}

func apply(path, manager, body string) request {
	return patch(path, "apply-patch+yaml", body).with("fieldManager=" + manager)
}

func (r request) isApply() bool { return r.contentType == "application/apply-patch+yaml" }

// with adds a parameter to the query.
func (r request) with(parameter string) request {
	if strings.Contains(r.path, "?") {
		r.path += "&" + parameter
	} else {
		r.path += "?" + parameter
	}
	return r
}

func (r request) accepting(mediaType string) request {
	r.accept = mediaType
	return r
}

// objectPath is the path without a query or a subresource.
func (r request) objectPath() string {
	path, _, _ := strings.Cut(r.path, "?")
	return strings.TrimSuffix(strings.TrimSuffix(path, "/status"), "/scale")
}

func asJSON(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

type answer struct {
	Code     int
	Warnings []string
	// Body is nil unless the answer is a JSON object.
	Body object
}

func (s server) open(ctx context.Context, t *testing.T, r request) *http.Response {
	t.Helper()
	if strings.Contains(r.body, currentVersion) {
		r.body = strings.ReplaceAll(r.body, currentVersion, cmp.Or(s.send(t, get(r.objectPath())).resourceVersion(), "1"))
	}
	req, err := http.NewRequestWithContext(ctx, r.method, s.url+r.path, strings.NewReader(r.body))
	check(t, err)
	req.Header.Set("Content-Type", cmp.Or(r.contentType, "application/json"))
	req.Header.Set("Accept", cmp.Or(r.accept, "application/json"))
	req.Header.Set("User-Agent", "parity")
	response, err := s.client.Do(req)
	check(t, err)
	return response
}

func (s server) send(t *testing.T, r request) answer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), servertest.WaitTimeout)
	defer cancel()
	response := s.open(ctx, t, r)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	got := answer{Code: response.StatusCode, Warnings: slices.Sorted(slices.Values(response.Header.Values("Warning")))}
	_ = utiljson.Unmarshal(body, &got.Body)
	return got
}

func (a answer) resourceVersion() string {
	metadata, _ := a.Body["metadata"].(object)
	version, _ := metadata["resourceVersion"].(string)
	return version
}

// strictness says how much of two answers must agree.
type strictness int

const (
	// inSubstance is the code, and the refused fields or the whole object.
	inSubstance strictness = iota
	// inFull adds the warnings, and the reason and message of each cause.
	inFull
)

// comparable returns the answer as a tree, without what two servers cannot agree on.
func (a answer) comparable(how strictness) object {
	tree := object{"code": a.Code, "body": withoutIdentity(a.Body)}
	if a.Body["kind"] == "Status" {
		tree["body"] = refusal(a.Body, how)
	}
	// Strata does not warn about an object that it did not create.
	if how == inFull && a.Body["reason"] != "AlreadyExists" {
		tree["warnings"] = withoutValues(strings.Join(a.Warnings, "\n"))
	}
	return tree
}

// A failed CEL rule quotes the value's type in Kubernetes 1.34, and the value in later releases.
var invalidValue = regexp.MustCompile(`Invalid value: (\\?".*?"|[\w.+-]+): `)

func withoutValues(message string) string {
	return invalidValue.ReplaceAllString(message, "Invalid value: ")
}

// refusal leaves out the message, in which Strata adds the way out.
func refusal(status object, how strictness) object {
	details, _ := status["details"].(object)
	causes, _ := details["causes"].([]any)
	named := object{}
	for _, cause := range causes {
		cause := cause.(object)
		// Releases after 1.34 say this beside the cause that names the field.
		if strings.Contains(fmt.Sprint(cause["message"]), "Checked value must be of type") {
			continue
		}
		if how == inFull {
			named[withoutValues(fmt.Sprint(cause["field"], ": ", cause["reason"], ": ", cause["message"]))] = true
		} else {
			named[fmt.Sprint(cause["field"])] = true
		}
	}
	return object{"reason": status["reason"], "causes": named}
}

// withoutIdentity masks UIDs, resourceVersions and times in an object, a list or a table.
func withoutIdentity(body object) object {
	out := object{}
	for name, value := range body {
		switch value := value.(type) {
		case object:
			if out[name] = value; name == "metadata" {
				out[name] = maskMetadata(value)
			} else if name == "object" {
				out[name] = withoutIdentity(value)
			}
		case []any:
			items := slices.Clone(value)
			for i, item := range items {
				if item, ok := item.(object); ok && (name == "items" || name == "rows") {
					items[i] = withoutIdentity(item)
				}
			}
			out[name] = items
		default:
			out[name] = value
		}
	}
	return out
}

func maskMetadata(metadata object) object {
	out := object{}
	for name, value := range metadata {
		out[name] = value
		if value != "" && slices.Contains([]string{"uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "continue"}, name) {
			out[name] = "set"
		}
	}
	// The order of managers follows the seconds at which they wrote.
	if entries, ok := metadata["managedFields"].([]any); ok {
		managers := object{}
		for _, entry := range entries {
			entry := entry.(object)
			managers[fmt.Sprint(entry["manager"], " ", entry["operation"], " ", entry["apiVersion"], " ", entry["subresource"])] = entry["fieldsV1"]
		}
		out["managedFields"] = managers
	}
	return out
}

// differences describes, line by line, where Strata's tree is not kube-apiserver's.
func differences(kube, strata any) string {
	var lines strings.Builder
	for _, d := range treediff.Compare(kube, strata) {
		fmt.Fprintf(&lines, "\t%s: kube-apiserver %.300s, Strata %.300s\n", d.Path, asJSON(d.Before), asJSON(d.After))
	}
	return lines.String()
}

// outcome is what both servers made of one request.
type outcome struct{ kube, strata answer }

func (p *pair) send(t *testing.T, r request) outcome {
	t.Helper()
	return outcome{p.kube.send(t, r), p.strata.send(t, r)}
}

// isMisfit recognises an apply that does not fit the schema, for which Strata
// blames the client and kube-apiserver itself.
func (o outcome) isMisfit() bool {
	return o.kube.Code == http.StatusInternalServerError && strings.HasPrefix(fmt.Sprint(o.kube.Body["message"]), "failed to create typed patch object") &&
		o.strata.Code == http.StatusBadRequest && strings.HasPrefix(fmt.Sprint(o.strata.Body["message"]), "the applied object does not fit")
}

func (o outcome) differences(how strictness) string {
	// For a path that it does not know, kube-apiserver's answer is plain text.
	if o.isMisfit() || o.kube.Body == nil && o.kube.Code == http.StatusNotFound && o.strata.Code == http.StatusNotFound {
		return ""
	}
	lines := differences(o.kube.comparable(how), o.strata.comparable(how))
	if lines == "" || o.kube.Code < http.StatusBadRequest && o.strata.Code < http.StatusBadRequest {
		return lines
	}
	if o.kube.Code != o.strata.Code {
		lines = fmt.Sprintf("\tcode: kube-apiserver %d, Strata %d\n", o.kube.Code, o.strata.Code)
	}
	return lines + fmt.Sprintf("\tkube-apiserver says: %.500v\n\tStrata says: %.500v\n", o.kube.Body["message"], o.strata.Body["message"])
}

// expectSame also states kube-apiserver's code, so that a request cannot miss its point on both servers alike.
func (p *pair) expectSame(t *testing.T, code int, r request) outcome {
	t.Helper()
	o := p.send(t, r)
	if o.kube.Code != code {
		t.Errorf("%v\n\tkube-apiserver gave %d, not %d: %.500v", r, o.kube.Code, code, o.kube.Body["message"])
	} else if lines := o.differences(inFull); lines != "" {
		t.Errorf("%.600v\n%s", r, lines)
	}
	return o
}
