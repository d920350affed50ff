package watches

import (
	"bufio"
	"io"
	"net"
	"net/http"
)

// Listener lets a request find its connection, through its local address.
// k8s.io/apiserver has no hook for that.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return findableConn{conn}, nil
}

type findableConn struct{ net.Conn }

func (c findableConn) LocalAddr() net.Addr { return connAddr{c.Conn.LocalAddr(), c.Conn} }

type connAddr struct {
	net.Addr
	conn net.Conn
}

// observedWriter tells its watcher when it is in a write.
type observedWriter struct {
	http.ResponseWriter
	watcher  *watcher
	hijacked bool
}

func (w *observedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *observedWriter) Write(p []byte) (int, error) {
	return observed{w.ResponseWriter, w.watcher}.Write(p)
}

func (w *observedWriter) Flush() {
	if flusher, ok := w.ResponseWriter.(http.Flusher); ok && !w.hijacked {
		w.watcher.progress.Add(1)
		defer w.watcher.progress.Add(1)
		flusher.Flush()
	}
}

// Hijack keeps the writes of a WebSocket in view.
func (w *observedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.hijacked = true
	return conn, bufio.NewReadWriter(buffers.Reader, bufio.NewWriter(observed{conn, w.watcher})), nil
}

type observed struct {
	io.Writer
	watcher *watcher
}

func (o observed) Write(p []byte) (int, error) {
	o.watcher.progress.Add(1)
	defer o.watcher.progress.Add(1)
	return o.Writer.Write(p)
}
