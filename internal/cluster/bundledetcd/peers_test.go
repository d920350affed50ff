package bundledetcd

import (
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/strata/strata/internal/cluster/certsecret"
	"github.com/strata/strata/internal/etcd/embedded"
	"github.com/strata/strata/internal/support/pki"
)

const loopback = "127.0.0.1"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newAuthority() *pki.KeyPair { return must(pki.NewAuthority("test", time.Now())) }

func issue(authority *pki.KeyPair) certsecret.Bundle {
	pair := must(pki.Issue(authority, pki.Subject{Name: "etcd", Hosts: []string{"etcd", loopback}, Client: true}, time.Now()))
	return certsecret.Bundle{CACert: authority.CertPEM, Cert: pair.CertPEM, Key: pair.KeyPEM}
}

func credentialsFrom(t *testing.T, authority *pki.KeyPair) *credentials {
	c := must(newCredentials(issue(authority), Config{Keeper: certsecret.Keeper{DNSName: "etcd"}}))
	t.Cleanup(c.close)
	return c
}

// twoMembers returns a member named self, and another that tells it its state.
func twoMembers(t *testing.T) (self, other *peers) {
	authority, probe := newAuthority(), must(net.Listen("tcp", loopback+":0"))
	address := netip.MustParseAddrPort(probe.Addr().String())
	must(0, probe.Close())
	other = &peers{credentials: credentialsFrom(t, authority)}
	must(0, other.serveState(t.Context(), address.String()))
	members := Members{Hosts: []string{"self", loopback}, Self: "self", StatePort: address.Port()}
	// The state's port stands for the clients' too, as only a handshake is tried there.
	return &peers{Members: members, clientPort: address.Port(), credentials: credentialsFrom(t, authority), log: slog.New(slog.DiscardHandler)}, other
}

func TestOnlyARenewalByTheSameAuthorityNeedsNoRestart(t *testing.T) {
	authority := newAuthority()
	c := credentialsFrom(t, authority)
	if err := c.use(issue(authority)); err != nil {
		t.Errorf("a renewal gives %v", err)
	}
	if err := c.use(issue(newAuthority())); !errors.Is(err, errNewAuthority) {
		t.Errorf("a new authority gives %v", err)
	}
}

func TestOneMemberDefragmentsAtATime(t *testing.T) {
	self, other := twoMembers(t)
	for _, otherWants := range []bool{true, false} {
		other.wantsTurn.Store(otherWants)
		if _, ok := self.TakeTurn(t.Context()); ok == otherWants || self.wantsTurn.Load() != ok {
			t.Errorf("when the other wants the turn (%v), this one gets it (%v) and announces it (%v)", otherWants, ok, self.wantsTurn.Load())
		}
	}
}

func TestTheStatusOfAnotherMember(t *testing.T) {
	self, other := twoMembers(t)
	for _, c := range []struct {
		self     string
		stopping bool
		want     peerStatus
	}{{"self", false, staying}, {"self", true, stoppingBefore}, {"0", true, stoppingAfter}} {
		self.Self = c.self
		other.stopping.Store(c.stopping)
		if got := self.statusOf(t.Context(), loopback); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	if self.credentials = credentialsFrom(t, newAuthority()); self.statusOf(t.Context(), loopback) != absent {
		t.Error("a member of another authority counts as present")
	}
}

func TestNoClusterBeginsWhileAMemberIsSilent(t *testing.T) {
	self, _ := twoMembers(t)
	// With a certificate of another authority, this member gets no answer.
	self.credentials = credentialsFrom(t, newAuthority())
	folder := must(embedded.Open(t.TempDir()))
	defer func() { _ = folder.Close() }()
	m := member{Config: Config{Members: self.Members, Log: self.log}, folder: folder, peers: self}
	if err := m.joinOrFound(t.Context()); err == nil || !strings.Contains(err.Error(), "must answer first") || folder.HasDatabase() {
		t.Errorf("got %v, and a database: %v", err, folder.HasDatabase())
	}
}
