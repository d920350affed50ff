package lint

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
)

// review is as much of a ConversionReview as a webhook needs.
type review struct {
	Request struct {
		UID               string       `json:"uid"`
		DesiredAPIVersion string       `json:"desiredAPIVersion"`
		Objects           []jsonObject `json:"objects"`
	} `json:"request"`
}

// lampWebhook renames room to roomName, and then lets spoil change each spec or refuse it.
func lampWebhook(spoil func(spec jsonObject, toV2 bool) error, spoilAll func([]jsonObject) []jsonObject) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var r review
		if err := json.NewDecoder(req.Body).Decode(&r); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		result, objects := jsonObject{"status": "Success"}, r.Request.Objects
		for _, object := range objects {
			object["apiVersion"] = r.Request.DesiredAPIVersion
			spec, _ := object["spec"].(jsonObject)
			from, to, toV2 := "roomName", "room", strings.HasSuffix(r.Request.DesiredAPIVersion, "v2")
			if toV2 {
				from, to = to, from
			}
			if room, ok := spec[from]; ok {
				spec[to] = room
			}
			if spec != nil && spoil != nil {
				if err := spoil(spec, toV2); err != nil {
					result = jsonObject{"status": "Failure", "message": err.Error()}
				}
			}
		}
		if spoilAll != nil {
			objects = spoilAll(objects)
		}
		_, _ = io.WriteString(w, toJSON(jsonObject{"response": jsonObject{"uid": r.Request.UID, "result": result, "convertedObjects": objects}}))
	}
}

const lampFields = `watts: {type: integer, minimum: 1, maximum: 99}, dim: {type: boolean}, timeout: {type: string}, mode: {type: string, enum: [A, B], default: A},
	tags: {type: array, x-kubernetes-list-type: atomic, items: {type: string, minLength: 1}}, `

var lampFiles = crd(lampFields+"room: "+text, lampFields+"roomName: "+text) + rules("{from: .spec.room, to: .spec.roomName}")

func runWebhook(t *testing.T, files string, handler http.Handler, timeout time.Duration) *Report {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	webhook, err := NewWebhook(server.URL, "", "")
	if err != nil {
		t.Fatal(err)
	}
	webhook.client.Timeout = timeout
	set, mistakes := read(files)
	return runWith(t, Options{Files: set, Mistakes: mistakes, Webhook: webhook})
}

func TestWebhookDifferences(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(spec jsonObject, toV2 bool) error
		want   []string
		advice string
	}{
		"none": {},
		"another value": {spoil: func(spec jsonObject, toV2 bool) error {
			if spec["watts"] != nil && spec["mode"] == "B" && toV2 {
				spec["watts"] = 100
			}
			return nil
		}, want: []string{`error: v2: .spec.watts: from v1 the webhook gives 100…"spec":{"mode":"B","watts":…}} [webhook-differs at api.yaml:10]`}},
		"an item less": {spoil: func(spec jsonObject, _ bool) error {
			if tags, _ := spec["tags"].([]any); len(tags) > 1 {
				spec["tags"] = tags[:1]
			}
			return nil
		}, want: []string{"error: …: .spec.tags[*]: …the webhook gives nothing"}},
		"a lost field": {spoil: func(spec jsonObject, _ bool) error { delete(spec, "roomName"); return nil },
			want: []string{`warning: v2: .spec.roomName: from v1 the webhook gives nothing…"spec":{"room":"…"}} [webhook-loses`}, advice: "webhook-respells .spec.roomName"},
		"a field that its default replaces": {spoil: func(spec jsonObject, _ bool) error { delete(spec, "mode"); return nil },
			want: []string{`warning: …: .spec.mode: …"spec":{"mode":"B"}}`}},
		"Go types": {spoil: func(spec jsonObject, _ bool) error {
			if spec["dim"] == false {
				delete(spec, "dim")
			}
			timeout, isSet := spec["timeout"].(string)
			if !isSet {
				return nil
			}
			duration, err := time.ParseDuration(timeout)
			spec["timeout"] = duration.String()
			return err
		}, advice: "webhook-stricter .spec.timeout, webhook-stricter .spec.timeout, webhook-respells .spec.dim, webhook-respells .spec.timeout"},
		"a refusal": {spoil: func(spec jsonObject, _ bool) error {
			if spec["dim"] == true {
				return fmt.Errorf("too dark")
			}
			return nil
		}, want: []string{`error: v1: on the way to v2, the webhook fails with "too dark"…"spec":{"dim":true}} [webhook-failed`}},
	} {
		t.Run(name, func(t *testing.T) {
			report := runWebhook(t, lampFiles, lampWebhook(c.spoil, nil), time.Minute)
			if wantFindings(t, report, c.want...); checksOf(report.Advice) != c.advice {
				t.Errorf("want the advice %q, got %q", c.advice, checksOf(report.Advice))
			}
		})
	}
}

func TestAWebhookLosesWhatAVersionCannotShow(t *testing.T) {
	files := crd("a: "+text, "a: "+text+", b: "+integer) + rules("{to: .spec.b}")
	wantFindings(t, runWebhook(t, files, lampWebhook(nil, nil), time.Minute), `warning: v2: .spec.b: after a trip through v1 the webhook gives nothing…"spec":{"b":`)
}

func TestAWebhookThatMisbehavesIsOneFinding(t *testing.T) {
	answering := func(code int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, code) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"answers HTTP 404":                   http.NotFound,
		`fails with HTTP 500 "broken"`:       answering(500, "broken"),
		"answers with no ConversionReview":   answering(200, "<html>"),
		"answers with another uid":           answering(200, `{"response": {"result": {"status": "Success"}}}`),
		"closes the connection":              func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"answers with more or fewer objects": lampWebhook(nil, func(objects []jsonObject) []jsonObject { return objects[1:] }),
		"whose kind is \"Fan\"":              lampWebhook(nil, func(objects []jsonObject) []jsonObject { objects[0]["kind"] = "Fan"; return objects }),
		"when it is sent several objects":    lampWebhook(nil, func(objects []jsonObject) []jsonObject { slices.Reverse(objects); return objects }),
	} {
		t.Run(want, func(t *testing.T) {
			wantFindings(t, runWebhook(t, lampFiles, handler, time.Minute), "error: …"+want+"…[webhook-failed")
		})
	}
	hanging := http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		<-req.Context().Done()
	})
	wantFindings(t, runWebhook(t, lampFiles, hanging, 50*time.Millisecond), "error: …gave no answer within 50ms")
	wantFindings(t, runWebhook(t, crd(""), hanging, time.Minute), "error: no CRD has several versions")
}
