package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/strata/strata/internal/storage/migrate"
)

const progressInterval = 2 * time.Second

// progress shows a migration: as a bar on a terminal, and as lines elsewhere.
type progress struct {
	w        io.Writer
	terminal bool

	pass   int
	bar    *progressbar.ProgressBar
	lastAt time.Time
}

func newProgress(w io.Writer) *progress { return &progress{w: w, terminal: isTerminal(w)} }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (p *progress) show(state migrate.Progress) {
	if state.Total == 0 {
		return
	}
	title := "Migrating"
	if state.Pass > 1 {
		title = "Counting again"
	}
	if state.Pass != p.pass {
		p.end()
		p.pass = state.Pass
	}
	if !p.terminal {
		if time.Since(p.lastAt) >= progressInterval {
			p.lastAt = time.Now()
			_, _ = fmt.Fprintf(p.w, "%s: %d of %d checked, %d written\n", title, state.Checked, state.Total, state.Migrated)
		}
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(state.Total, progressbar.OptionSetWriter(p.w), progressbar.OptionSetDescription(title),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	// The total moves if etcd compacts during a pass.
	_ = p.bar.Set(min(state.Checked, p.bar.GetMax()))
}

// end clears the way for other output, or for another pass.
func (p *progress) end() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.pass, p.bar, p.lastAt = 0, nil, time.Time{}
}
