package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// installDefinitions returns those that kube-apiserver takes. An older one may refuse some.
func installDefinitions(ctx context.Context, host *cluster.Host, all []crdfiles.Definition) (served []crdfiles.Definition, err error) {
	for _, d := range all {
		manifest, err := json.Marshal(map[string]any{
			"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": d.CRD.Spec,
			"metadata": metav1.ObjectMeta{Name: d.CRD.Name, Annotations: map[string]string{"api-approved.kubernetes.io": "unapproved"}},
		})
		if err != nil {
			return nil, err
		}
		err = host.Client.Discovery().RESTClient().Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").
			SetHeader("Content-Type", "application/json").Body(manifest).Do(ctx).Error()
		switch {
		case apierrors.IsInvalid(err):
			log.Printf("kube-apiserver refuses %s: %.200v", d.CRD.Name, err)
		case err != nil:
			return nil, err
		default:
			served = append(served, d)
		}
	}
	_, err = host.Kubectl().Run(ctx, "wait", "--for=condition=Established", "--timeout=5m", "crd", "--all")
	return served, err
}

func startStandalone(ctx context.Context, s settings, dir string, definitions []crdfiles.Definition) (startup, error) {
	began := time.Now()
	server, err := cluster.StartProcess(dir+".log", s.binary, slices.Concat([]string{"serve", "--secure-port=0", "--data-dir=" + dir}, s.apiFlags(), s.serveArgs)...)
	if err != nil {
		return startup{}, err
	}
	defer server.Kill()
	if err := server.WaitFor(ctx, func(context.Context) error {
		if !strings.Contains(server.Log(), "export KUBECONFIG=") {
			return errors.New("it is not ready")
		}
		return nil
	}); err != nil {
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
			path := "/apis/" + apiVersion + "/" + spec.Names.Plural
			if spec.Scope == "Namespaced" {
				path = "/apis/" + apiVersion + "/namespaces/default/" + spec.Names.Plural
			}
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
	middle := func(figure func(startup) float64) float64 {
		var figures []float64
		for _, one := range all {
			figures = append(figures, figure(one))
		}
		return median(slices.Sorted(slices.Values(figures)))
	}
	return startup{
		ready:       time.Duration(middle(func(s startup) float64 { return float64(s.ready) })),
		used:        time.Duration(middle(func(s startup) float64 { return float64(s.used) })),
		residentMiB: middle(func(s startup) float64 { return s.residentMiB }),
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
