package server

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStoppingServerEndsConnectionsInALull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mover := &clientMover{next: http.NotFoundHandler()}
		call := func() (connection string, held time.Duration) {
			request, answer, began := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder(), time.Now()
			request.ProtoMajor = 2
			mover.ServeHTTP(answer, request)
			return answer.Header().Get("Connection"), time.Since(began)
		}
		if connection, held := call(); connection != "" || held != 0 {
			t.Errorf("a server that is not stopping answers %q after %s", connection, held)
		}

		mover.moving.Store(true)
		for laterCalls, want := range map[int]time.Duration{0: lullLength, 2: 3 * lullLength, 20: lullTimeout} {
			var others sync.WaitGroup
			for i := range laterCalls {
				others.Go(func() {
					time.Sleep(time.Duration(i)*lullLength + lullLength/2)
					call()
				})
			}
			if connection, held := call(); connection != "close" || held != want {
				t.Errorf("with %d later calls, the answer is %q after %s, want %s", laterCalls, connection, held, want)
			}
			others.Wait()
		}
	})
}
