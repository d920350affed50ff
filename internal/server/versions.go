package server

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/server/resourceconfig"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	cliflag "k8s.io/component-base/cli/flag"

	"github.com/strata/strata/internal/kind"
)

// storageVersions is the value of --storage-version.
type storageVersions struct {
	settings
	// chosen is keyed by PLURAL.GROUP.
	chosen map[string]string
}

func (s *storageVersions) Type() string { return "RESOURCE=VERSION" }

func (s *storageVersions) resolve(catalog *kind.Catalog) error {
	s.chosen = map[string]string{}
	for _, given := range s.settings {
		if given.value == "" {
			k := catalog.Kinds[0]
			return fmt.Errorf("write RESOURCE=VERSION, such as %s=%s", catalog.ShortestName(k), k.StorageVersion)
		}
		k, err := catalog.Find(given.name)
		if err != nil {
			return err
		}
		if k.Version(given.value) == nil {
			return fmt.Errorf("%s has no version %q: use one of %s", k.Plural, given.value, strings.Join(k.VersionNames(), ", "))
		}
		if err := setOnce(s.chosen, k.GroupResource().String(), given.value); err != nil {
			return err
		}
	}
	return nil
}

// of returns the version in which a kind is written.
func (s *storageVersions) of(k *kind.Kind) string {
	return cmp.Or(s.chosen[k.GroupResource().String()], k.StorageVersion)
}

// runtimeConfig is the value of --runtime-config.
type runtimeConfig struct {
	settings
	enabled *serverstorage.ResourceConfig
}

var versionClasses = []string{resourceconfig.APIAll, resourceconfig.APIGA, resourceconfig.APIBeta, resourceconfig.APIAlpha}

func (r *runtimeConfig) Type() string { return "GROUP/VERSION=true|false" }

// resolve checks the names itself, as upstream passes over those that it does not know.
func (r *runtimeConfig) resolve(catalog *kind.Catalog) (err error) {
	versions := catalogVersions{catalog}
	var known []string
	for _, gv := range versions.PrioritizedVersionsAllGroups() {
		known = append(known, gv.String())
	}
	defaults := serverstorage.NewResourceConfig()
	defaults.EnableVersions(versions.PrioritizedVersionsAllGroups()...)
	names := slices.Concat(known, versionClasses)
	for _, k := range catalog.Kinds {
		for _, v := range k.Versions {
			names = append(names, k.GroupVersion(v.Name).String()+"/"+k.Plural)
			if v.Unserved {
				defaults.DisableResources(k.GroupVersion(v.Name).WithResource(k.Plural))
			}
		}
	}
	overrides := cliflag.ConfigurationMap{}
	for _, given := range r.settings {
		if !slices.Contains(names, given.name) {
			return fmt.Errorf("unknown version %q: use one of %s, with or without /PLURAL", given.name, strings.Join(known, ", "))
		}
		on, err := strconv.ParseBool(cmp.Or(given.value, "true"))
		if err != nil {
			return fmt.Errorf("set %s to true or false", given.name)
		}
		if err := setOnce(overrides, given.name, strconv.FormatBool(on)); err != nil {
			return err
		}
	}
	r.enabled, err = resourceconfig.MergeAPIResourceConfigs(defaults, overrides, versions)
	return err
}

func (r *runtimeConfig) serves(k *kind.Kind, version string) bool {
	return r.enabled.ResourceEnabled(k.GroupVersion(version).WithResource(k.Plural))
}

// catalogVersions is a catalog as a resourceconfig.GroupVersionRegistry.
type catalogVersions struct{ *kind.Catalog }

func (c catalogVersions) IsGroupRegistered(group string) bool {
	return slices.Contains(c.Groups(), group)
}

func (c catalogVersions) IsVersionRegistered(gv schema.GroupVersion) bool {
	return slices.Contains(c.GroupVersions(gv.Group), gv)
}

func (c catalogVersions) PrioritizedVersionsForGroup(group string) []schema.GroupVersion {
	return c.GroupVersions(group)
}

func (c catalogVersions) PrioritizedVersionsAllGroups() []schema.GroupVersion {
	var all []schema.GroupVersion
	for _, group := range c.Groups() {
		all = append(all, c.GroupVersions(group)...)
	}
	return all
}
