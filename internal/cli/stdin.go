package cli

import (
	"context"
	"errors"
	"io"
	"os"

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

// openInput opens the file that an -f flag names, where - is standard input. label names it in messages.
func openInput(cmd *cobra.Command, name string) (input io.ReadCloser, label string, err error) {
	if name == "-" {
		return io.NopCloser(readStdin(cmd)), "standard input", nil
	}
	input, err = os.Open(name)
	return input, name, err
}
