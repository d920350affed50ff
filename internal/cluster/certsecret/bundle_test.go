package certsecret

import (
	"bytes"
	"testing"
	"time"
)

const (
	name = "strata.strata-system.svc"
	day  = 24 * time.Hour
)

func renewed(t *testing.T, b Bundle, dnsName string, now time.Time) Bundle {
	t.Helper()
	b, err := b.renew(dnsName, now)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// Replicas and the host learn of a renewal at different times, so each
// certificate must pass under the CA from before and after it.
func TestThirtyYearsOfRenewalsNeverBreakTrust(t *testing.T) {
	start := time.Now()
	current := renewed(t, Bundle{}, name, start)
	leaves, authorities := 0, 0
	for now := start; now.Before(start.Add(30 * 365 * day)); now = now.Add(30 * day) {
		if current.fresh(name, now) {
			continue
		}
		next := renewed(t, current, name, now)
		for _, ca := range [][]byte{current.CACert, next.CACert} {
			for _, leaf := range [][]byte{current.Cert, next.Cert} {
				if _, err := Verify(leaf, ca, name, now); err != nil {
					t.Fatalf("after %v: %v", now.Sub(start), err)
				}
			}
		}
		if leaves++; !bytes.Equal(current.CACert, next.CACert) {
			authorities++
		}
		current = next
	}
	if leaves < 30 || leaves > 50 || authorities != 4 {
		t.Errorf("renewed %d certificates and %d CAs, want 30 to 50 and 4", leaves, authorities)
	}
}

func TestDamagedBundlesAreReplaced(t *testing.T) {
	now := time.Now()
	good, other := renewed(t, Bundle{}, name, now), renewed(t, Bundle{}, name, now)
	for title, test := range map[string]struct {
		damage  func(*Bundle)
		keepsCA bool
	}{
		"garbage certificate": {func(b *Bundle) { b.Cert = []byte("garbage") }, true},
		"another's key":       {func(b *Bundle) { b.Key = other.Key }, true},
		"another CA's leaf":   {func(b *Bundle) { b.Cert, b.Key = other.Cert, other.Key }, true},
		"another name":        {func(b *Bundle) { *b = renewed(t, *b, "other.svc", now) }, true},
		"no CA":               {func(b *Bundle) { b.CACert = nil }, false},
		"no leaf, no CA key":  {func(b *Bundle) { b.Cert, b.caKey = nil, nil }, false},
	} {
		t.Run(title, func(t *testing.T) {
			damaged := good
			test.damage(&damaged)
			if damaged.fresh(name, now) {
				t.Fatal("it counts as fresh")
			}
			mended := renewed(t, damaged, name, now)
			if _, err := Verify(mended.Cert, mended.CACert, name, now); err != nil {
				t.Error(err)
			}
			if kept := bytes.Equal(mended.CACert, good.CACert); kept != test.keepsCA {
				t.Errorf("kept the CA: %v, want %v", kept, test.keepsCA)
			}
		})
	}
}

func TestAReplicaWithASlowClockAcceptsANewBundle(t *testing.T) {
	now := time.Now()
	if !renewed(t, Bundle{}, name, now).fresh(name, now.Add(-5*time.Hour)) {
		t.Error("it would replace the bundle")
	}
}
