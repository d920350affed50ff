package bundledetcd

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/strata/strata/internal/etcd/embedded"
)

const peerTimeout = 3 * time.Second

// state is what a member tells the others. It cannot be kept in etcd, as an empty member
// is not part of the cluster yet, and an etcd that is over its quota accepts no writes.
type state struct {
	// Empty is set while the member has no database, and is not copying one.
	Empty bool `json:"empty"`
	// WantsTurn is set while it defragments, or asks the others whether it may.
	WantsTurn bool `json:"wantsTurn"`
	// Stopping is set once the member has been told to stop.
	Stopping bool `json:"stopping"`
	// Quota is the last one that the member was given, or zero.
	Quota int64 `json:"quota"`
}

// peers is one member's view of the other two.
type peers struct {
	Members
	clientPort  uint16
	credentials *credentials
	log         *slog.Logger

	empty, wantsTurn, stopping atomic.Bool
	quota                      atomic.Int64
	// requests are those of this member's own clients.
	requests embedded.Requests
}

// serveState tells this member's state to holders of the certificate, until ctx ends.
func (p *peers) serveState(ctx context.Context, address string) error {
	listener, err := tls.Listen("tcp", address, &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return p.credentials.tls(), nil },
	})
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(state{Empty: p.empty.Load(), WantsTurn: p.wantsTurn.Load(), Stopping: p.stopping.Load(), Quota: p.quota.Load()})
	})
	routes.HandleFunc("POST "+holdPath, p.holdRequests)
	server := &http.Server{ReadHeaderTimeout: handshakeTimeout, ErrorLog: log.New(io.Discard, "", 0), Handler: routes}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return nil
}

func (p *peers) request(ctx context.Context, method, host, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+hostPort(host, p.StatePort)+path, nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Timeout: peerTimeout, Transport: &http.Transport{TLSClientConfig: p.credentials.tls(), DisableKeepAlives: true}}
	return client.Do(request)
}

// serves reports whether a member's port for clients is open.
func (p *peers) serves(ctx context.Context, host string) bool {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: peerTimeout}, Config: p.credentials.tls("h2")}
	conn, err := dialer.DialContext(ctx, "tcp", hostPort(host, p.clientPort))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func (p *peers) stateOf(ctx context.Context, host string) (s state, err error) {
	response, err := p.request(ctx, http.MethodGet, host, "/")
	if err != nil {
		return s, err
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(&s)
	return s, err
}

// TakeTurn reports whether this member may defragment now. It announces its wish before it asks the
// others, so if two members want to at once, at least one sees the other and steps back.
func (p *peers) TakeTurn(ctx context.Context) (done func(), ok bool) {
	p.wantsTurn.Store(true)
	for _, host := range p.others() {
		if other, err := p.stateOf(ctx, host); err == nil && other.WantsTurn {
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
			_, err := p.stateOf(ctx, host)
			return err != nil
		}
	}
	return true
}
