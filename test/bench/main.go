// Command bench measures Strata against CRDs with conversion webhooks, on real
// processes, and checks the answers. It prints Markdown tables, with each target
// in brackets. It needs Linux. docs/performance.md has the method.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/strata/strata/test/cluster"
)

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) >= 4 && os.Args[1] == webhookCommand {
		log.Fatal(serveWebhook(os.Args[2], os.Args[3], os.Args[4:]))
	}
	s, err := parseFlags(os.Args[1:])
	if err == nil {
		err = run(s)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(s settings) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if s.dir, err = os.MkdirTemp("", "strata-bench-"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(s.dir) }()
	if s.save != "" {
		_, err := s.loadUsersKind()
		return err
	}
	if s.binary == "" {
		if s.binary, err = cluster.Program(ctx, "cmd/strata"); err != nil {
			return err
		}
	}
	ctx = withMemoryCap(ctx, s.maxGiB)
	if s.api != nil && s.sample == "" && s.drawn == "" {
		return compareStartup(ctx, s)
	}
	if s.subject, err = s.loadSubject(); err != nil {
		return err
	}
	switch {
	case s.storage:
		err = compareStorage(ctx, s)
	case s.scale:
		err = compareSizes(ctx, s)
	default:
		err = comparePeers(ctx, s)
	}
	return errors.Join(err, context.Cause(ctx))
}
