// Package storerecord keeps in a ConfigMap which store an installation uses: the
// ID of each API group's, under the group's name.
package storerecord

import (
	"context"
	"encoding/json"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
)

// Rule is what the servers of a program must be allowed to do in their namespace.
func Rule(program string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"get", "create", "patch"}, APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{name(program)}}
}

func name(program string) string { return program + "-store" }

// ConfigMap implements store.ClusterRecord.
type ConfigMap struct {
	Client             kubernetes.Interface
	Namespace, Program string
}

// Stores returns the recorded IDs by group.
func (c ConfigMap) Stores(ctx context.Context) (map[string]string, error) {
	record, err := c.Client.CoreV1().ConfigMaps(c.Namespace).Get(ctx, name(c.Program), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the ConfigMap %s/%s: %w", c.Namespace, name(c.Program), err)
	}
	if record.Labels[notForBackups] == "" {
		// The next reading tries again, and the record holds either way.
		_ = c.ensure(ctx)
	}
	return record.Data, nil
}

// notForBackups keeps the record out of Velero's backups. A restore object by
// object fills a new store, which servers that had the old record would refuse.
const notForBackups = "velero.io/exclude-from-backup"

// ensure creates or labels the ConfigMap. RBAC can limit "create" to one name only for a server-side apply.
func (c ConfigMap) ensure(ctx context.Context) error {
	empty := applycorev1.ConfigMap(name(c.Program), c.Namespace).WithLabels(map[string]string{"app.kubernetes.io/name": c.Program, notForBackups: "true"})
	_, err := c.Client.CoreV1().ConfigMaps(c.Namespace).Apply(ctx, empty, metav1.ApplyOptions{FieldManager: c.Program, Force: true})
	return err
}

// Record sets one group's ID, and leaves the others.
func (c ConfigMap) Record(ctx context.Context, group, id string) error {
	configMaps := c.Client.CoreV1().ConfigMaps(c.Namespace)
	patch, err := json.Marshal(map[string]map[string]string{"data": {group: id}})
	if err != nil {
		return err
	}
	if err = c.ensure(ctx); err == nil {
		_, err = configMaps.Patch(ctx, name(c.Program), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: c.Program})
	}
	if err != nil {
		return fmt.Errorf("writing the ConfigMap %s/%s: %w", c.Namespace, name(c.Program), err)
	}
	return nil
}
