package identity

import "time"

// turnPatience keeps a read that hangs, as on a frozen member, from holding up the others.
const turnPatience = 100 * time.Millisecond

// sharedRead lets the requests that arrive during one read of etcd share the next.
type sharedRead struct {
	// began holds when the last read that succeeded began. Taking it out is taking the turn.
	began chan time.Time
}

func newSharedRead() *sharedRead {
	s := &sharedRead{began: make(chan time.Time, 1)}
	s.began <- time.Time{}
	return s
}

// after returns nil once a read that began after asked has succeeded.
func (s *sharedRead) after(asked time.Time, read func() error) error {
	select {
	case <-time.After(turnPatience):
		return read()
	case began := <-s.began:
		defer func() { s.began <- began }()
		if began.After(asked) {
			return nil
		}
		now := time.Now()
		err := read()
		if err == nil {
			began = now
		}
		return err
	}
}
