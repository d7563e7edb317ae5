package http1_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/http1"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// end is the far side of one of the proxy's connections.
type end struct {
	*net.TCPConn
	t      *testing.T
	reader *bufio.Reader
}

func newEnd(t *testing.T, conn net.Conn) end {
	require.NoError(t, conn.SetDeadline(time.Now().Add(panicPatience)))
	return end{conn.(*net.TCPConn), t, bufio.NewReader(conn)}
}

func (e end) put(text string) {
	_, err := io.WriteString(e, text)
	assert.NoError(e.t, err)
}

func (e end) awaitRequest() {
	_, err := http.ReadRequest(e.reader)
	require.NoError(e.t, err)
}

func (e end) body() io.Reader {
	reply, err := http.ReadResponse(e.reader, nil) //nolint:bodyclose // it ends with the connection
	require.NoError(e.t, err)
	return reply.Body
}

// relay is a server connection that forwards to upstreams which the test plays.
type relay struct {
	client end
	// Spare is the upstream's second connection.
	upstream, spare end
	failures        chan error // of each attempt that has failed
	ended           chan error // how each reply has ended
}

type relayServer struct {
	handlerServer
	ended chan error
}

func (s relayServer) Finished(ex *exchange.Exchange) { s.ended <- ex.Record.Broken }

func startRelay(t *testing.T, timeouts exchange.Timeouts) relay {
	r := relay{failures: make(chan error, 8), ended: make(chan error, 8)}
	conns := make(chan *wire.Conn, 2)
	for _, e := range []*end{&r.upstream, &r.spare} {
		far, near := connected(t)
		*e = newEnd(t, far)
		conns <- near
	}
	close(conns)
	upstream := http1.NewClient(func(time.Duration) (*wire.Conn, error) {
		if conn := <-conns; conn != nil {
			return conn, nil
		}
		return nil, net.ErrClosed
	}, "a")
	forward := func(ex *exchange.Exchange) error {
		ex.Timeouts = timeouts
		err := upstream.Handle(ex)
		if err != nil {
			r.failures <- err
		}
		return err
	}
	far, near := connected(t)
	r.client = newEnd(t, far)
	var serving sync.WaitGroup
	serving.Go(func() {
		defer near.Close()
		assert.NoError(t, http1.NewServerConn(relayServer{handlerServer{forward}, r.ended}, near, near.Peer()).Serve())
	})
	t.Cleanup(func() {
		far.Close()
		serving.Wait()
		upstream.Close()
	})
	return r
}

const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func headOf(length int) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", length)
}

// begin returns once the client has the head, so all of the body can be spliced.
func (r relay) begin(length int) io.Reader {
	r.client.put(get)
	r.upstream.awaitRequest()
	r.upstream.put(headOf(length))
	return r.client.body()
}

func noise(n int) string {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
}

func expectBody(t *testing.T, body io.Reader, want string, wantErr error) {
	t.Helper()
	got, err := io.ReadAll(body)
	require.ErrorIs(t, err, wantErr)
	require.Len(t, got, len(want))
	require.True(t, want == string(got), "the bytes differ") //nolint:testifylint // too long to print
}

func TestLargeRepliesArriveWholeAndKeepTheirConnection(t *testing.T) {
	t.Parallel()
	r := startRelay(t, exchange.Timeouts{})
	for _, size := range []int{32<<10 - 1, 32 << 10, 1 << 20, 1<<20 + 1, 5 << 20} {
		body, text := r.begin(size), noise(size)
		go r.upstream.put(text)
		expectBody(t, body, text, nil)
		require.NoError(t, <-r.ended)
	}
}

func TestLargeReplyThatIsCutShortOrStallsIsAborted(t *testing.T) {
	t.Parallel()
	for name, cut := range map[string]bool{"cut short": true, "stalls": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRelay(t, exchange.Timeouts{Idle: time.Second})
			body, text := r.begin(1<<20), noise(40<<10)
			if r.upstream.put(text); cut {
				require.NoError(t, r.upstream.Close())
			}
			expectBody(t, body, text, io.ErrUnexpectedEOF)
			broken := <-r.ended
			require.Error(t, broken)
			assert.Equal(t, !cut, wire.IsTimeout(broken), broken)
		})
	}
}

func TestBytesBeyondALargeReplyAnswerNoOtherRequest(t *testing.T) {
	r := startRelay(t, exchange.Timeouts{})
	text := noise(40_000) // so that no segment ends with it
	body := r.begin(len(text))
	r.client.put(get) // so that it follows at once
	r.spare.put(headOf(4) + "real")
	r.upstream.put(text + headOf(6) + "forged")
	expectBody(t, body, text, nil)
	second, err := io.ReadAll(r.client.body())
	require.NoError(t, err)
	assert.Equal(t, "real", string(second))
}

func TestClientThatStopsReadingALargeReplyFreesItsUpstream(t *testing.T) {
	t.Parallel()
	r := startRelay(t, exchange.Timeouts{Idle: time.Second})
	r.begin(1 << 30)
	var err error
	for piece := make([]byte, 1<<20); err == nil; {
		_, err = r.upstream.Write(piece)
	}
	assert.False(t, wire.IsTimeout(err), "the upstream's connection stayed open")
	assert.True(t, wire.IsTimeout(<-r.ended))
}

// Only a connection that is reused dozes.
func TestEndOfTheWaitOnAReusedConnectionIsNoticed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		timeout time.Duration
		act     func(r relay)
		want    func(err error) bool
	}{
		"timeout":       {time.Second, func(relay) {}, wire.IsTimeout},
		"half-close":    {0, func(r relay) { _ = r.upstream.CloseWrite() }, isStale},
		"close":         {0, func(r relay) { _ = r.upstream.Close() }, isStale},
		"client leaves": {0, func(r relay) { _ = r.client.Close() }, func(err error) bool { return errors.Is(err, exchange.ErrClientGone) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startRelay(t, exchange.Timeouts{Response: c.timeout})
			r.begin(0)
			r.client.put(get)
			r.upstream.awaitRequest()
			c.act(r)
			select {
			case err := <-r.failures:
				assert.True(t, c.want(err), err)
			case <-time.After(panicPatience):
				require.Fail(t, "the request still waits")
			}
		})
	}
}

func isStale(err error) bool {
	failure, ok := errors.AsType[*wire.UpstreamError](err)
	return ok && failure.Stale
}
