package cli

import (
	"errors"
	"fmt"
	"io"
)

// errFinding exits 1 without a message. A command returns it when its report,
// already printed, holds bad news.
var errFinding = errors.New("the report has a finding")

// usageError exits 2, and points to the command's help.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

func isUsageError(err error) bool {
	return errors.As(err, &usageError{})
}

// Report prints what Run returned and gives the exit code for it.
func Report(stderr io.Writer, program string, err error) int {
	if err == nil {
		return 0
	}
	if err != errFinding {
		_, _ = fmt.Fprintf(stderr, "%s: %v\n", program, err)
	}
	if isUsageError(err) {
		return 2
	}
	return 1
}
