package blackbox

import (
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func expectingUpload() wire.Message {
	return wire.Message{Method: "PUT", Fields: wire.Fields{"Expect: 100-continue", "Content-Length: 4"}}
}

func TestContinueIsRelayed(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(expectingUpload())
		up := p.Origin.Next()
		assert.Equal(t, "100-continue", up.Got.Fields.Get("Expect"))
		up.Send(wire.Message{Status: 100})
		require.Equal(t, 100, call.Head().Status)

		call.Put("body")
		call.End()
		assert.Equal(t, "body", up.Rest().Body)
		up.Send(wire.Message{Status: 201})
		assert.Equal(t, 201, call.Reply().Status)
		p.Probe()
	})
}

// RFC 9110 §10.1.1: a client need not wait, and an origin need not send 100.
func TestBodyPassesWithoutContinue(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(expectingUpload())
		up := p.Origin.Next()
		call.Put("body")
		call.End()
		assert.Equal(t, "body", up.Rest().Body)
		up.Send(wire.Message{Status: 201})
		assert.Equal(t, 201, call.Reply().Status)
		p.Probe()
	})
}

func TestEarlyHintsAreNeverFinal(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		for _, link := range []string{"</a.css>; rel=preload", "</b.js>; rel=preload"} {
			up.Send(wire.Message{Status: 103, Fields: wire.Fields{"Link: " + link}})
			hint := call.Head()
			require.Equal(t, 103, hint.Status)
			assert.Equal(t, link, hint.Fields.Get("Link"))
		}
		up.Send(wire.Message{Status: 404, Body: "final"})
		reply := call.Reply()
		assert.Equal(t, 404, reply.Status)
		assert.Equal(t, "final", reply.Body)
		assert.False(t, reply.Fields.Has("Link"), "a hint's field joined the final reply")

		call = p.Client.Send(wire.Message{Method: "POST"})
		up = p.Origin.Next()
		up.Send(wire.Message{Status: 103})
		require.Equal(t, 103, call.Head().Status)
		up.Abort()
		assertOwnReply(t, 502, call.Reply())
		p.Probe()
	})
}

func TestRefusalReachesAClientThatExpectsContinue(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(expectingUpload())
		p.Origin.Next().Send(wire.Message{Status: 401, Body: "who are you?"})
		assert.Equal(t, 401, call.Head().Status, "the client was asked for a body that the origin refused")
		assert.Equal(t, "who are you?", call.Rest().Body)
		if !p.ClientProtocol.HTTP2() {
			assert.Equal(t, "close", call.Got.Fields.Get("Connection"), "nobody can know whether the body still follows")
		}
	})
}

func TestRefusalReachesAClientInMidUpload(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, hangsUp := range []bool{false, true} {
			call := p.Redial().Begin(wire.Message{Method: "POST", Fields: wire.Fields{"Content-Length: 1000000000"}})
			inBackground(t, call, func() error { return flood(call, new(atomic.Int64)) })
			up := p.Origin.Next()
			_, err := io.CopyN(io.Discard, up, 100_000)
			require.NoError(t, err)
			up.Send(wire.Message{Status: 413, Body: "too much"})
			if hangsUp && !p.UpstreamProtocol.HTTP2() {
				up.Conn.Hangup()
			}

			reply := call.Reply()
			assert.Equal(t, 413, reply.Status)
			assert.Equal(t, "too much", reply.Body)
			call.Conn.Hangup()
		}
	})
}

func TestEndlessInterimRepliesGet502(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		for range 129 {
			up.Send(wire.Message{Status: 103})
		}
		assert.Equal(t, 502, call.Reply().Status)
	})
}

func TestUpstreamThatAcceptsEarlyGetsTheWholeUpload(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Begin(wire.Message{Method: "POST", Fields: wire.Fields{"Content-Length: 10"}})
		call.Put("first")
		up := p.Origin.Next()
		up.Expect("first")
		up.Conn.Put("HTTP/1.1 202 Accepted\r\nContent-Length: 2\r\n\r\nok")
		assert.Equal(t, 202, call.Head().Status)
		call.Expect("ok")
		call.Put(" rest")
		call.End()
		assert.Equal(t, " rest", up.Rest().Body)
	})
}
