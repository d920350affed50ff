package cli_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/strata/strata/internal/servertest/pooltest"
	"github.com/strata/strata/pkg/apiserver"
)

func TestAnInterruptEndsTheWaitForInput(t *testing.T) {
	for _, args := range [][]string{{"check", "-f", "-"}, {"storage", "restore", "-", "--data-dir", t.TempDir()}} {
		ctx, interrupt := context.WithCancel(t.Context())
		stdin, typist := io.Pipe()
		go func() {
			_, _ = typist.Write([]byte("unfinished"))
			interrupt()
		}()
		err := apiserver.Run(ctx, pooltest.API(), args, apiserver.Options{Stdin: stdin, Stdout: io.Discard, Stderr: io.Discard})
		if err == nil || !strings.Contains(err.Error(), "interrupted") {
			t.Errorf("%q: %v", args, err)
		}
		_ = typist.Close()
	}
}
