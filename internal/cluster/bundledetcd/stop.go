package bundledetcd

import (
	"context"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/strata/strata/internal/etcd/embedded"
)

const (
	holdPath = "/hold"
	// holdTimeout is the longest that clients wait while the lead is handed over.
	holdTimeout = 1500 * time.Millisecond
	// clientMoveTime is how long clients get to hear that a member is stopping, and turn to the others.
	// A request that comes later is cut off. etcd itself waits 7 s for its clients.
	clientMoveTime = 2 * time.Second
)

// serve admits clients until stop is done, and then takes the member out of
// service in an order that fails no request:
//
//  1. It waits until the quorum can spare it.
//  2. It closes its port, so that the other members see that it is going.
//  3. If it leads, it hands that over.
//  4. It tells its clients to send nothing more, answers what they have sent, and ends their watches.
func serve(ctx, stop context.Context, c Config, etcd *embedded.Etcd, peers *peers) error {
	connections, cutConnections := context.WithCancel(ctx)
	defer cutConnections()
	accepting, closePort := context.WithCancel(ctx)
	defer closePort()
	successor := make(chan string, 1)
	defer context.AfterFunc(stop, func() {
		successor <- peers.awaitSafeToStop(ctx, etcd)
		closePort()
	})()
	err := clientProxy{etcd: etcd, credentials: peers.credentials, log: c.Log}.run(accepting, connections, c.listenAddress(c.Port))
	if stop.Err() == nil {
		cutConnections()
		etcd.Close()
		return err
	}

	if next := <-successor; next != "" && etcd.Leads() {
		peers.handOverLead(ctx, etcd, next)
	}
	go func() {
		time.Sleep(clientMoveTime)
		peers.requests.Hold(connections)
		// The last answers have yet to pass the proxy.
		time.Sleep(leaderPollInterval)
		cutConnections()
	}()
	etcd.Close()
	return nil
}

// peerStatus is what a stopping member finds of another.
type peerStatus int

const (
	absent peerStatus = iota
	staying
	// stoppingBefore and stoppingAfter still serve. Of two members that stop at once, the lower in order goes first.
	stoppingBefore
	stoppingAfter
)

// canStop reports whether a member may go now, given the two others. It must wait
// only if one other member stays, and would be left without a quorum. If none
// stays, the installation is being removed or is down already.
func canStop(a, b peerStatus) bool {
	if b == staying {
		a, b = b, a
	}
	return a != staying || b == staying || b == stoppingAfter
}

// awaitSafeToStop returns when this member may stop, with the name of one that stays, if any.
// A StatefulSet does not check on the other pods before it replaces the next, so this is
// what makes a rollout wait while a member is away.
func (p *peers) awaitSafeToStop(ctx context.Context, etcd *embedded.Etcd) (successor string) {
	p.stopping.Store(true)
	if p.Alone || etcd.Voters() == 1 {
		return ""
	}
	var logged sync.Once
	_ = wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		var found []peerStatus
		successor = ""
		for _, host := range p.others() {
			other := p.statusOf(ctx, host)
			// A rollout goes from the last member to the first, so the last that stays has had its turn.
			if found = append(found, other); other == staying {
				successor = host
			}
		}
		safe := canStop(found[0], found[1])
		if !safe {
			logged.Do(func() {
				p.log.Warn("Told to stop, but serving on until the other two members are both ready, as the quorum needs this one")
			})
		}
		return safe, nil
	})
	return successor
}

func (p *peers) statusOf(ctx context.Context, host string) peerStatus {
	other, err := p.stateOf(ctx, host)
	switch {
	case err != nil || !p.serves(ctx, host):
		return absent
	case !other.Stopping:
		return staying
	case host < p.Self:
		return stoppingBefore
	}
	return stoppingAfter
}

// handOverLead passes the lead on while every member holds back its clients' requests.
func (p *peers) handOverLead(ctx context.Context, etcd *embedded.Etcd, successor string) {
	held, release := context.WithTimeout(ctx, holdTimeout)
	defer release()
	var holding sync.WaitGroup
	holding.Go(func() { p.requests.Hold(held) })
	for _, host := range p.others() {
		holding.Go(func() {
			if response, err := p.request(held, http.MethodPost, host, holdPath); err == nil {
				context.AfterFunc(held, func() { _ = response.Body.Close() })
			}
		})
	}
	holding.Wait()
	// Even if the hold has run out, a handover is quicker than an election.
	moving, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	if err := etcd.HandLeadTo(moving, successor); err != nil {
		p.log.Warn("Cannot hand over the lead, so the others will elect a leader", "err", err)
	}
}

// holdRequests answers the leader once this member is quiet, and holds requests back until the leader hangs up.
func (p *peers) holdRequests(w http.ResponseWriter, r *http.Request) {
	held, release := context.WithTimeout(r.Context(), holdTimeout)
	defer release()
	p.requests.Hold(held)
	_ = http.NewResponseController(w).Flush()
	<-held.Done()
}
