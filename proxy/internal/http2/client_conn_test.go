package http2

import (
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/proxy/internal/wire"
)

// upstream is the other end of a client's one connection.
type upstream struct {
	*peer

	client *clientConn
}

func newUpstream(t *testing.T) upstream {
	t.Helper()
	socket, conn := socketPair(t)
	u := upstream{&peer{Framer: http2.NewFramer(socket, socket), t: t, socket: socket}, newClientConn(NewClient(nil, "http", "app.test"), conn, nil)}
	u.encoder = hpack.NewEncoder(&u.block)
	var reader sync.WaitGroup
	reader.Go(u.client.run)
	t.Cleanup(func() {
		_ = socket.Close()
		reader.Wait()
	})
	_, err := io.ReadFull(socket, make([]byte, len(http2.ClientPreface)))
	require.NoError(t, err)
	require.NoError(t, u.WriteSettings())
	return u
}

// reserve returns the rest of a call: it ends once the exchange has been released.
func (u upstream) reserve(ex *exchange.Exchange) (run func() <-chan error) {
	call := u.client.reserve(ex, false)
	require.NotNil(u.t, call)
	return func() <-chan error {
		result := make(chan error, 1)
		go func() {
			err := call.roundTrip(ex)
			ex.Release()
			result <- err
		}()
		return result
	}
}

// start returns once the request's head has arrived.
func (u upstream) start(ex *exchange.Exchange) (id uint32, result <-chan error) {
	result = u.reserve(ex)()
	return next[*http2.HeadersFrame](u.peer).StreamID, result
}

func (u upstream) locked(f func(*clientConn) bool) bool {
	u.client.mu.Lock()
	defer u.client.mu.Unlock()
	return f(u.client)
}

func assertNotTaken(t *testing.T, err error) {
	t.Helper()
	var failure *wire.UpstreamError
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, wire.NotTaken, failure.Stage, err)
}

func TestAReservedCallKeepsToALimitThatCameSince(t *testing.T) {
	u := newUpstream(t)
	id, first := u.start(post(nil))
	second := u.reserve(post(nil))
	require.NoError(t, u.WriteSettings(http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: 1}))
	u.sync()
	assertNotTaken(t, <-second())
	require.NoError(t, u.headers(id, true, ":status", "200"))
	require.NoError(t, <-first)
}

func TestAGoAwayIsReadThoughAWriteHasFailed(t *testing.T) {
	u := newUpstream(t)
	_, result := u.start(post(nil))
	require.NoError(t, errors.Join(u.socket.(*net.UnixConn).CloseRead(), u.WritePing(false, [8]byte{})))
	require.Eventually(t, func() bool { return u.locked(func(c *clientConn) bool { return c.out.failed }) }, patience, time.Millisecond)
	require.NoError(t, u.WriteGoAway(0, http2.ErrCodeNo, nil))
	assertNotTaken(t, <-result)
}

func TestASilentConnectionIsRetiredThoughNoCallTimesOut(t *testing.T) {
	u := newUpstream(t)
	abandonAndAge := func() (stillServing bool) {
		ex := post(nil)
		_, result := u.start(ex)
		ex.Cancel(exchange.ErrClientGone)
		require.ErrorIs(t, <-result, exchange.ErrClientGone)
		return u.locked(func(c *clientConn) bool {
			c.doubted -= 2 * maxDoubt
			return c.stage == serving
		})
	}
	require.True(t, abandonAndAge())
	id, result := u.start(post(nil))
	require.NoError(t, u.headers(id, true, ":status", "200"))
	require.NoError(t, <-result)
	require.True(t, abandonAndAge(), "a reply ends the doubt")
	assert.False(t, abandonAndAge())
}

func TestLateRepliesToCancelledCallsAreNoFlood(t *testing.T) {
	u := newUpstream(t)
	ex := post(nil)
	cancelled, result := u.start(ex)
	ex.Cancel(exchange.ErrClientGone)
	require.Error(t, <-result)
	id, result := u.start(post(nil))
	for range 3 * maxCalls {
		require.NoError(t, u.headers(cancelled, true, ":status", "200"))
	}
	require.NoError(t, u.headers(id, true, ":status", "200"))
	require.NoError(t, <-result)
}

// flushSignal is a client that says when it is flushed.
type flushSignal struct {
	exchange.NoClient

	flushed chan struct{}
}

func (c flushSignal) Flush() { close(c.flushed) }

func TestAnUploadOutlivesAReplyThatAcceptsIt(t *testing.T) {
	// The upload is held up by the upstream's window.
	answerEarly := func(t *testing.T, status, contentType string) (_ upstream, flushed <-chan struct{}, result <-chan error) {
		t.Helper()
		u, ex, client := newUpstream(t), post(largeBody[:]), flushSignal{flushed: make(chan struct{})}
		ex.Client = client
		ex.Request.Header.Add("Content-Type", contentType)
		id, result := u.start(ex)
		require.NoError(t, u.headers(id, true, ":status", status))
		return u, client.flushed, result
	}
	awaitFlush := func(t *testing.T, flushed <-chan struct{}, result <-chan error) {
		t.Helper()
		select {
		case <-flushed:
		case <-result:
			require.Fail(t, "the upload was cut short")
		}
	}

	t.Run("accepted", func(t *testing.T) {
		u, flushed, result := answerEarly(t, "202", "text/plain")
		awaitFlush(t, flushed, result)
		require.NoError(t, errors.Join(u.WriteWindowUpdate(0, 1<<20), u.WriteWindowUpdate(1, 1<<20)))
		for received, ended := 0, false; !ended; {
			data := next[*http2.DataFrame](u.peer)
			received, ended = received+len(data.Data()), data.StreamEnded()
			require.Equal(t, ended, received == len(largeBody))
		}
		require.NoError(t, <-result)
	})
	t.Run("accepted and stopped", func(t *testing.T) {
		u, flushed, result := answerEarly(t, "202", "text/plain")
		awaitFlush(t, flushed, result)
		require.NoError(t, u.WriteRSTStream(1, http2.ErrCodeNo))
		require.NoError(t, <-result)
	})
	for status, contentType := range map[string]string{"413": "text/plain", "200": "application/grpc+proto"} {
		t.Run(status+" "+contentType, func(t *testing.T) {
			u, flushed, result := answerEarly(t, status, contentType)
			u.expectReset(1, http2.ErrCodeCancel)
			require.NoError(t, <-result)
			select {
			case <-flushed:
				assert.Fail(t, "the end of the reply waited for the upload")
			default:
			}
		})
	}
}
