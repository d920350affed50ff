// Command bench measures Strata against a CRD with a conversion webhook, on real
// processes, and checks every answer. It needs Linux. docs/performance.md has
// the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/strata/strata/test/cluster"
)

// settings are those of one run.
type settings struct {
	objects, requests, lists     int
	clients, watchers, informers int
	runs, large                  int
	api                          []string
	sample                       *sample
	baseline                     string
	operations, peers            []string
	scale, storage               bool
	binary, profiles             string
	serveArgs                    []string
	dir                          string
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) >= 4 && os.Args[1] == webhookCommand {
		log.Fatal(serveWebhook(os.Args[2], os.Args[3], os.Args[4:]))
	}
	s, err := parseFlags()
	if err == nil {
		err = run(s)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (s settings, err error) {
	flag.IntVar(&s.objects, "objects", 10000, "objects to create")
	flag.IntVar(&s.requests, "requests", 2000, "requests of each single-object operation, at most one for each object")
	flag.IntVar(&s.lists, "lists", 8, "requests of each list operation")
	flag.IntVar(&s.clients, "clients", 16, "concurrent clients of single-object operations")
	flag.IntVar(&s.watchers, "watchers", 100, "watchers in the operation watch")
	flag.IntVar(&s.informers, "informers", 20, "informers in the operation informers")
	flag.BoolVar(&s.scale, "scale", false, "compare Strata with itself at -large objects, and put one object under pressure")
	flag.IntVar(&s.large, "large", 1_000_000, "the larger number of objects of -scale")
	flag.Func("api", "a path with CRDs, as for strata serve; repeatable. Without -sample, measure start-up and memory with them", func(path string) error {
		s.api = append(s.api, path)
		return nil
	})
	sampleFile := flag.String("sample", "", "an object of a kind in -api, to measure in place of WorkerPool")
	flag.BoolVar(&s.storage, "storage", false, "measure the storage commands, at the objects and at ten times as many")
	flag.StringVar(&s.binary, "binary", "", "a strata binary to measure in place of this tree's")
	flag.StringVar(&s.baseline, "baseline", "", "an earlier strata binary, to set this one against in the same run")
	flag.IntVar(&s.runs, "runs", 1, "how often to measure each server; the report gives the median and the range")
	flag.StringVar(&s.profiles, "profiles", "", "a folder for profiles of Strata: its CPU in each operation, and its heap; this distorts the figures")
	flag.Func("serve-arg", "a flag for strata serve; repeatable", func(arg string) error {
		s.serveArgs = append(s.serveArgs, arg)
		return nil
	})
	known := operationNames()
	operations := flag.String("operations", strings.Join(known, ","), "the operations to run; create always runs")
	peers := flag.String("peers", strings.Join(peerNames, ","), "the servers to measure")
	flag.Parse()
	s.operations, s.peers = strings.Split(*operations, ","), strings.Split(*peers, ",")
	if min(s.objects, s.requests, s.lists, s.clients, s.watchers, s.informers, s.runs) < 1 {
		return s, errors.New("every count must be at least 1")
	}
	s.requests = min(s.requests, s.objects)
	err = errors.Join(checkNames("operation", s.operations, known), checkNames("peer", s.peers, peerNames))
	if *sampleFile != "" && err == nil {
		s.peers = slices.DeleteFunc(s.peers, func(name string) bool { return name != crd && !strings.HasPrefix(name, fromFiles) })
		s.sample, err = readSample(*sampleFile, s.api)
	}
	for _, name := range []string{direct, viaHost} {
		if s.baseline != "" && slices.Contains(s.peers, name) {
			s.peers = append(s.peers, baseline+name)
		}
	}
	return s, err
}

func checkNames(what string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown %s %q: use some of %s", what, name, strings.Join(known, ","))
		}
	}
	return nil
}

func run(s settings) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if s.dir, err = os.MkdirTemp("", "strata-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(s.dir) }()
	if s.binary == "" {
		s.binary = filepath.Join(s.dir, "strata")
		if err := cluster.Build(ctx, "cmd/strata", s.binary); err != nil {
			return err
		}
	}
	switch {
	case s.api != nil && s.sample == nil:
		return compareStartup(ctx, s)
	case s.storage:
		return compareStorage(ctx, s)
	case s.scale:
		return compareSizes(ctx, s)
	}
	return comparePeers(ctx, s)
}

// directPeers are those of the chosen peers that are Strata at its own port.
func (s settings) directPeers() []string {
	return slices.DeleteFunc(slices.Clone(s.peers), func(name string) bool { return !isDirect(name) })
}

func (s settings) apiFlags() (flags []string) {
	for _, path := range s.api {
		flags = append(flags, "--api="+path)
	}
	return flags
}

// subject returns the operations on the kind that is measured.
func (s settings) subject() []operation {
	if s.sample != nil {
		return sampleOperations
	}
	return operations
}
