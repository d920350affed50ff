// Command strata-gen runs the Kubernetes code generators on a module's API types.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/strata/strata/internal/authoring/codegen"
)

const usage = `Runs the Kubernetes code generators on the API types of the module in this folder.

Hub types lie in APIS/GROUP, and each version in APIS/GROUP/VERSION. Deep copies,
defaults and conversions are written beside the types, and OpenAPI in OUT/openapi.
Types marked +genclient get a clientset, listers, informers and apply configurations
in OUT. Packages marked +k8s:protobuf-gen=package get protobuf, which needs protoc.

Examples:
  go get -tool github.com/strata/strata/cmd/strata-gen && go mod tidy
  go tool strata-gen
  go tool strata-gen --apis api --out internal/generated

Flags:
`

func main() {
	apis := flag.String("apis", "pkg/apis", "folder that holds the API groups")
	out := flag.String("out", "pkg/generated", "folder for OpenAPI and the clients")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "strata-gen: unexpected argument %q: see --help\n", flag.Arg(0))
		os.Exit(2)
	}
	if err := codegen.Run(*apis, *out, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "strata-gen:", err)
		os.Exit(1)
	}
}
