package link

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/libp2p/go-yamux/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/bridge/internal/trust"
)

// cable is a connection whose writes can be held up.
type cable struct {
	net.Conn

	// intact holds a value unless the cable is cut.
	intact chan struct{}
	closed chan struct{}
	once   sync.Once
}

func (c *cable) Write(p []byte) (int, error) {
	select {
	case <-c.intact:
		c.intact <- struct{}{}
	case <-c.closed:
	}
	return c.Conn.Write(p)
}

func (c *cable) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// secured returns both ends of a connection in memory, so that a bubble's clock can run.
func secured(t *testing.T) (client, server *tls.Conn, intact chan struct{}) {
	t.Helper()
	authority, err := trust.NewAuthority()
	require.NoError(t, err)
	identity := trust.NewIdentity()
	identity.Certificate, err = authority.Issue("router", "router", identity.PublicKey(), time.Hour)
	require.NoError(t, err)
	credentials, err := trust.NewCredentials(identity, authority.Certificate)
	require.NoError(t, err)
	intact = make(chan struct{}, 1)
	intact <- struct{}{}
	a, b := net.Pipe()
	client = tls.Client(&cable{Conn: a, intact: intact, closed: make(chan struct{})}, credentials.Client("router"))
	server = tls.Server(&cable{Conn: b, intact: intact, closed: make(chan struct{})}, credentials.Server(false))
	return client, server, intact
}

func linked(t *testing.T, handle func(*Stream, Request)) (near, far *Link, intact chan struct{}) {
	t.Helper()
	client, server, intact := secured(t)
	var tasks sync.WaitGroup
	tasks.Go(func() { assert.NoError(t, server.HandshakeContext(t.Context())) })
	require.NoError(t, client.HandshakeContext(t.Context()))
	tasks.Wait()
	near, far = New(client, true, &Budget{}), New(server, false, &Budget{})
	tasks.Go(func() { near.Serve(t.Context(), handle) })
	tasks.Go(func() { far.Serve(t.Context(), handle) })
	t.Cleanup(tasks.Wait)
	synctest.Wait()
	return near, far, intact
}

func echo(s *Stream, _ Request) {
	if s.Accept() == nil {
		_, _ = io.Copy(s, s)
	}
}

func TestAQuietLinkKeepsItsStreamsAndTakesNoNewOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _, intact := linked(t, echo)
		stream, err := near.Open(t.Context(), Request{Kind: Connect})
		require.NoError(t, err)
		time.Sleep(2 * deadAfter)
		require.True(t, near.Usable(), "the pulse keeps an idle link")

		<-intact
		_, err = near.Open(t.Context(), Request{Kind: Connect})
		assert.ErrorContains(t, err, errQuiet.Error())
		assert.True(t, IsTemporary(err))
		assert.False(t, near.Usable())

		intact <- struct{}{}
		time.Sleep(pulseEvery + watchEvery)
		assert.True(t, near.Usable())
		require.NoError(t, Write(stream, "still here"))
		answer, err := Read[string](stream, SmallMessage)
		require.NoError(t, err)
		assert.Equal(t, "still here", answer)

		<-intact
		_, err = stream.Read(make([]byte, 1))
		assert.ErrorIs(t, err, yamux.ErrStreamReset, "a link that stays silent ends")
	})
}

func TestRetireDeliversAllThatWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := make([]byte, 200<<10)
		rand.Read(sent)
		proceed := make(chan struct{})
		near, far, intact := linked(t, func(s *Stream, _ Request) {
			assert.NoError(t, s.Accept())
			_, _ = io.Copy(io.Discard, s)
			<-proceed
			_, err := s.Write(sent)
			assert.NoError(t, err)
			assert.NoError(t, s.CloseWrite())
		})
		stream, err := near.Open(t.Context(), Request{Kind: Connect})
		require.NoError(t, err)
		require.NoError(t, stream.CloseWrite())
		go far.Retire(t.Context(), 0)
		time.Sleep(time.Second)
		require.True(t, far.Usable(), "it still has a stream")

		// The handler ends while its bytes are queued.
		<-intact
		close(proceed)
		time.Sleep(time.Second)
		intact <- struct{}{}
		<-near.Done()
		received, err := io.ReadAll(stream)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(sent, received))
	})
}

func TestALinkTakesOnePulse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far, _ := linked(t, echo)
		before := far.session.NumStreams()
		for range 10 {
			stream, err := near.session.OpenStream(t.Context())
			require.NoError(t, err)
			require.NoError(t, Write(stream, Request{Kind: pulseKind}))
		}
		synctest.Wait()
		assert.Equal(t, before, far.session.NumStreams())
	})
}

func TestStreamsWithoutARequestAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far, _ := linked(t, echo)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var mute []*yamux.Stream
		for range 2000 {
			if stream, err := near.session.OpenStream(ctx); err == nil {
				mute = append(mute, stream)
			}
		}
		assert.Less(t, far.session.NumStreams(), 1000)

		for _, stream := range mute {
			require.NoError(t, stream.Reset())
		}
		synctest.Wait()
		_, err := near.Open(t.Context(), Request{Kind: Connect})
		assert.NoError(t, err)
	})
}

func TestABurstOfStreamsIsTakenWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _, _ := linked(t, echo)
		var opens sync.WaitGroup
		defer opens.Wait()
		for range 2000 {
			opens.Go(func() {
				_, err := near.Open(t.Context(), Request{Kind: Connect})
				assert.NoError(t, err)
			})
		}
	})
}

func TestAHandshakeThatStallsSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _, _ := secured(t)
		assert.EqualError(t, Handshake(t.Context(), client, Greeted), "the other end has not finished the handshake within 10s")
	})
}
