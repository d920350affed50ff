// Package ports gives tests ports that stay theirs while a server restarts.
package ports

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// The range lies below the ports that the system hands out by itself.
const first, count = 15000, 15000

// claims keeps the garbage collector from closing them.
var claims sync.Map

// Free returns a loopback TCP port on which nothing listens. It holds the UDP
// port of the same number until the process ends, so that no other test, in any
// process, is given that one.
func Free() (port int, err error) {
	for range 100 {
		port = first + rand.IntN(count)
		if err = claim(fmt.Sprint("127.0.0.1:", port)); err == nil {
			return port, nil
		}
	}
	return 0, fmt.Errorf("found no free port: %w", err)
}

func claim(address string) error {
	held, err := net.ListenPacket("udp", address)
	if err != nil {
		return err
	}
	claims.Store(address, held)
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	return listener.Close()
}
