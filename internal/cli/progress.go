package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/strata/strata/internal/ops/migrate"
)

const progressInterval = 2 * time.Second

// progress shows long work: as a bar on a terminal, and as lines elsewhere.
type progress struct {
	w        io.Writer
	terminal bool

	title  string
	done   int
	bar    *progressbar.ProgressBar
	lastAt time.Time
}

func newProgress(w io.Writer) *progress { return &progress{w: w, terminal: isTerminal(w)} }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (p *progress) show(state migrate.Progress) {
	title := "Migrating"
	if state.Pass > 1 {
		title = "Counting again"
	}
	p.draw(title, state.Checked, state.Total, fmt.Sprintf(" checked, %d written", state.Migrated))
}

// step shows how far one step has come. Another title begins another step.
func (p *progress) step(title string, done, total int) { p.draw(title, done, total, "") }

func (p *progress) draw(title string, done, total int, detail string) {
	if total == 0 {
		return
	}
	if title != p.title || done < p.done {
		p.end()
	}
	p.title, p.done = title, done
	if !p.terminal {
		if time.Since(p.lastAt) >= progressInterval {
			p.lastAt = time.Now()
			_, _ = fmt.Fprintf(p.w, "%s: %d of %d%s\n", title, done, total, detail)
		}
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.w), progressbar.OptionSetDescription(title),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	// The total moves if etcd compacts during a pass.
	_ = p.bar.Set(min(done, p.bar.GetMax()))
}

// end clears the way for other output, or for another pass.
func (p *progress) end() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
	p.title, p.bar, p.lastAt = "", nil, time.Time{}
}
