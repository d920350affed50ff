package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/test/cluster"
)

// installStrataWebhook runs strata webhook as its manifests do, with conversion and
// admission. It serves other CRDs too, as its memory is to be measured with ten.
func (t *trial) installStrataWebhook(ctx context.Context) error {
	paths, err := t.neighborFiles()
	if err != nil {
		return err
	}
	neighbors, err := crdfiles.Read(paths...)
	if err != nil {
		return err
	}
	if err := createCRD(ctx, t.admin, t.subject.crd); err != nil {
		return err
	}
	if t.neighborCRDs, err = installDefinitions(ctx, t.host, neighbors.Definitions); err != nil {
		return err
	}
	installation, err := t.host.Install(ctx, cluster.InstallOptions{Binary: t.binary, Webhook: true, API: append(paths, t.subject.file)})
	if err != nil {
		return err
	}
	server, err := installation.Start(ctx)
	if err != nil {
		return err
	}
	client, err := crdclient.NewForConfig(t.admin)
	if err != nil {
		return err
	}
	live, err := client.CustomResourceDefinitions().Get(ctx, t.subject.crd.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	t.extension, t.webhookURL = server.Process, "https://"+server.Address+*live.Spec.Conversion.Webhook.ClientConfig.Service.Path
	return nil
}

// neighborFiles returns -neighbors, or else writes nine copies of the subject's file, each for another group.
func (t *trial) neighborFiles() (paths []string, err error) {
	if t.neighbors != nil {
		return slices.Clone(t.neighbors), nil
	}
	text, err := os.ReadFile(t.subject.file)
	for i := 0; i < 9 && err == nil; i++ {
		group := fmt.Sprintf("copy%d.example.com", i)
		paths = append(paths, filepath.Join(t.host.Dir, group+".yaml"))
		err = os.WriteFile(paths[i], []byte(strings.ReplaceAll(string(text), t.subject.crd.Spec.Group, group)), 0o600)
	}
	return paths, err
}

// useNeighbors makes the webhook do whatever it puts off until a kind's first review.
func (t *trial) useNeighbors(ctx context.Context) error {
	if t.neighborCRDs == nil {
		return nil
	}
	_, err := useEveryKind(ctx, t.extension, t.admin, t.neighborCRDs, time.Now())
	return err
}
