// Package certsecret keeps a CA and a certificate for one DNS name in a Secret,
// where any number of processes share and renew them.
package certsecret

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

const (
	fieldManager   = "certificate-keeper"
	requestTimeout = 30 * time.Second
	// checkInterval is the longest time between two looks at the Secret.
	checkInterval = 5 * time.Minute
)

// Rule is what a Keeper of the named Secret must be allowed to do.
func Rule(secret string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		Verbs:         []string{"get", "watch", "create", "patch", "update"},
		APIGroups:     []string{""},
		Resources:     []string{"secrets"},
		ResourceNames: []string{secret},
	}
}

// Keeper maintains one Secret.
type Keeper struct {
	Client          kubernetes.Interface
	Namespace, Name string
	DNSName         string
	// Aliases are more names or addresses for the certificate.
	Aliases []string
	Log     *slog.Logger
}

// Ensure returns the Secret's bundle, after making or renewing it if need be.
// Of several callers at once, one writes and the others take its result.
func (k Keeper) Ensure(ctx context.Context) (Bundle, error) {
	bundle, _, err := k.ensure(ctx)
	return bundle, err
}

func (k Keeper) ensure(ctx context.Context) (bundle Bundle, secret *corev1.Secret, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	secrets := k.Client.CoreV1().Secrets(k.Namespace)
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err = secrets.Get(ctx, k.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			// Unlike a plain create, an apply can be allowed for one name only.
			secret, err = secrets.Apply(ctx, corev1apply.Secret(k.Name, k.Namespace), metav1.ApplyOptions{FieldManager: fieldManager})
		}
		if err != nil {
			return err
		}
		if bundle = fromData(secret.Data); bundle.fresh(k.DNSName, time.Now(), k.Aliases...) {
			return nil
		}
		if bundle, err = bundle.renew(k.DNSName, time.Now(), k.Aliases...); err != nil {
			return err
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		maps.Copy(secret.Data, bundle.data())
		if secret, err = secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager}); err == nil {
			k.Log.Info("Issued a certificate", "name", k.DNSName, "secret", k.Name)
		}
		return err
	})
	if err != nil {
		return Bundle{}, nil, fmt.Errorf("keeping a certificate in the Secret %s/%s: %w", k.Namespace, k.Name, err)
	}
	return bundle, secret, nil
}

// Run keeps the Secret fresh until ctx ends. It calls use with the bundle each
// time that it may have changed.
func (k Keeper) Run(ctx context.Context, use func(Bundle)) {
	failing := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		bundle, secret, err := k.ensure(ctx)
		if err == nil {
			use(bundle)
			err = k.awaitChange(ctx, secret)
		}
		if err != nil && !failing && ctx.Err() == nil {
			k.Log.Error("Cannot check the certificate; keeping the present one and trying again", "err", err)
		}
		failing = err != nil
	}, time.Second)
}

// awaitChange returns when the Secret differs from the one given, or it is
// time to look again.
func (k Keeper) awaitChange(ctx context.Context, known *corev1.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, checkInterval)
	defer cancel()
	// The Secret's own resourceVersion is soon too old to watch from.
	watcher, err := k.Client.CoreV1().Secrets(k.Namespace).Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, k.Name).String(),
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if secret, ok := event.Object.(*corev1.Secret); !ok || secret.ResourceVersion != known.ResourceVersion {
			break
		}
	}
	return nil
}
