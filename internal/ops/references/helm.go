package references

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/strata/strata/internal/ops/retire"
	"github.com/strata/strata/internal/support/printable"
)

const (
	// A release holds its whole chart, so few are read at once.
	releasesPerPage = 20
	maxReleaseBytes = 64 << 20
)

// revision is one Secret or ConfigMap of a Helm release.
type revision struct {
	number       int
	status       string
	namesVersion bool
}

// findReleases finds the Helm releases that have an object at the version. The last and the deployed
// revision are in the way, as Helm reads them to upgrade or uninstall. Only a rollback reads the others.
func (s *search) findReleases(ctx context.Context, resource schema.GroupVersionResource) error {
	type stored struct {
		Data map[string]string `json:"data"`
	}
	releases := map[string][]revision{}
	err := eachAs(ctx, s, resource, metav1.ListOptions{LabelSelector: "owner=helm,name,version", Limit: releasesPerPage}, func(object metav1.Object, content stored) {
		labels := object.GetLabels()
		number, _ := strconv.Atoi(labels["version"])
		manifests, err := decodeRelease(content.Data["release"], resource.Resource == "secrets")
		if err != nil {
			s.found = append(s.found, retire.Reference{
				What: describe(resource, object) + " is a Helm release that cannot be read (" + printable.String(err.Error()) + ")", Remedy: "mend or delete it",
			})
			return
		}
		name := object.GetNamespace() + "/" + labels["name"]
		releases[name] = append(releases[name], revision{number: number, status: labels["status"], namesVersion: slices.ContainsFunc(manifests, s.isNamedByManifest)})
	})
	for _, name := range slices.Sorted(maps.Keys(releases)) {
		if reference, found := s.judgeRelease(name, releases[name]); found {
			s.found = append(s.found, reference)
		}
	}
	return err
}

func (s *search) judgeRelease(name string, history []revision) (reference retire.Reference, found bool) {
	slices.SortFunc(history, func(a, b revision) int { return b.number - a.number })
	for i, r := range history {
		what := fmt.Sprintf("the Helm release %s has a %s at %s in revision %d", printable.String(name), s.gvk.Kind, s.gvk.Version, r.number)
		switch {
		case !r.namesVersion:
		case r.status == "deployed" || (i == 0 && r.status != "uninstalled"):
			return retire.Reference{What: what, Remedy: "upgrade it to a chart that uses another version"}, true
		case !found:
			reference, found = retire.Reference{What: what, Remedy: "once that version has left, it cannot be rolled back so far", Harmless: true}, true
		}
	}
	return reference, found
}

// decodeRelease returns the manifests of a release and of its hooks. Helm stores
// JSON, gzipped and in base64, and a Secret adds a base64 of its own.
func decodeRelease(encoded string, inSecret bool) (manifests []string, err error) {
	content, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil && inSecret {
		content, err = base64.StdEncoding.DecodeString(string(content))
	}
	if err != nil {
		return nil, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	var release struct {
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	if err := json.NewDecoder(io.LimitReader(unzipped, maxReleaseBytes)).Decode(&release); err != nil {
		return nil, err
	}
	for _, hook := range release.Hooks {
		manifests = append(manifests, hook.Manifest)
	}
	return append(manifests, release.Manifest), nil
}

func (s *search) isNamedByManifest(manifest string) bool {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifest)))
	for {
		document, err := documents.Read()
		if err != nil {
			return err != io.EOF && strings.Contains(manifest, s.gvk.GroupVersion().String())
		}
		var object struct {
			objectReference
			Items []objectReference `json:"items"`
		}
		if bytes.Contains(document, []byte(s.gvk.Kind)) && yaml.Unmarshal(document, &object) == nil && slices.ContainsFunc(append(object.Items, object.objectReference), s.isNamedBy) {
			return true
		}
	}
}
