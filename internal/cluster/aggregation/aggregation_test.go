package aggregation

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

func TestServiceFlag(t *testing.T) {
	for text, want := range map[string]Service{
		"ns/name":       {"ns", "name", 443},
		"ns/name:65535": {"ns", "name", 65535},
		"name":          {},
		"/name":         {},
		"ns/a/b":        {},
		"ns/Name":       {},
		"ns/name:":      {},
		"ns/name:0":     {},
		"ns/name:65536": {},
		"ns/name:-1":    {},
	} {
		var got Service
		if err := got.Set(text); got != want || (err != nil) != (want == Service{}) {
			t.Errorf("%q gives %+v and %v, want %+v", text, got, err, want)
		}
	}
}

func FuzzServiceFlag(f *testing.F) {
	for _, seed := range []string{"ns/name", "ns/name:8443", "ns/name:007", ":", "a/b/c:1:2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Service
		if first.Set(text) != nil {
			return
		}
		if err := second.Set(first.String()); err != nil || first != second {
			t.Errorf("%q gives %+v, which reads back as %+v and %v", text, first, second, err)
		}
	})
}

// A host of each age is out of reach, so this one answers only discovery.
func TestOnlyADefinitelyAbsentAPISwitchesAPartOff(t *testing.T) {
	policies := []string{"mutatingadmissionpolicies", "validatingadmissionpolicies"}
	for title, test := range map[string]struct {
		admission   []string
		flowControl int
		absent      []string
		fails       bool
	}{
		"newest":      {admission: policies, flowControl: http.StatusOK},
		"1.34":        {admission: policies[1:], flowControl: http.StatusOK, absent: []string{"MutatingAdmissionPolicy"}},
		"1.28":        {flowControl: http.StatusNotFound, absent: []string{"MutatingAdmissionPolicy", "ValidatingAdmissionPolicy", "PriorityAndFairness"}},
		"unavailable": {admission: policies, flowControl: http.StatusServiceUnavailable, fails: true},
		"forbidden":   {admission: policies, flowControl: http.StatusForbidden, fails: true},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			refusals := 0
			host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				names := test.admission
				if r.URL.Path == "/apis/"+flowControlGroup+"/v1" {
					if names = []string{"flowschemas"}; test.flowControl != http.StatusOK {
						if refusals++; refusals == 2 {
							cancel()
						}
						w.WriteHeader(test.flowControl)
						return
					}
				}
				var list metav1.APIResourceList
				for _, name := range names {
					list.APIResources = append(list.APIResources, metav1.APIResource{Name: name})
				}
				w.Header().Set("Content-Type", "application/json")
				_ = json.NewEncoder(w).Encode(list)
			}))
			defer host.Close()
			absent, err := absentAPIs(ctx, discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: host.URL}))
			if !slices.Equal(absent, test.absent) || (err != nil) != test.fails {
				t.Errorf("got %v and %v, want %v and failure %v", absent, err, test.absent, test.fails)
			}
		})
	}
}

func TestTooOldAHostIsRefused(t *testing.T) {
	for release, refused := range map[string]bool{"v1.25.3": true, "v1.29.15+k3s1": true, "v1.30.0-eks-1": false, "v1.34.3": false, "": false} {
		host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(map[string]string{"gitVersion": release})
		}))
		if err := checkRelease(t.Context(), discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: host.URL})); (err != nil) != refused {
			t.Errorf("%q: %v", release, err)
		}
		host.Close()
	}
}
