// Command crdserver is Kubernetes' own server of CRDs, at the version that Strata builds on.
package main

import (
	"os"

	"k8s.io/apiextensions-apiserver/pkg/cmd/server"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/cli"
)

func main() {
	os.Exit(cli.Run(server.NewServerCommand(genericapiserver.SetupSignalContext(), os.Stdout, os.Stderr)))
}
