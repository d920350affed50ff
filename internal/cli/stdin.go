package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"
)

// readStdin returns a command's standard input, in a form that an interrupt ends.
func readStdin(cmd *cobra.Command) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(cmd.Context(), func() { w.CloseWithError(errors.New("interrupted")) })
	go func() {
		_, err := io.Copy(w, cmd.InOrStdin())
		w.CloseWithError(err)
	}()
	return r
}
