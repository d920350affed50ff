package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/strata/strata/internal/kind/crdfiles"
	"github.com/strata/strata/test/cluster"
)

const starts = 3

// startup is what one start of a server cost.
type startup struct {
	// ready is the time until /readyz, and used that until every kind has been used.
	ready, used time.Duration
	residentMiB float64
}

// compareStartup starts kube-apiserver and a standalone Strata with the same CRDs.
func compareStartup(ctx context.Context, s settings) error {
	set, err := crdfiles.Read(s.api...)
	if err != nil {
		return err
	}
	host, err := cluster.Start(ctx, cluster.Options{Dir: filepath.Join(s.dir, "host")})
	if err != nil {
		return err
	}
	defer host.Stop()
	served, err := installDefinitions(ctx, host, set.Definitions)
	if err != nil {
		return err
	}
	var kube, strata []startup
	for i := range starts {
		host.APIServer.Kill()
		began := time.Now()
		if err := host.StartAPIServer(ctx); err != nil {
			return err
		}
		cost, err := useEveryKind(ctx, host.APIServer, host.Config, served, began)
		if err != nil {
			return err
		}
		kube = append(kube, cost)
		host.APIServer.Kill()
		if cost, err = startStandalone(ctx, s, filepath.Join(s.dir, fmt.Sprint("data", i)), set.Definitions); err != nil {
			return err
		}
		strata = append(strata, cost)
	}
	printStartup(len(served), len(set.Definitions), medianStartup(kube), medianStartup(strata))
	return nil
}

func apiFlags(paths ...string) (flags []string) {
	for _, path := range paths {
		flags = append(flags, "--api="+path)
	}
	return flags
}

func startStandalone(ctx context.Context, s settings, dir string, definitions []crdfiles.Definition) (startup, error) {
	began := time.Now()
	server, err := cluster.StartProcess(dir+".log", s.binary, slices.Concat([]string{"serve", "--secure-port=0", "--data-dir=" + dir}, apiFlags(s.api...), s.serveArgs)...)
	if err != nil {
		return startup{}, err
	}
	defer server.Kill()
	if err := server.WaitForLog(ctx, cluster.StandaloneReady); err != nil {
		return startup{}, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(dir, "kubeconfig"))
	if err != nil {
		return startup{}, err
	}
	config.QPS = -1
	return useEveryKind(ctx, server, config, definitions, began)
}

// useEveryKind lists and validates at each version, and fetches what kubectl
// would, as either server may put work off until a first request.
func useEveryKind(ctx context.Context, server *cluster.Process, config *rest.Config, definitions []crdfiles.Definition, began time.Time) (cost startup, err error) {
	cost.ready = time.Since(began)
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return cost, err
	}
	client := clients.Discovery().RESTClient()
	for _, d := range definitions {
		spec := d.CRD.Spec
		for _, version := range spec.Versions {
			if !version.Served {
				continue
			}
			apiVersion := spec.Group + "/" + version.Name
			path := collectionPath(d.CRD, version.Name)
			empty := fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, "metadata": {"name": "empty"}, "spec": {}}`, apiVersion, spec.Names.Kind)
			if err := server.WaitFor(ctx, func(ctx context.Context) error {
				err := client.Post().AbsPath(path).Param("dryRun", "All").SetHeader("Content-Type", "application/json").Body(empty).Do(ctx).Error()
				if apierrors.IsInvalid(err) {
					err = nil
				}
				return errors.Join(err, client.Get().AbsPath(path).Do(ctx).Error(), client.Get().AbsPath("/openapi/v3/apis", apiVersion).Do(ctx).Error())
			}); err != nil {
				return cost, err
			}
		}
	}
	cost.used = time.Since(began)
	cost.residentMiB, err = residentMiB(server)
	return cost, err
}

func medianStartup(all []startup) startup {
	medianOf := func(figure func(startup) float64) float64 {
		var figures []float64
		for _, one := range all {
			figures = append(figures, figure(one))
		}
		return median(slices.Sorted(slices.Values(figures)))
	}
	return startup{
		ready:       time.Duration(medianOf(func(s startup) float64 { return float64(s.ready) })),
		used:        time.Duration(medianOf(func(s startup) float64 { return float64(s.used) })),
		residentMiB: medianOf(func(s startup) float64 { return s.residentMiB }),
	}
}

func printStartup(kubeCRDs, strataCRDs int, kube, strata startup) {
	readyTarget := 3.0
	if strataCRDs == 1 {
		readyTarget = 1
	}
	printHeading(fmt.Sprintf("The median of %d starts (at most)", starts), "Figure", "kube-apiserver", "Strata, with its etcd")
	printRow("CRDs", fmt.Sprint(kubeCRDs), fmt.Sprint(strataCRDs))
	printRow("Ready, s", number(kube.ready.Seconds()), atMost(strata.ready.Seconds(), readyTarget))
	printRow("Every kind used, s", number(kube.used.Seconds()), number(strata.used.Seconds()))
	printRow("Resident then, MiB", number(kube.residentMiB), number(strata.residentMiB))
	printRow("÷ kube-apiserver's", "", atMost(strata.residentMiB/kube.residentMiB, 0.5))
}
