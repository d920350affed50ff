// Command mirrors gives a kubebuilder-style project's CRD lossless versions with its own
// converters: as a server, or as a webhook in its manager. docs/guides/go-steps.md explains it.
package main

import (
	"embed"
	"log"
	"os"

	"github.com/strata/strata/pkg/apiserver"
	"github.com/strata/strata/pkg/crd"

	v1 "example.com/mirrors/api/v1"
	"example.com/mirrors/api/v1alpha1"
)

//go:embed crds
var files embed.FS

var api = apiserver.API{
	Name: "mirrors",
	Resources: crd.Resources(files, crd.Funcs("mirrors.git.example.com", "v1alpha1", "v1",
		func(in *v1alpha1.Mirror, out *v1.Mirror) error { return in.ConvertTo(out) },
		func(in *v1.Mirror, out *v1alpha1.Mirror) error { return out.ConvertFrom(in) },
	)),
}

func main() {
	if len(os.Args) != 2 || os.Args[1] != "manager" {
		apiserver.Main(api)
	} else if err := runManager(); err != nil {
		log.Fatal(err)
	}
}
