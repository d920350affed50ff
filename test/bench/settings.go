package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
)

// settings are those of one invocation.
type settings struct {
	objects, large, shapes       int
	requests, rounds, lists      int
	clients, watchers, informers int
	runs                         int
	maxGiB                       float64
	scale, storage               bool

	operations []string
	peers      []peerType

	api, neighbors, serveArgs []string
	sample, drawn, save       string
	binary, baselineBinary    string
	profiles                  string

	dir     string
	subject subject
}

func parseFlags(args []string) (s settings, err error) {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	repeatable := func(values *[]string, name, usage string) {
		flags.Func(name, usage+"; repeatable", func(value string) error {
			*values = append(*values, value)
			return nil
		})
	}
	flags.IntVar(&s.objects, "objects", 10_000, "objects to put in etcd")
	flags.IntVar(&s.requests, "requests", 2000, "requests in each round of an operation on single objects, at most one for each object")
	flags.IntVar(&s.rounds, "rounds", 1, "rounds of each operation on single objects; a get, being cheap, has three times as many")
	flags.IntVar(&s.lists, "lists", 8, "requests of each list operation")
	flags.IntVar(&s.clients, "clients", 16, "concurrent clients of operations on single objects")
	flags.IntVar(&s.watchers, "watchers", 100, "watchers in the operation watch")
	flags.IntVar(&s.informers, "informers", 20, "informers in the operation informers")
	flags.IntVar(&s.runs, "runs", 1, "how often to measure each server; the report gives the median and the range")
	flags.BoolVar(&s.scale, "scale", false, "compare Strata with itself at -large objects")
	flags.BoolVar(&s.storage, "storage", false, "measure the storage commands, at -objects and at -large")
	flags.IntVar(&s.large, "large", 0, "the larger number of objects (default 250000, or 50000 with -drawn or -sample, or ten times -objects with -storage)")
	flags.Float64Var(&s.maxGiB, "max-gib", 12, "stop when the machine's available memory has fallen by this many GiB")
	repeatable(&s.api, "api", "a path with CRDs and their rules, as for strata serve. With neither -drawn nor -sample, measure start-up with them")
	flags.StringVar(&s.drawn, "drawn", "", "a kind in -api, of which random objects of 5 to 10 KiB are measured in place of WorkerPools")
	flags.IntVar(&s.shapes, "shapes", 200, "how many different objects -drawn draws, or -sample reads; the others are copies with other names and labels")
	flags.StringVar(&s.sample, "sample", "", "a file with an object of a kind in -api, or a List of them, whose copies are measured in place of WorkerPools")
	flags.StringVar(&s.save, "save", "", "write the objects of -drawn to this file and stop; drawing is slow, and -sample reads the file")
	repeatable(&s.neighbors, "neighbors", "a path with CRDs that strata webhook serves too (default: nine copies of WorkerPool's)")
	flags.StringVar(&s.binary, "binary", "", "a strata binary to measure in place of this tree's")
	flags.StringVar(&s.baselineBinary, "baseline", "", "an earlier strata binary, to set this one against in the same run, each at its own port")
	flags.StringVar(&s.profiles, "profiles", "", "a folder for profiles of Strata: its CPU in each operation, and its heap; this distorts the figures")
	repeatable(&s.serveArgs, "serve-arg", "a flag for strata serve")
	knownOperations := append(operationNames(), retireOperation, offlineOperation, pressureOperation)
	operations := flags.String("operations", "", "some of "+strings.Join(knownOperations, ",")+"; start always runs")
	peers := flags.String("peers", strings.Join(peerNames(), ","), "the servers to measure")
	if err := flags.Parse(args); err != nil {
		return s, err
	}

	switch {
	case *operations != "":
		s.operations = strings.Split(*operations, ",")
	case s.scale:
		s.operations = scaleOperations
	default:
		s.operations = knownOperations
	}
	names := strings.Split(*peers, ",")
	if err := errors.Join(checkNames("operation", s.operations, knownOperations), checkNames("peer", names, peerNames())); err != nil {
		return s, err
	}
	s.peers = s.choosePeers(names)
	switch {
	case s.storage:
		s.large = cmp.Or(s.large, 10*s.objects)
	case !s.measuresPools():
		s.large = cmp.Or(s.large, 50_000)
	default:
		s.large = cmp.Or(s.large, 250_000)
	}
	// Each client also sends a request that is not measured.
	s.requests = min(s.requests, s.objects-s.clients)
	s.shapes = min(s.shapes, s.objects)
	switch {
	case min(s.requests, s.rounds, s.lists, s.clients, s.watchers, s.informers, s.runs, s.shapes) < 1:
		return s, errors.New("every count must be at least 1, and -objects more than -clients")
	case (s.scale || s.storage) && s.large < s.objects:
		return s, errors.New("-large must be at least -objects")
	case s.storage && !s.measuresPools():
		return s, errors.New("-storage measures only WorkerPools: leave out -drawn and -sample")
	case len(s.peers) == 0:
		return s, errors.New("none of -peers can run this: -scale and -storage need direct or files-direct, and only WorkerPool has Go types")
	}
	return s, nil
}

func checkNames(what string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown %s %q: use some of %s", what, name, strings.Join(known, ","))
		}
	}
	return nil
}

// choosePeers leaves out those that cannot take part, and puts each baseline right after its counterpart.
func (s settings) choosePeers(names []string) (peers []peerType) {
	for _, p := range peerTypes {
		if !slices.Contains(names, p.name) || p.needsGoTypes() && !s.measuresPools() || (s.scale || s.storage) && !p.direct {
			continue
		}
		peers = append(peers, p)
		if s.baselineBinary != "" && p.direct {
			p.name, p.title, p.baseline = baselinePrefix+p.name, "Baseline: "+p.title, true
			peers = append(peers, p)
		}
	}
	return peers
}

func (s settings) measuresPools() bool { return s.sample == "" && s.drawn == "" }

func (s settings) wants(operation string) bool { return slices.Contains(s.operations, operation) }

func (s settings) withObjects(objects int) settings {
	s.objects = objects
	return s
}
