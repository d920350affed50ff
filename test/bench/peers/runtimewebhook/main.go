// Command runtimewebhook converts WorkerPools as an operator would: with
// controller-runtime's webhook server and conversion handler, and typed
// converters. It is in a module of its own, so that Strata's does not depend on
// controller-runtime.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"log"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/strata/strata/pkg/apis/workloads"
	"github.com/strata/strata/pkg/apis/workloads/install"
)

// generatedConverter calls the functions that conversion-gen wrote.
type generatedConverter struct{ scheme *runtime.Scheme }

func (c generatedConverter) ConvertObject(_ context.Context, from, to runtime.Object) error {
	var hub workloads.WorkerPool
	if err := c.scheme.Convert(from, &hub, nil); err != nil {
		return err
	}
	return c.scheme.Convert(&hub, to, nil)
}

func main() {
	port := flag.Int("port", 9443, "the port on loopback")
	files := flag.String("files", "", "the path of the certificate and its key, without .crt and .key")
	flag.Parse()
	controllerlog.SetLogger(klog.Background())
	scheme, converters := runtime.NewScheme(), conversion.NewRegistry()
	if err := install.AddToScheme(scheme); err != nil {
		log.Fatal(err)
	}
	if err := converters.RegisterConverter(schema.GroupKind{Group: workloads.GroupName, Kind: "WorkerPool"}, generatedConverter{scheme}); err != nil {
		log.Fatal(err)
	}
	dir, name := filepath.Split(*files)
	server := webhook.NewServer(webhook.Options{
		Host: "127.0.0.1", Port: *port, CertDir: dir, CertName: name + ".crt", KeyName: name + ".key",
		// kube-apiserver calls a Service with HTTP/1.1, and only a loopback URL with HTTP/2.
		TLSOpts: []func(*tls.Config){func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} }},
	})
	server.Register("/convert", conversion.NewWebhookHandler(scheme, converters))
	log.Fatal(server.Start(context.Background()))
}
