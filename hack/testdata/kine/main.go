// Command kine is kine's server with its SQLite and PostgreSQL drivers, linked in as k3s does it.
// kine's own command also builds NATS, Pebble and the AWS SDK. This one is under
// testdata so that go.mod need not name kine: hack/install-tools.sh builds it.
//
//	kine ADDRESS FILE
//	kine ADDRESS postgres://USER@HOST:PORT/DATABASE
package main

import (
	"context"
	"log"
	"math"
	"net"
	"os"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/k3s-io/kine/pkg/drivers"
	_ "github.com/k3s-io/kine/pkg/drivers/pgsql"
	_ "github.com/k3s-io/kine/pkg/drivers/sqlite"
	"github.com/k3s-io/kine/pkg/server"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: kine ADDRESS DATABASE")
	}
	log.Fatal(serve(context.Background(), os.Args[1], os.Args[2]))
}

func serve(ctx context.Context, address, database string) error {
	config := &drivers.Config{
		Endpoint:       "sqlite://" + database + "?_journal_mode=WAL&_busy_timeout=30000&_txlock=immediate&cache=shared",
		CompactTimeout: 5 * time.Second, CompactMinRetain: 1000, CompactBatchSize: 1000, PollBatchSize: 500,
	}
	if strings.HasPrefix(database, "postgres://") {
		config.Endpoint = database
	}
	// Older releases poll each second, and have no such field.
	if field := reflect.ValueOf(config).Elem().FieldByName("PollInterval"); field.IsValid() {
		field.SetInt(int64(time.Second))
	}
	_, backend, err := drivers.New(ctx, &sync.WaitGroup{}, config)
	if err != nil {
		return err
	}
	if err := backend.Start(ctx); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	rpc := grpc.NewServer(grpc.MaxSendMsgSize(math.MaxInt32), grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second}))
	server.New(backend, "http", 5*time.Second, "3.5.13").Register(rpc)
	return rpc.Serve(listener)
}
