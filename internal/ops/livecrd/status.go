package livecrd

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/strata/strata/internal/cluster/crdobjects"
	"github.com/strata/strata/internal/cluster/oldcrds"
	"github.com/strata/strata/internal/kind"
	"github.com/strata/strata/internal/support/printable"
)

// StatusReport is the answer of crd status. Its JSON form is a promise.
type StatusReport struct {
	Resources []*Status `json:"resources"`
}

// Status describes one CRD and its objects.
type Status struct {
	Resource string `json:"resource"`
	Objects  int    `json:"objects"`
	// Conversion is the CRD's strategy: None or Webhook.
	Conversion     apiextensionsv1.ConversionStrategyType `json:"conversion"`
	Versions       []string                               `json:"versions"`
	ServedVersions []string                               `json:"servedVersions"`
	StorageVersion string                                 `json:"storageVersion"`
	StoredVersions []string                               `json:"storedVersions"`
	// ManagerVersions counts the objects that have a field manager at each version, and Managers those of each manager there.
	ManagerVersions map[string]int            `json:"managerVersions"`
	Managers        map[string]map[string]int `json:"managers"`
	// Retirable names the versions at which no object is stored or managed.
	Retirable []string `json:"retirable"`
	// Problems say why the objects could not be counted, or what the given files would change or lose.
	Problems []string `json:"problems"`
	Advice   []string `json:"advice"`
}

// HasProblems reports whether any CRD has one.
func (r *StatusReport) HasProblems() bool {
	return slices.ContainsFunc(r.Resources, func(s *Status) bool { return len(s.Problems) > 0 })
}

// Status counts a CRD's objects. Given a kind, it also finds what that would show otherwise than the cluster does.
func (c Cluster) Status(ctx context.Context, crd *crdobjects.CRD, proposed *kind.Kind) *Status {
	s := &Status{
		Resource: crd.Name, Conversion: apiextensionsv1.NoneConverter,
		Versions: Versions(crd), ServedVersions: append([]string{}, oldcrds.ServedVersions(crd)...),
		StorageVersion: crdobjects.StorageVersion(crd), StoredVersions: append([]string{}, crd.Status.StoredVersions...),
		ManagerVersions: map[string]int{}, Managers: map[string]map[string]int{},
		Retirable: []string{}, Problems: []string{}, Advice: []string{},
	}
	if hasWebhook(crd) {
		s.Conversion = apiextensionsv1.WebhookConverter
	}
	if what, remedy := c.checkReachable(crd); what != "" {
		s.Advice = append(s.Advice, "No objects were counted, as "+what+": "+remedy+".")
		return s
	}
	if err := c.count(ctx, s, crd, proposed); err != nil {
		s.Problems = append(s.Problems, printable.String(err.Error()))
		return s
	}
	s.advise(c.Program, proposed)
	return s
}

func (c Cluster) count(ctx context.Context, s *Status, crd *crdobjects.CRD, proposed *kind.Kind) error {
	list := crdobjects.List{CRD: crd, Version: crdobjects.ReadVersion(crd), MetadataOnly: true}
	if proposed != nil && proposed.Version(list.Version) == nil {
		s.Problems = append(s.Problems, "the files lack "+list.Version+", at which the objects are read, so nothing was compared")
	} else if proposed != nil {
		list = crdobjects.ListToCompare(crd, proposed)
	}
	list.MayOutlastCompaction = true
	differences, unreadable, example := crdobjects.DifferencesByPath{}, 0, ""
	err := c.EachPage(ctx, list, func(page crdobjects.Page) error {
		for _, object := range page.Objects {
			s.countManagers(object.Metadata.ManagedFields)
		}
		if !list.MetadataOnly {
			found, errs := page.Compare(ctx, proposed, crdobjects.Object.Hub)
			for i, err := range errs {
				if differences.Add(found[i]...); err != nil {
					unreadable, example = unreadable+1, page.Objects[i].ID.String()+": "+err.Error()
				}
			}
		}
		s.Objects = page.Seen
		c.Progress("Reading "+crd.Name, page.Seen, page.Total)
		return nil
	})
	if s.Problems = append(s.Problems, differences.Lines()...); unreadable > 0 {
		s.Problems = append(s.Problems, fmt.Sprintf("the files cannot read %s, such as %s", printable.Count(unreadable, "object"), printable.String(example)))
	}
	return err
}

// countManagers counts one object. A manager may have several entries at a version.
func (s *Status) countManagers(entries []metav1.ManagedFieldsEntry) {
	byVersion := map[string]sets.Set[string]{}
	for _, entry := range entries {
		version := path.Base(entry.APIVersion)
		byVersion[version] = sets.New(entry.Manager).Union(byVersion[version])
	}
	for version, managers := range byVersion {
		if s.ManagerVersions[version]++; s.Managers[version] == nil {
			s.Managers[version] = map[string]int{}
		}
		for manager := range managers {
			s.Managers[version][manager]++
		}
	}
}

// formerVersions returns those that the CRD lacks, and at which there are field managers all the same.
func (s *Status) formerVersions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.ManagerVersions)), func(version string) bool { return slices.Contains(s.Versions, version) })
}

func (s *Status) advise(program string, proposed *kind.Kind) {
	say := func(format string, args ...any) { s.Advice = append(s.Advice, fmt.Sprintf(format, args...)) }
	for _, version := range slices.Backward(s.Versions) {
		command := fmt.Sprintf("%s crd retire %s %s", program, s.Resource, version)
		if s.Conversion == apiextensionsv1.WebhookConverter {
			command += " --api PATH"
		}
		var uses []string
		if slices.Contains(s.StoredVersions, version) {
			uses = append(uses, "it is in storedVersions")
		}
		if n := s.ManagerVersions[version]; n > 0 {
			uses = append(uses, "field managers of "+printable.Count(n, "object")+" are at it")
		}
		if proposed != nil && proposed.Version(version) == nil && len(uses) > 0 {
			s.Problems = append(s.Problems, "the files lack "+version+", which is still in use")
		}
		switch {
		case version == s.StorageVersion && version != s.Versions[0]:
			say("%s is the storage version. To retire it, first set storage: true on %s in its place.", version, s.Versions[0])
		case version == s.StorageVersion:
		case len(uses) > 0:
			say("%s is still in use: %s. To retire it, run '%s'.", version, strings.Join(uses, ", and "), command)
		case slices.Index(s.Versions, version) < slices.Index(s.Versions, s.StorageVersion):
			// A newer version that is not in use yet needs no advice.
			s.Retirable = append(s.Retirable, version)
		default:
			s.Retirable = append(s.Retirable, version)
			say("%s can be retired: no object is stored or managed at it. Unless you have done so, run '%s', which also finds what names it in the cluster.", version, command)
		}
	}
	for _, version := range s.formerVersions() {
		say("The CRD lacks %s, so the field managers of %s lose their fields at the next write. To keep them, put that version back and retire it.",
			printable.String(version), printable.Count(s.ManagerVersions[version], "object"))
	}
}
