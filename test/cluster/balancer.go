package cluster

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
)

// balancer stands in for a Service: it hands each connection to the next
// server that accepts it.
type balancer struct {
	listener net.Listener

	mu       sync.Mutex
	backends []string
}

func startBalancer(port int) (*balancer, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	b := &balancer{listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(client)
		}
	}()
	return b, nil
}

func (b *balancer) close() { _ = b.listener.Close() }

func (b *balancer) add(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = append(b.backends, address)
}

func (b *balancer) remove(address string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.backends = slices.DeleteFunc(b.backends, func(backend string) bool { return backend == address })
}

// dial returns nil if no server is left.
func (b *balancer) dial() net.Conn {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.backends) > 0 {
		address := b.backends[0]
		b.backends = slices.Delete(b.backends, 0, 1)
		if server, err := net.Dial("tcp", address); err == nil {
			b.backends = append(b.backends, address)
			return server
		}
	}
	return nil
}

func (b *balancer) forward(client net.Conn) {
	defer func() { _ = client.Close() }()
	server := b.dial()
	if server == nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}
