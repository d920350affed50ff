package membership

import (
	"context"
	"fmt"
	"math"
)

// largeResource is how many stored values a server checks before it starts.
// With more it starts at once, and checks them as it serves.
const largeResource = 20_000

// finishCheck records the definition only after the check, as the one that is
// recorded must be able to read every value.
func (r *Resource) finishCheck(ctx context.Context) error {
	if !r.unchecked() {
		return nil
	}
	if err := r.checkStored(ctx, math.MaxInt64); err != nil {
		return err
	}
	if err := r.recordDefinition(ctx); err != nil {
		return err
	}
	close(r.checked)
	return nil
}

// Checked is closed once every stored value has been checked.
func (r *Resource) Checked() <-chan struct{} { return r.checked }

func (r *Resource) unchecked() bool {
	select {
	case <-r.checked:
		return false
	default:
		return true
	}
}

// Checked returns an error until every stored value has been checked.
func (m *Member) Checked() error {
	for _, r := range m.resources {
		if r.unchecked() {
			return fmt.Errorf("the stored values of %s are still being checked", r.Name())
		}
	}
	return nil
}

// NeededAtOnce reports whether a full start takes long, and no earlier server is there to answer meanwhile.
func (m *Member) NeededAtOnce() bool { return m.large && m.outlived.Load() }
