//go:build faults

package faults

import (
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// network carries all traffic from the servers to etcd, and between etcd's members.
type network struct {
	t          *testing.T
	impairment atomic.Pointer[impairment]
	// members has the node of each etcd member's ID.
	members sync.Map
}

// impairment holds up each chunk of the links that it hits.
type impairment struct {
	hits  func(link) bool
	delay time.Duration
	// cuts is whether the links that were held up break when it ends.
	cuts  bool
	ended chan struct{}
	held  atomic.Int64
}

// link is a connection between two nodes.
type link struct{ from, to string }

func serverNode(i int) string { return fmt.Sprint("server", i) }
func memberNode(i int) string { return fmt.Sprint("member", i) }

// impair lasts for a while, and returns how many chunks it held up.
func (n *network) impair(i *impairment, lasts time.Duration) int64 {
	i.ended = make(chan struct{})
	n.impairment.Store(i)
	time.Sleep(lasts)
	n.impairment.Store(nil)
	close(i.ended)
	return i.held.Load()
}

// route returns a URL that leads to target. The callers of a link with no from
// are members, which name themselves in their first request.
func (n *network) route(l link, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(n.t, err)
	n.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go n.connect(l, caller, strings.TrimPrefix(target, "http://"))
		}
	}()
	return "http://" + listener.Addr().String()
}

var senderHeader = regexp.MustCompile(`X-Server-From: (\w+)`)

func (n *network) connect(l link, caller net.Conn, address string) {
	defer func() { _ = caller.Close() }()
	called, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer func() { _ = called.Close() }()
	first := make([]byte, 4096)
	size, err := caller.Read(first)
	if err != nil {
		return
	}
	if sender := senderHeader.FindSubmatch(first[:size]); sender != nil {
		l.from = string(sender[1])
	}
	ended := make(chan struct{}, 2)
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(impairedWriter{to, n, l}, from)
		ended <- struct{}{}
	}
	go relay(called, io.MultiReader(strings.NewReader(string(first[:size])), caller))
	go relay(caller, called)
	<-ended
}

type impairedWriter struct {
	to      io.Writer
	network *network
	link    link
}

func (w impairedWriter) Write(chunk []byte) (int, error) {
	if node, isMember := w.network.members.Load(w.link.from); isMember {
		w.link.from = node.(string)
	}
	if i := w.network.impairment.Load(); i != nil && i.hits(w.link) {
		i.held.Add(1)
		select {
		case <-time.After(i.delay):
		case <-i.ended:
			if i.cuts {
				return 0, errors.New("the link is cut")
			}
		}
	}
	return w.to.Write(chunk)
}

func (s *system) impair(f fault, delay time.Duration, hits func(link) bool) {
	// Twice the fault's length outlasts an election, and a request's timeout.
	s.heldChunks += s.etcd.network.impair(&impairment{hits: hits, delay: delay, cuts: delay == time.Hour && f.choice%3 == 0}, 2*f.lasts)
}

func (s *system) partitionServer(f fault) {
	s.impair(f, time.Hour, func(l link) bool { return l.from == serverNode(f.choice%2) })
}

// partitionMember leaves the servers their way to the member, which falls behind.
func (s *system) partitionMember(f fault) {
	victim := memberNode(s.chooseMember(f))
	s.impair(f, time.Hour, func(l link) bool { return l.from == victim || l.to == victim && strings.HasPrefix(l.from, "member") })
}

func (s *system) delayNode(f fault) {
	victim := []string{serverNode(0), serverNode(1), memberNode(0), memberNode(1), memberNode(2)}[f.choice%5]
	s.impair(f, time.Duration(20+8*f.choice)*time.Millisecond, func(l link) bool { return l.from == victim || l.to == victim })
}
