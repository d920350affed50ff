package storage

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest"
)

// operator follows the runbooks of docs/guides/storage.md on a standalone server.
type operator struct {
	server
	// dir stands in for the working directory.
	dir string
}

func newOperator(t *testing.T, flags ...string) *operator {
	return &operator{server: local(t).serve(flags...), dir: t.TempDir()}
}

func (o *operator) site() site {
	s := local(o.t, "--data-dir="+o.DataDir)
	s.etcd = o.Etcd()
	return s
}

// follow runs the first block of commands under a heading. Each must exit 0, but for those whose codes are given.
func (o *operator) follow(heading string, codes ...int) {
	o.t.Helper()
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "guides", "storage.md"))
	check(o.t, err)
	_, section, _ := strings.Cut(string(page), "\n### "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n##")
	_, block, _ := strings.Cut(section, "```sh\n")
	block, _, _ = strings.Cut(block, "\n```")
	commands := strings.Split(block, "\n")
	if block == "" || len(commands) > 3 {
		o.t.Fatalf("the runbook %q is not one to three commands:\n%s", heading, block)
	}
	restored := servertest.New(o.t, local(o.t).api)
	places := strings.NewReplacer("backup.db", filepath.Join(o.dir, "backup.db"), "restored", restored.DataDir)
	for i, command := range commands {
		words := strings.Fields(command)
		for i := range words {
			words[i] = places.Replace(words[i])
		}
		code := append(codes, 0, 0, 0)[i]
		switch {
		case command == "strata serve --data-dir restored":
			o.Stop()
			o.Server = restored
			o.Restart()
		case strings.HasPrefix(command, "strata serve"):
			o.Restart(words[2:]...)
		case !strings.HasPrefix(command, "strata storage "):
			o.t.Fatalf("the runbook %q needs another program: %s", heading, command)
		case strings.Contains(command, "--data-dir"), strings.Contains(command, "--snapshot"):
			local(o.t).run(words[2:]...).exits(code)
		default:
			o.site().run(words[2:]...).exits(code)
		}
	}
}

func TestRunbooksForVersions(t *testing.T) {
	t.Parallel()
	o := newOperator(t, storing(v1alpha1))
	o.site().put("example", managedValue("example", ""))
	o.follow("Change the storage version")
	same(t, "stored versions", o.site().count().StoredVersions, map[string]int{v1: 1})
	o.follow("Retire a version")
	o.site().run("status").exits(0, "v1alpha1 can be retired", "old (1)")
	o.send(http.StatusNotFound, http.MethodGet, path(v1alpha1, ""), "", "")
}

func TestRunbooksForData(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	o.populate("")
	o.create(v1, "example", fullSpec)
	want := o.view(v1)
	o.follow("Back up")

	o.site().put("example", "junk")
	o.follow("Repair", 1)
	o.awaitLists()
	same(t, "the repaired pools", o.view(v1), want)

	for _, runbook := range []string{"Restore", "Restore a data folder"} {
		o.remove("full")
		o.create(v1, "later", minimalSpec[v1])
		o.patch(path(v1, "/example"), `{"metadata":{"labels":{"changed":"yes"}}}`)
		o.follow(runbook)
		same(t, "the pools after "+runbook, o.view(v1), want)
	}
}

// awaitLists waits until the watch cache has filled after a repair.
func (s server) awaitLists() {
	s.t.Helper()
	servertest.Eventually(s.t, func() error {
		if code, body := s.Do(servertest.Request{Method: http.MethodGet, Path: path(v1, "")}); code != http.StatusOK {
			return fmt.Errorf("lists fail: %s", body)
		}
		return nil
	})
}
