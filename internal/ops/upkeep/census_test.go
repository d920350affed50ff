package upkeep

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAScrapeWaitsOnlyForACountThatItStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := census{wanted: make(chan chan struct{})}
		waits := func() bool {
			synctest.Wait()
			select {
			case <-c.request():
				return false
			default:
				return true
			}
		}
		if waits() {
			t.Error("a scrape waits while an earlier count is under way")
		}
		go func() { <-c.wanted }()
		c.restUntil = time.Now().Add(time.Minute)
		if waits() {
			t.Error("a scrape starts a count during the rest")
		}
		time.Sleep(time.Minute + time.Second)
		if !waits() {
			t.Error("a scrape starts no count after the rest")
		}
	})
}
