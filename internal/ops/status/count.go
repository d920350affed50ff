// Package status counts what etcd really holds, and says what follows from it.
package status

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/etcd"
	"github.com/strata/strata/internal/etcd/callers"
	"github.com/strata/strata/internal/support/printable"
)

// Resource is the count of one resource. Every number counts objects.
type Resource struct {
	Resource string `json:"resource"`
	// Objects is the sum of StoredVersions and Unreadable.
	Objects        int            `json:"objects"`
	StoredVersions map[string]int `json:"storedVersions"`
	// ManagerVersions counts the objects with a field manager at each version,
	// and Managers does so for each manager's name.
	ManagerVersions map[string]int            `json:"managerVersions"`
	Managers        map[string]map[string]int `json:"managers"`
	// EncryptionKeys counts unreadable values too, if they name their key.
	EncryptionKeys map[string]int `json:"encryptionKeys"`
	Unreadable     []etcd.Finding `json:"unreadable"`
	UnknownFields  []etcd.Finding `json:"unknownFields"`
	// UnknownFieldCounts counts the objects of UnknownFields that have each field.
	UnknownFieldCounts map[string]int `json:"unknownFieldCounts"`
	// Changed holds the objects whose views the files of --api would change, each with the paths.
	Changed []etcd.Finding `json:"changed"`
	// Unconvertible objects are intact, and count in StoredVersions.
	Unconvertible []etcd.Finding   `json:"unconvertible"`
	Quarantined   []Quarantined    `json:"quarantined"`
	Callers       []callers.Caller `json:"callers"`

	// Retirable lists the versions that can leave the build.
	Retirable []string `json:"retirable"`
	Advice    []string `json:"advice"`

	// current counts, by version, the objects under the key that is written now.
	current map[string]int
	// outdated counts the objects that earlier files wrote, and lostDefinition those whose files etcd no longer has.
	outdated, lostDefinition int
	// callersLost is set if the record of callers cannot be read.
	callersLost bool
}

// Quarantined is a value that has been set aside.
type Quarantined struct {
	// Key is where it came from.
	Key           string `json:"key"`
	Version       string `json:"version,omitempty"`
	EncryptionKey string `json:"encryptionKey,omitempty"`

	// sealed is set if it could not be decrypted, and so may be at any version.
	sealed bool
}

func (q Quarantined) String() string {
	switch {
	case q.Version != "":
		return printable.Word(q.Key) + ": at " + printable.String(q.Version)
	case q.sealed:
		return printable.Word(q.Key) + ": cannot be decrypted"
	default:
		return printable.Word(q.Key) + ": at no version"
	}
}

// Count reads every value of a resource. It leaves Retirable and Advice empty.
func Count(ctx context.Context, r etcd.Resource) (*Resource, error) {
	c := &Resource{
		Resource:       r.Name(),
		StoredVersions: map[string]int{}, ManagerVersions: map[string]int{}, Managers: map[string]map[string]int{}, EncryptionKeys: map[string]int{},
		Unreadable: []etcd.Finding{}, UnknownFields: []etcd.Finding{}, Quarantined: []Quarantined{},
		UnknownFieldCounts: map[string]int{}, Unconvertible: []etcd.Finding{}, Changed: []etcd.Finding{},
		Retirable: []string{}, Advice: []string{},
		current: map[string]int{},
	}
	err := r.Each(ctx, r.Objects, r.Read, func(v etcd.Value) error {
		c.add(v, r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	record, err := callers.Read(ctx, r)
	if c.Callers, c.callersLost = record.Callers, errors.Is(err, callers.ErrDamaged); err != nil && !c.callersLost {
		return nil, err
	}
	return c, r.Each(ctx, r.Quarantine, r.PeekQuarantined, func(v etcd.Value) error {
		c.Quarantined = append(c.Quarantined, Quarantined{
			Key: etcd.ReportedKey(v.Key), Version: v.Version, EncryptionKey: v.KeyName,
			sealed: v.Err != nil && v.JSON == nil && v.Encrypted(),
		})
		return nil
	})
}

func (c *Resource) add(v etcd.Value, r etcd.Resource) {
	c.Objects++
	if v.KeyName != "" {
		c.EncryptionKeys[v.KeyName]++
	}
	if v.Err != nil && !v.Unconvertible() {
		c.Unreadable = append(c.Unreadable, etcd.NewFinding(v.Key, v.Err.Error()))
		return
	}
	c.StoredVersions[v.Version]++
	if r.Format.Outdated(v.JSON) {
		c.outdated++
	} else if !v.OldKey {
		c.current[v.Version]++
	}
	if v.LostDefinition {
		c.lostDefinition++
	}
	if v.Err != nil {
		c.Unconvertible = append(c.Unconvertible, etcd.NewFinding(v.Key, v.Err.Error()))
		return
	}
	c.addUndefined(v, r)
	entries := v.Hub.GetManagedFields()
	for i, entry := range entries {
		version := strings.TrimPrefix(entry.APIVersion, r.Kind.Group+"/")
		sameVersion := func(e metav1.ManagedFieldsEntry) bool { return e.APIVersion == entry.APIVersion }
		sameManager := func(e metav1.ManagedFieldsEntry) bool { return sameVersion(e) && e.Manager == entry.Manager }
		if !slices.ContainsFunc(entries[:i], sameVersion) {
			c.ManagerVersions[version]++
		}
		if !slices.ContainsFunc(entries[:i], sameManager) {
			if c.Managers[version] == nil {
				c.Managers[version] = map[string]int{}
			}
			c.Managers[version][entry.Manager]++
		}
	}
}

func (c *Resource) addUndefined(v etcd.Value, r etcd.Resource) {
	fields, _, err := r.Format.Undefined(v.Object)
	switch {
	case err != nil:
		c.Unconvertible = append(c.Unconvertible, etcd.NewFinding(v.Key, printable.String(err.Error())))
	case len(v.UnknownFields) > 0:
		c.UnknownFields = append(c.UnknownFields, etcd.NewFinding(v.Key, "it has "+v.DescribeUnknown()))
	case len(fields) > 0:
		c.UnknownFields = append(c.UnknownFields, etcd.NewFinding(v.Key, "it carries fields that no version has any more: "+printable.String(strings.Join(fields, ", "))))
	}
	for _, field := range fields {
		c.UnknownFieldCounts[field]++
	}
}

// Pending counts the readable objects that a migration to a version would rewrite.
func (c *Resource) Pending(version string) int {
	return c.Objects - len(c.Unreadable) - c.current[version]
}
