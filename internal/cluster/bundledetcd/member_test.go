package bundledetcd

import (
	"testing"

	"github.com/strata/strata/internal/etcd/embedded"
)

func TestAQuotaStaysUntilAnotherIsGiven(t *testing.T) {
	folder, err := embedded.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = folder.Close() }()
	for _, start := range []struct {
		name                 string
		flag, ofOthers, want int64
	}{
		{"none was ever given", 0, 0, embedded.DefaultQuota},
		{"the other members have one", 0, 3 << 30, 3 << 30},
		{"the flag is given", 6 << 30, 3 << 30, 6 << 30},
		{"the flag is left out again", 0, 3 << 30, 6 << 30},
		{"the flag is lower", 1 << 30, 0, 1 << 30},
	} {
		m := member{Config: Config{Quota: start.flag}, folder: folder, peers: &peers{}}
		if got, err := m.quota(start.ofOthers); got != start.want || err != nil {
			t.Errorf("when %s, the quota is %d (%v), want %d", start.name, got, err, start.want)
		}
	}
}

func TestAMemberStopsOnlyIfThatCostsNoQuorum(t *testing.T) {
	for _, test := range []struct {
		name string
		a, b peerStatus
		want bool
	}{
		{"both others stay", staying, staying, true},
		{"one is away", staying, absent, false},
		{"one is stopping, and goes first", staying, stoppingBefore, false},
		{"one is stopping, and waits for this one", staying, stoppingAfter, true},
		{"all are stopping", stoppingBefore, stoppingAfter, true},
		{"both others are away", absent, absent, true},
	} {
		if canStop(test.a, test.b) != test.want || canStop(test.b, test.a) != test.want {
			t.Errorf("when %s, want %v", test.name, test.want)
		}
	}
}

func TestMembersAreValidated(t *testing.T) {
	three := []string{"a", "b", "c"}
	for name, c := range map[string]struct {
		members Members
		valid   bool
	}{
		"one of three":       {Members{Hosts: three, Self: "b"}, true},
		"the first alone":    {Members{Hosts: three, Self: "a", Alone: true}, true},
		"another alone":      {Members{Hosts: three, Self: "b", Alone: true}, false},
		"not among them":     {Members{Hosts: three, Self: "d"}, false},
		"two hosts":          {Members{Hosts: three[:2], Self: "a"}, false},
		"a host twice":       {Members{Hosts: []string{"a", "b", "b"}, Self: "a"}, false},
		"a host has no name": {Members{Hosts: []string{"a", "b", ""}, Self: "a"}, false},
	} {
		if err := c.members.Validate(); (err == nil) != c.valid {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
