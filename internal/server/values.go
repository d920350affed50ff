package server

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/strata/strata/internal/kind"
)

// storageVersions is the value of --storage-version.
type storageVersions struct {
	catalog *kind.Catalog
	// chosen is keyed by PLURAL.GROUP.
	chosen map[string]string
}

func (s *storageVersions) Type() string   { return "RESOURCE=VERSION" }
func (s *storageVersions) String() string { return formatSettings(s.chosen) }

func (s *storageVersions) Set(text string) error {
	for setting := range strings.SplitSeq(text, ",") {
		name, version, ok := cutSetting(setting)
		if !ok {
			k := s.catalog.Kinds[0]
			return fmt.Errorf("write RESOURCE=VERSION, such as %s=%s", k.Plural, k.StorageVersion)
		}
		k, err := s.catalog.Find(name)
		if err != nil {
			return err
		}
		if k.Version(version) == nil {
			return fmt.Errorf("%s has no version %q: use one of %s", k.Plural, version, strings.Join(k.VersionNames(), ", "))
		}
		if err := setOnce(&s.chosen, k.GroupResource().String(), version); err != nil {
			return err
		}
	}
	return nil
}

// of returns the version in which a kind is written.
func (s *storageVersions) of(k *kind.Kind) string {
	if version, ok := s.chosen[k.GroupResource().String()]; ok {
		return version
	}
	return k.StorageVersion
}

// runtimeConfig is the value of --runtime-config.
type runtimeConfig struct {
	catalog *kind.Catalog
	// switches is keyed by GROUP/VERSION or by one of versionClasses.
	switches map[string]bool
}

var versionClasses = []string{"api/all", "api/ga", "api/beta", "api/alpha"}

func (r *runtimeConfig) Type() string   { return "GROUP/VERSION=true|false" }
func (r *runtimeConfig) String() string { return formatSettings(r.switches) }

func (r *runtimeConfig) Set(text string) error {
	var known []string
	for _, gv := range r.all() {
		known = append(known, gv.String())
	}
	for setting := range strings.SplitSeq(text, ",") {
		name, value, hasValue := cutSetting(setting)
		if !slices.Contains(known, name) && !slices.Contains(versionClasses, name) {
			return fmt.Errorf("unknown version %q: use one of %s", name, strings.Join(known, ", "))
		}
		on, err := strconv.ParseBool(value)
		if hasValue && err != nil {
			return fmt.Errorf("set %s to true or false", name)
		}
		if err := setOnce(&r.switches, name, on || !hasValue); err != nil {
			return err
		}
	}
	return nil
}

func (r *runtimeConfig) all() []schema.GroupVersion {
	var all []schema.GroupVersion
	for _, group := range r.catalog.Groups() {
		all = append(all, r.catalog.GroupVersions(group)...)
	}
	return all
}

// serves goes by the most specific setting that covers a version.
func (r *runtimeConfig) serves(gv schema.GroupVersion) bool {
	class := "api/ga"
	if strings.Contains(gv.Version, "alpha") {
		class = "api/alpha"
	} else if strings.Contains(gv.Version, "beta") {
		class = "api/beta"
	}
	for _, name := range []string{gv.String(), class, "api/all"} {
		if on, ok := r.switches[name]; ok {
			return on
		}
	}
	return true
}

func (r *runtimeConfig) servesAny() bool { return slices.ContainsFunc(r.all(), r.serves) }

func cutSetting(setting string) (name, value string, hasValue bool) {
	name, value, hasValue = strings.Cut(setting, "=")
	return strings.TrimSpace(name), strings.TrimSpace(value), hasValue
}

// setOnce refuses a second, different value, as one of the two would be ignored.
func setOnce[V comparable](settings *map[string]V, name string, value V) error {
	if earlier, ok := (*settings)[name]; ok && earlier != value {
		return fmt.Errorf("%s is set to both %v and %v: keep one", name, earlier, value)
	}
	if *settings == nil {
		*settings = map[string]V{}
	}
	(*settings)[name] = value
	return nil
}

func formatSettings[V any](settings map[string]V) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		parts = append(parts, fmt.Sprintf("%s=%v", name, settings[name]))
	}
	return strings.Join(parts, ",")
}

// byteSize is a flag's number of bytes, written as a Kubernetes quantity.
type byteSize int64

// plainSize leaves out exponents, of which a large one takes minutes to parse.
var plainSize = regexp.MustCompile(`^[0-9]{1,19}(\.[0-9]{1,9})?([kMGTPE]|[KMGTPE]i)?$`)

func (b *byteSize) Type() string { return "size" }
func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}

func (b *byteSize) Set(text string) error {
	if !plainSize.MatchString(text) {
		return errors.New("write a size such as 512Mi or 2Gi")
	}
	quantity, err := resource.ParseQuantity(text)
	if quantity.CmpInt64(1<<60) > 0 {
		return errors.New("that is more than any disk holds")
	}
	*b = byteSize(quantity.Value())
	return err
}
