// Package blackbox tests the sluice program as its users see it: through its
// command line, its files, its log and its sockets.
package blackbox

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestMain(m *testing.M) { harness.Main(m) }

// brief is the value of a timeout that a test waits out.
const brief = 300 * time.Millisecond

func ok(body string) wire.Message { return wire.Message{Status: http.StatusOK, Body: body} }

func http1Clients() []wire.Protocol { return []wire.Protocol{wire.HTTP1, wire.HTTP1TLS} }
func http2Only() []wire.Protocol    { return []wire.Protocol{wire.H2C, wire.HTTP2TLS} }
func http1Upstreams() []wire.Protocol {
	return []wire.Protocol{wire.HTTP1, wire.HTTP1TLS, wire.Unix}
}

func timeouts(name string, d time.Duration) string {
	return harness.Block("timeouts", harness.Set(name, d.String()))
}

// endToEnd leaves out the fields that each hop writes anew.
func endToEnd(fields wire.Fields) wire.Fields {
	return fields.Without("Content-Length", "Transfer-Encoding", "Connection", "Trailer")
}

// noise returns n bytes in which a lost, doubled or recycled piece shows.
func noise(n int) string {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

// assertSame compares texts that are too long to print.
func assertSame(t *testing.T, want, got string) {
	t.Helper()
	if want != got {
		assert.Fail(t, "the bodies differ", "want %d bytes, got %d: %.100q", len(want), len(got), got)
	}
}

// assertOwnReply checks a reply that Sluice made itself.
func assertOwnReply(t *testing.T, status int, reply wire.Message) {
	t.Helper()
	require.Equal(t, status, reply.Status, "body: %.200q", reply.Body)
	assert.Contains(t, reply.Fields.Get("Content-Type"), "text/plain")
	assert.NotEmpty(t, reply.Body)
	assert.Less(t, len(reply.Body), 300)
	assert.NotRegexp(t, `127\.0\.0\.1|\.sock`, fmt.Sprint(reply.Fields, reply.Body), "an internal address leaks")
}

// listens reports whether address accepts a connection.
func listens(t *testing.T, address string) bool {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	return err == nil && conn.Close() == nil
}

// inBackground runs work on a stream. The end of the test cuts it short.
func inBackground(t *testing.T, stream *wire.Stream, work func() error) (wait func() error) {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- work() }()
	wait = sync.OnceValue(func() error { return <-result })
	t.Cleanup(func() {
		stream.Conn.Hangup()
		_ = wait()
	})
	return wait
}
