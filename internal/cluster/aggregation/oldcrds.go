package aggregation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/etcd/liveservers"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/store"
)

const (
	// crdCheckInterval is how often the CRDs of an adopted group are read. It is long because CRDs are large, and admission keeps them unserved in between.
	crdCheckInterval = 5 * time.Minute
	// maxReviewBytes holds a CRD of the largest size that the host takes, before and after a change.
	maxReviewBytes = 8 << 20
)

// crdCheck is the outcome of a look at a group's CRDs, under one revision of its record.
type crdCheck struct {
	at       time.Time
	revision int64
	hidden   bool
}

var errGroupMoved = errors.New("the group has begun to move")

// routedToServers reports whether a group is registered, and no CRD still has the APIService of one of these versions.
func (a *apiServices) routedToServers(versions []schema.GroupVersion, existing map[schema.GroupVersion]*apiregistrationv1.APIService) bool {
	registered := slices.DeleteFunc(slices.Clone(versions), func(gv schema.GroupVersion) bool { return existing[gv] == nil })
	return len(registered) > 0 && !slices.ContainsFunc(registered, func(gv schema.GroupVersion) bool { return !a.isOurs(existing[gv]) })
}

// hideCRDs makes the CRDs of an adopted group serve nothing, and reports whether that is so. The adopt
// command does it too, but earlier releases did not, and a restore can bring a CRD back past admission.
func (a *apiServices) hideCRDs(ctx context.Context, group string, gate *store.AdoptionGate) bool {
	record, err := gate.Read(ctx)
	if err != nil || !record.Phase.AtRest() {
		return false
	}
	if last := a.crdChecks[group]; last.revision == record.Revision && time.Since(last.at) < crdCheckInterval {
		return last.hidden
	}
	serving, obstacle, err := a.servingCRDs(ctx, group)
	for _, name := range serving {
		if err != nil || obstacle != nil {
			break
		}
		a.log.Info("Setting served: false on the CRD of an adopted kind", "name", name)
		err = a.crds.Serve(ctx, name, func(*apiextensionsv1.CustomResourceDefinition) ([]string, error) {
			// An undo records its phase before it makes a CRD serve.
			if now, err := gate.Read(ctx); err != nil || now.Revision != record.Revision || !gate.Serves() {
				return nil, errGroupMoved
			}
			return nil, nil
		})
	}
	problem := cmp.Or(err, obstacle)
	if problem != nil && !errors.Is(problem, errGroupMoved) {
		a.log.Error("The CRD of an adopted kind may show its old objects while a kube-apiserver starts", "err", problem, "run", a.catalog.Name+" adopt "+group)
	}
	if err == nil {
		a.crdChecks[group] = crdCheck{at: time.Now(), revision: record.Revision, hidden: obstacle == nil}
	}
	return problem == nil
}

// servingCRDs names the group's CRDs that still serve a version. obstacle says why one of them must keep serving.
func (a *apiServices) servingCRDs(ctx context.Context, group string) (names []string, obstacle, err error) {
	for _, k := range a.catalog.Kinds {
		if k.Group != group {
			continue
		}
		c, err := a.crds.Get(ctx, k.GroupResource().String(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, nil, err
		}
		if err == nil && len(oldcrds.ServedVersions(c)) > 0 {
			names, obstacle = append(names, c.Name), cmp.Or(obstacle, oldcrds.CheckCanHide(c))
		}
	}
	return names, obstacle, nil
}

// WithCRDReviews answers the shipped admission webhook for the catalog's own CRDs. The host
// posts to its own address of a group's probe, so the webhook needs no certificate. own is this server.
func WithCRDReviews(next http.Handler, catalog *kind.Catalog, gates store.AdoptionGates, own liveservers.Server) http.Handler {
	paths := map[string]bool{}
	for _, group := range catalog.Groups() {
		paths["/apis/"+Probe(group).String()] = true
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !paths[r.URL.Path] {
			next.ServeHTTP(w, r)
			return
		}
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxReviewBytes)).Decode(&review); err != nil || review.Request == nil {
			http.Error(w, "the body must be an AdmissionReview of a CustomResourceDefinition", http.StatusBadRequest)
			return
		}
		request := review.Request
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true}
		for _, k := range catalog.Kinds {
			if gate := gates[k.Group]; k.GroupResource().String() == request.Name && (gate.Serves() || gate.Moving()) {
				reviewer := oldcrds.Reviewer{Program: catalog.Name, Kind: k, Served: own.Resources[request.Name].ServedVersions, Moving: gate.Moving()}
				var err error
				if review.Response, err = reviewer.Review(request); err != nil {
					http.Error(w, "the CustomResourceDefinition cannot be read: "+err.Error(), http.StatusBadRequest)
					return
				}
			}
		}
		responsewriters.WriteRawJSON(http.StatusOK, review, w)
	})
}

// CRDGuard is what the shipped admission rules need to know about one group.
type CRDGuard struct {
	Group string
	// CRDs names the CRDs of the catalog's kinds in this group.
	CRDs []string
	// ReviewPath is where the host reaches WithCRDReviews.
	ReviewPath string
	// AdoptedMark names the APIService that exists while the CRDs are hidden.
	AdoptedMark string
}

// CRDGuards returns a CRDGuard for each of a catalog's groups.
func CRDGuards(catalog *kind.Catalog) (guards []CRDGuard) {
	for _, group := range catalog.Groups() {
		guard := CRDGuard{Group: group, ReviewPath: "/apis/" + Probe(group).String(), AdoptedMark: apiServiceName(OpenAPIProbe(group))}
		for _, k := range catalog.Kinds {
			if k.Group == group {
				guard.CRDs = append(guard.CRDs, k.GroupResource().String())
			}
		}
		guards = append(guards, guard)
	}
	return guards
}
