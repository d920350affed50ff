package server

import "testing"

func TestOlderThan(t *testing.T) {
	for release, want := range map[string]bool{
		"3.3.27": true, "3.4.16": true, "3.4.28": true, "3.4.29": false, "3.5.0": true, "3.5.10": true,
		"3.5.11": false, "3.6.0-rc.1": false, "4.0.0": false, "": false,
	} {
		if got := olderThan(release, "3.4.29", "3.5.11"); got != want {
			t.Errorf("%q: got %v", release, got)
		}
	}
}
