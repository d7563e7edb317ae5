package blackbox

import (
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const headLimit = 64 << 10

// padding returns fields of that many KiB.
func padding(kib int) wire.Fields {
	return slices.Repeat(wire.Fields{"X-Pad: " + strings.Repeat("p", 1024-len("X-Pad: \r\n"))}, kib)
}

func TestHeadsAreLimitedTo64KiB(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		request, reply := p.Exchange(wire.Message{Fields: padding(60)}, wire.Message{Status: 200, Fields: padding(60)})
		assert.Len(t, request.Fields.Values("X-Pad"), 60)
		assert.Len(t, reply.Fields.Values("X-Pad"), 60)

		_, reply = p.Exchange(wire.Message{Method: "POST"}, wire.Message{Status: 200, Fields: padding(65)})
		assertOwnReply(t, 502, reply)

		assert.Equal(t, 431, p.Client.Get("/", padding(65)...).Status)
		p.Redial()
		p.Probe()
	})
}

func TestRequestHeadLimitIsExact(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("*", harness.Respond("served")))
	fill := func(before, after string, size int) string {
		return before + strings.Repeat("x", size-len(before)-len(after)) + after
	}
	const beforeValue, afterValue = "GET / HTTP/1.1\r\nHost: a\r\nX-Pad: ", "\r\n\r\n"
	for _, protocol := range http1Clients() {
		send := func(text string) *wire.Conn {
			conn := s.Dial(t, protocol, "a").Conn
			conn.Put(text)
			return conn
		}
		assert.Equal(t, "served", send(fill(beforeValue, afterValue, headLimit)).Await("GET").Reply().Body)
		expectRefusal(t, send(fill(beforeValue, afterValue, headLimit+1)), "one byte more", 431)
		expectRefusal(t, send(fill(beforeValue, "", headLimit+1)), "a head without an end", 431)
		expectRefusal(t, send(fill("GET /", " HTTP/1.1\r\nHost: a\r\n\r\n", headLimit+100)), "a long target", 414)
	}
}

func TestHeadMustArriveInTime(t *testing.T) {
	t.Parallel()
	const limit = 2 * time.Second // it also covers the TLS handshakes, on a busy machine
	s := harness.Start(t, harness.Server(harness.Set("head_timeout", limit.String())), harness.Site("*", harness.Respond("served")))
	open := func(protocol wire.Protocol, address, text string) *wire.Conn {
		conn := wire.Dial(t, protocol, address, "a").Conn
		conn.Put(text)
		return conn
	}
	const half = "GET / HTTP/1.1\r\nHost: a\r\nX-Slow: "

	idle := s.Dial(t, wire.HTTP1, "a")
	idle.Get("/")
	second := open(wire.HTTP1, s.HTTP, half+"\r\n\r\n"+half)
	second.Await("GET").Reply()
	unfinished := []*wire.Conn{open(wire.HTTP1, s.HTTP, half), open(wire.HTTP1TLS, s.HTTPS, half), second}
	mute := []*wire.Conn{
		open(wire.HTTP1, s.HTTP, ""),
		open(wire.HTTP1, s.HTTP, http2.ClientPreface[:18]),
		open(wire.HTTP1, s.HTTPS, ""),
		open(wire.HTTP1, s.HTTPS, "\x16\x03\x01"), // the start of a handshake
	}

	// Unlike a body, a head gains no time by making progress.
	start := time.Now()
	dripping := open(wire.HTTP1, s.HTTP, half)
	inBackground(t, dripping.Await("GET"), func() error {
		for ; ; time.Sleep(50 * time.Millisecond) {
			if _, err := io.WriteString(dripping, "x"); err != nil {
				return err
			}
		}
	})
	expectRefusal(t, dripping, "a dripping head", 408)
	assert.Greater(t, time.Since(start), limit*9/10)

	for _, conn := range unfinished {
		expectRefusal(t, conn, "half a head", 408)
	}
	for i, conn := range mute {
		_, err := io.Copy(io.Discard, conn)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "mute connection %d stayed open", i)
	}
	assert.Equal(t, "served", idle.Get("/").Body, "the time runs from a head's first byte")
}

func TestIdleClientIsDisconnected(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(`idle_timeout = "1s"`), harness.Site("*", harness.Respond("served")))
	var clients []*wire.Client
	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "app.test")
		assert.Equal(t, "served", client.Get("/").Body)
		clients = append(clients, client)
	}
	for _, client := range clients {
		client.ExpectClosed()
	}
}

func TestReplyThatNeverStartsGets504(t *testing.T) {
	t.Parallel()
	harness.Pairs{Spare: 1, Location: timeouts("response", brief)}.Run(t, func(t *testing.T, p *harness.Pair) {
		start := time.Now()
		call := p.Client.Send(wire.Message{Method: "POST", Body: "once"})
		up := p.Origin.Next()
		up.Rest()
		assertOwnReply(t, 504, call.Reply())
		assert.Greater(t, time.Since(start), brief/2)
		up.ExpectAborted()

		p.Client.Send(wire.Message{Target: "/next"})
		assert.Equal(t, "/next", p.Origin.Next().Got.Target, "the POST ran twice")
	})
}

func TestUploadThatStallsGets408(t *testing.T) {
	t.Parallel()
	harness.Pairs{Location: timeouts("idle", brief)}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(wire.Message{Method: "POST"})
		assertOwnReply(t, 408, call.Reply())
		assert.Empty(t, p.Origin.Next().ExpectBroken())
	})
}

func TestReplyThatStallsIsAborted(t *testing.T) {
	t.Parallel()
	harness.Pairs{Location: timeouts("idle", brief)}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		up.Begin(wire.Message{Status: 200})
		require.Equal(t, 200, call.Head().Status)
		assert.Empty(t, call.ExpectBroken())
		up.ExpectAborted()
	})
}

func TestClientThatStopsReadingIsGivenUp(t *testing.T) {
	t.Parallel()
	harness.Pairs{Location: timeouts("idle", brief)}.Run(t, func(t *testing.T, p *harness.Pair) {
		p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		up.Begin(wire.Message{Status: 200})
		err := flood(up, new(atomic.Int64))
		require.Error(t, err)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded)
	})
}

func TestUpstreamThatStopsReadingGets504(t *testing.T) {
	t.Parallel()
	harness.Pairs{Location: timeouts("idle", time.Second)}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(wire.Message{Method: "POST"})
		inBackground(t, call, func() error { return flood(call, new(atomic.Int64)) })
		assertOwnReply(t, 504, call.Reply())
	})
}
