package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// subject is a sample, and the versions at which the cluster serves its kind.
type subject struct {
	sample *unstructured.Unstructured
	// versions are in the cluster's order of preference.
	versions []*version
	// home is the sample's own version, at which losses are judged.
	home *version
}

// version is what discovery says of a kind at one version.
type version struct {
	name         string
	groupVersion schema.GroupVersion
	resource     metav1.APIResource
	subresources []string
	// unavailable is why discovery did not answer for this version.
	unavailable error
}

func (s *subject) String() string {
	return title(s.sample.GroupVersionKind().GroupKind().String(), s.sample.GetName())
}

func title(kind, name string) string {
	if name == "" {
		return escapeControls(kind)
	}
	return fmt.Sprintf("%s %q", escapeControls(kind), name)
}

func (v *version) has(subresource string) bool { return slices.Contains(v.subresources, subresource) }

// versionsWith names the versions that serve a subresource.
func (s *subject) versionsWith(subresource string) (names []string) {
	for _, v := range s.versions {
		if v.has(subresource) {
			names = append(names, v.name)
		}
	}
	return names
}

// discoverAll resolves every sample before anything is created, and reports all that it cannot.
func (c *cluster) discoverAll(ctx context.Context, samples []*unstructured.Unstructured, clusterScoped bool) ([]*subject, error) {
	groups, err := c.discovery.ServerGroupsWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot ask %s what it serves: %w: check the kubeconfig, and that the cluster is up", c.host, err)
	}
	var subjects []*subject
	var problems []error
	for _, sample := range samples {
		s, err := c.discover(ctx, groups.Groups, sample)
		if err == nil && !s.home.resource.Namespaced && !clusterScoped {
			err = fmt.Errorf("%s is cluster-scoped, so %w", s, ErrClusterScoped)
		}
		subjects, problems = append(subjects, s), append(problems, err)
	}
	return subjects, errors.Join(problems...)
}

func (c *cluster) discover(ctx context.Context, groups []metav1.APIGroup, sample *unstructured.Unstructured) (*subject, error) {
	wanted := sample.GroupVersionKind()
	s := &subject{sample: sample}
	var served []string
	for _, group := range groups {
		if group.Name != wanted.Group {
			continue
		}
		for _, listed := range group.Versions {
			v := c.discoverVersion(ctx, wanted.GroupKind().WithVersion(listed.Version))
			if v == nil {
				continue
			}
			s.versions, served = append(s.versions, v), append(served, listed.GroupVersion)
			if v.name == wanted.Version {
				s.home = v
			}
		}
	}
	switch {
	case len(s.versions) == 0:
		return nil, fmt.Errorf("%s does not serve the kind %q in %q: see kubectl api-resources for those that it does", c.host, wanted.Kind, sample.GetAPIVersion())
	case s.home == nil:
		return nil, fmt.Errorf("%s is not served at %q: give a sample at %s", s, sample.GetAPIVersion(), strings.Join(served, " or "))
	case s.home.unavailable != nil:
		return nil, fmt.Errorf("%s cannot be tested, as %s does not answer: %w", s, s.home.groupVersion, s.home.unavailable)
	}
	for _, verb := range []string{"create", "delete"} {
		if !slices.Contains(s.home.resource.Verbs, verb) {
			return nil, fmt.Errorf("%s cannot be tested: its resource has no %s verb, and the checks work on copies", s, verb)
		}
	}
	return s, nil
}

// discoverVersion returns nil if the version answers and does not have the kind.
func (c *cluster) discoverVersion(ctx context.Context, gvk schema.GroupVersionKind) *version {
	v := &version{name: gvk.Version, groupVersion: gvk.GroupVersion()}
	list, err := c.discovery.ServerResourcesForGroupVersionWithContext(ctx, v.groupVersion.String())
	if err != nil {
		v.unavailable = err
		return v
	}
	i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == gvk.Kind && !strings.Contains(r.Name, "/")
	})
	if i < 0 {
		return nil
	}
	v.resource = list.APIResources[i]
	for _, r := range list.APIResources {
		if subresource, ok := strings.CutPrefix(r.Name, v.resource.Name+"/"); ok {
			v.subresources = append(v.subresources, subresource)
		}
	}
	slices.Sort(v.subresources)
	return v
}
