package bundledetcd

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync/atomic"
	"time"
)

const askTimeout = 3 * time.Second

// state is what a member tells the others. etcd cannot carry it: an empty
// member is not part of one yet, and a full one takes no lock.
type state struct {
	// Empty is set while the member has no database, and is not copying one.
	Empty bool `json:"empty"`
	// WantsTurn is set while it defragments, or asks the others whether it may.
	WantsTurn bool `json:"wantsTurn"`
}

// peers is one member's view of the other two.
type peers struct {
	Members
	credentials *credentials
	log         *slog.Logger

	empty, wantsTurn atomic.Bool
}

// answer tells this member's state to holders of the certificate, until ctx ends.
func (p *peers) answer(ctx context.Context, address string) error {
	listener, err := tls.Listen("tcp", address, &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return p.credentials.tls(), nil },
	})
	if err != nil {
		return err
	}
	server := &http.Server{
		ReadHeaderTimeout: handshakeTimeout,
		ErrorLog:          log.New(io.Discard, "", 0),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(state{Empty: p.empty.Load(), WantsTurn: p.wantsTurn.Load()})
		}),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return nil
}

func (p *peers) ask(ctx context.Context, host string) (s state, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+hostPort(host, p.StatePort), nil)
	if err != nil {
		return s, err
	}
	client := http.Client{Timeout: askTimeout, Transport: &http.Transport{TLSClientConfig: p.credentials.tls(), DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return s, err
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(&s)
	return s, err
}

// TakeTurn says that it wants the turn before it asks, so of two members that
// want it at once, at least one sees the other and steps back.
func (p *peers) TakeTurn(ctx context.Context) (done func(), ok bool) {
	p.wantsTurn.Store(true)
	for _, host := range p.others() {
		if other, err := p.ask(ctx, host); err == nil && other.WantsTurn {
			p.wantsTurn.Store(false)
			// Two that both stepped back must not meet again.
			time.Sleep(rand.N(500 * time.Millisecond))
			return nil, false
		}
	}
	p.log.Info("Defragmenting")
	return func() {
		p.log.Info("Finished defragmenting")
		p.wantsTurn.Store(false)
	}, true
}

// Away reports whether a member does not answer.
func (p *peers) Away(ctx context.Context, name string) bool {
	for _, host := range p.others() {
		if host == name {
			_, err := p.ask(ctx, host)
			return err != nil
		}
	}
	return true
}
