package embedded

import (
	"context"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// Requests can hold back the requests of a member's clients. While the lead
// passes from one member to another, raft drops proposals without a word, and
// their clients get an error seconds later. Held back, they only wait.
type Requests struct {
	// Each request under way has a read lock.
	lock sync.RWMutex
}

func (r *Requests) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	// This one can take minutes, and its client repeats it.
	if _, slow := request.(*pb.DefragmentRequest); !slow {
		r.lock.RLock()
		defer r.lock.RUnlock()
	}
	return next(ctx, request)
}

// Hold makes new requests wait until ctx ends. It returns when those under way
// have been answered, or else when ctx ends.
func (r *Requests) Hold(ctx context.Context) {
	quiet := make(chan struct{})
	go func() {
		r.lock.Lock()
		defer r.lock.Unlock()
		close(quiet)
		<-ctx.Done()
	}()
	select {
	case <-quiet:
	case <-ctx.Done():
	}
}
