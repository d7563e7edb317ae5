package harness

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// Endpoint is the address of an upstream. It refuses connections while nothing listens.
type Endpoint struct {
	Protocol wire.Protocol
	Address  string
	// CA and TLS are set for a protocol with TLS. The certificate is for 127.0.0.1.
	CA  *testca.CA
	TLS *tls.Config
}

// NewEndpoint reserves an address for as long as the test runs.
func NewEndpoint(t testing.TB, protocol wire.Protocol) *Endpoint {
	t.Helper()
	if protocol == wire.Unix {
		dir, err := os.MkdirTemp("", "sluice") //nolint:usetesting // a test's own folder is too long for a socket's path
		require.NoError(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		return &Endpoint{Protocol: protocol, Address: filepath.Join(dir, "upstream.sock")}
	}
	e := &Endpoint{Protocol: protocol, Address: ReserveAddress(t)}
	if protocol.TLS() {
		e.CA = testca.New(t)
		e.TLS = &tls.Config{
			Certificates:     []tls.Certificate{e.CA.Issue("127.0.0.1").TLS},
			NextProtos:       []string{"h2", "http/1.1"},
			CurvePreferences: []tls.CurveID{tls.X25519}, // the default is slow under the race detector
		}
	}
	return e
}

// ReserveAddress returns a loopback address that refuses connections until the
// test, or its Sluice, listens there. The port is the local end of a connection,
// so the system gives it to nobody who asks for a free one.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	anchor, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = anchor.Close() })
	dialer := net.Dialer{
		LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)},
		Control: func(_, _ string, raw syscall.RawConn) error {
			var optionErr error
			err := raw.Control(func(fd uintptr) {
				optionErr = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
			})
			return errors.Join(err, optionErr)
		},
	}
	conn, err := dialer.DialContext(t.Context(), "tcp", anchor.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// URL returns the endpoint as the label of an upstream block.
func (e *Endpoint) URL() string {
	return [...]string{
		wire.HTTP1: "http://", wire.HTTP1TLS: "https://", wire.H2C: "h2c://", wire.HTTP2TLS: "https://", wire.Unix: "unix:",
	}[e.Protocol] + e.Address
}

// HCL returns the upstream block that reaches the endpoint, with more lines.
func (e *Endpoint) HCL(lines ...string) string {
	var own []string
	if e.Protocol == wire.HTTP2TLS {
		own = append(own, `protocol = "http2"`)
	}
	if e.CA != nil {
		own = append(own, Block("tls", Set("ca", e.CA.PEM)))
	}
	return Block(fmt.Sprintf("upstream %q", e.URL()), append(own, lines...)...)
}

// Listen accepts connections until the listener is closed or t ends.
func (e *Endpoint) Listen(t testing.TB) net.Listener {
	t.Helper()
	network := "tcp"
	if e.Protocol == wire.Unix {
		network = "unix"
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), network, e.Address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	if e.TLS != nil {
		return tls.NewListener(listener, e.TLS)
	}
	return listener
}

// Serve runs a net/http server, in both versions, until stop is called or t ends.
func (e *Endpoint) Serve(t testing.TB, handler http.Handler) (stop func()) {
	t.Helper()
	server := &http.Server{
		Handler: handler, Protocols: new(http.Protocols), ReadHeaderTimeout: wire.Patience,
		ErrorLog: stdlog.New(io.Discard, "", 0), // tests break handshakes on purpose
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	listener := e.Listen(t)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	stop = func() {
		_ = server.Close()
		serving.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Serve returns a new endpoint that runs handler.
func Serve(t testing.TB, protocol wire.Protocol, handler http.Handler) *Endpoint {
	t.Helper()
	e := NewEndpoint(t, protocol)
	e.Serve(t, handler)
	return e
}

// Script returns a new endpoint whose requests the test answers.
func Script(t testing.TB, protocol wire.Protocol) (*Endpoint, *wire.Origin) {
	t.Helper()
	e := NewEndpoint(t, protocol)
	return e, wire.NewOrigin(t, e.Listen(t))
}

// Named returns a handler that answers with its name, followed by the request's body.
func Named(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = w.Write(append([]byte(name), body...))
	}
}
