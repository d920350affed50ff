package main

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/strata/strata/pkg/crd"
)

// newManager returns a manager whose webhook server converts and admits Mirrors.
// The project's controllers would be added to it as usual.
func newManager(ctx context.Context, cluster *rest.Config, options manager.Options) (manager.Manager, error) {
	m, err := manager.New(cluster, options)
	if err != nil {
		return nil, err
	}
	hook, err := crd.NewWebhook(ctx, cluster, api.Resources)
	if err != nil {
		return nil, err
	}
	m.GetWebhookServer().Register(crd.WebhookPath, hook)
	return m, nil
}

// runManager takes its cluster and its certificate from controller-runtime's usual places.
func runManager() error {
	log.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	ctx := signals.SetupSignalHandler()
	cluster, err := config.GetConfig()
	if err != nil {
		return err
	}
	m, err := newManager(ctx, cluster, manager.Options{})
	if err != nil {
		return err
	}
	return m.Start(ctx)
}
