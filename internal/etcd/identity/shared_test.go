package identity

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyALaterReadIsShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared, reads, away := newSharedRead(), 0, errors.New("etcd is away")
		expect := func(what string, asked time.Time, outcome, want error, wantReads int) {
			t.Helper()
			time.Sleep(time.Millisecond)
			if err := shared.after(asked, func() error { reads++; return outcome }); !errors.Is(err, want) || reads != wantReads {
				t.Errorf("%s: got %v after %d reads", what, err, reads)
			}
		}
		early := time.Now()
		expect("a failure", early, away, away, 1)
		expect("a request that waited for that", early, nil, nil, 2)
		expect("one that waited for the success", early, away, nil, 2)
		expect("a new one", time.Now(), nil, nil, 3)
		<-shared.began
		expect("one behind a read that hangs", early, nil, nil, 4)
	})
}
