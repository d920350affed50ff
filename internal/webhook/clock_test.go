package webhook

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// A write that only removes fields may be an apply just after its manager's last apply, and never later.
func TestAnApplyIsToldByTheClustersClock(t *testing.T) {
	for _, applied := range []time.Time{time.Now().Add(-time.Hour), time.Now().Add(time.Hour)} {
		object := func(fields, others, spec string) string {
			return fmt.Sprintf(`{"apiVersion":%q,"kind":"Queue","metadata":{"name":"orders","managedFields":[
				{"apiVersion":%[1]q,"fieldsType":"FieldsV1","manager":"first","operation":"Apply","time":%[2]q,"fieldsV1":{"f:spec":{"f:consumers":{}%[3]s}}}%[4]s]},
				"spec":{"consumers":3%[5]s}}`, wide, applied.UTC().Format(time.RFC3339), fields, others, spec)
		}
		second := `,{"apiVersion":"` + narrow + `","fieldsType":"FieldsV1","manager":"second","operation":"Apply","fieldsV1":{"f:spec":{"f:ttl":{}}}}`
		review := admissionOf("UPDATE", "queues", object("", "", ""), object(`,"f:retention":{"f:seconds":{}}`, second, `,"retention":{"seconds":60}`))
		review = strings.Replace(review, `"uid":"7"`, `"uid":"7","options":{"fieldManager":"first"}`, 1)

		for since, want := range map[time.Duration]string{0: "does not tell whether it is an apply", time.Minute: `"allowed":true`} {
			cluster := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Date", applied.Add(since).UTC().Format(http.TimeFormat))
			}))
			t.Cleanup(cluster.Close)
			h := newHandler(t, nil)
			response, err := (&http.Client{Transport: h.options.Clock.Follow(cluster.Client().Transport)}).Get(cluster.URL)
			if err != nil {
				t.Fatal(err)
			}
			_ = response.Body.Close()
			if body := post(h, MutatePath, review).Body.String(); !strings.Contains(body, want) {
				t.Errorf("%s after an apply at %s, a removal of another manager's field gets %s", since, applied, body)
			}
		}
	}
}
