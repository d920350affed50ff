package webhook

import (
	"net/http"
	"sync/atomic"
	"time"
)

// ClusterClock tells kube-apiserver's time, by the Date of its latest response. The times in
// managedFields come from that clock, and the webhook's own node may be far ahead of it or behind.
type ClusterClock struct {
	latest atomic.Pointer[clockReading]
}

type clockReading struct{ cluster, received time.Time }

// Now is at most a second late, as a Date has whole seconds. Before any response it is the local time.
func (c *ClusterClock) Now() time.Time {
	if reading := c.latest.Load(); reading != nil {
		return reading.cluster.Add(time.Since(reading.received))
	}
	return time.Now()
}

// Follow is for the Wrap of a rest.Config. Each response then sets the clock, as when a watch is renewed.
func (c *ClusterClock) Follow(next http.RoundTripper) http.RoundTripper {
	return &dateReader{clock: c, next: next}
}

type dateReader struct {
	clock *ClusterClock
	next  http.RoundTripper
}

func (d *dateReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := d.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		d.clock.latest.Store(&clockReading{cluster: date, received: time.Now()})
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the connections beneath.
func (d *dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }
