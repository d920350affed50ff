// Command controller makes WorkerPools do real work. It turns each into a
// Deployment and, if the pool has autoscaling, a HorizontalPodAutoscaler that
// scales the pool. It reports the Deployment's progress in the pool's status.
//
//	go run ./examples/controller [--kubeconfig FILE]
//
// Run one copy: it elects no leader. rbac.yaml has the permissions that it needs.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/strata/strata/pkg/generated/clientset/versioned"
)

func main() {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	flag.StringVar(&rules.ExplicitPath, "kubeconfig", "", "the cluster to work on; by default that of kubectl, or of this pod")
	flag.Parse()
	if err := run(rules); err != nil {
		fmt.Fprintln(os.Stderr, "controller:", err)
		os.Exit(1)
	}
}

func run(rules clientcmd.ClientConfigLoader) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return err
	}
	config.QPS, config.Burst = 50, 100
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	strata, err := versioned.NewForConfig(config)
	if err != nil {
		return err
	}
	return newController(kube, strata).run(ctx)
}
