package blackbox

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestUpstreamThatDiesInMidReplyAbortsTheClient(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, c := range []struct {
			fields wire.Fields
			die    func(up *wire.Stream)
		}{
			{nil, (*wire.Stream).Abort},
			{wire.Fields{"Content-Length: 100"}, (*wire.Stream).Abort},
			{wire.Fields{"Content-Length: 100"}, func(up *wire.Stream) {
				up.End()
				up.Conn.Hangup()
			}},
			{nil, func(up *wire.Stream) { up.Conn.Hangup() }},
		} {
			call := p.Redial().Send(wire.Message{})
			up := p.Origin.Next()
			up.Begin(wire.Message{Status: 200, Fields: c.fields})
			up.Put("the start")
			require.Equal(t, 200, call.Head().Status)
			call.Expect("the start")

			c.die(up)
			assert.Empty(t, call.ExpectBroken(), "text was appended")
		}
		// An HTTP/2 client loses one stream, not its connection.
		if !p.ClientProtocol.HTTP2() {
			p.Redial()
		}
		p.Probe()
	})
}

func TestMalformedChunkInAReplyAbortsTheClient(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		up.Begin(wire.Message{Status: 200})
		call.Head()
		up.Conn.Put("zz\r\nab\r\n0\r\n\r\n")
		assert.Empty(t, call.ExpectBroken())
		up.ExpectAborted()
	})
}

// Its body ends with the connection, so an orderly close would fake a clean end.
func TestUpstreamThatDiesResetsAnHTTP10Client(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		p.Client.Conn.Put("GET / HTTP/1.0\r\nHost: " + p.Host + "\r\n\r\n")
		up := p.Origin.Next()
		up.Begin(wire.Message{Status: 200})
		up.Put("the start")
		call := p.Client.Conn.Await("GET")
		call.Head()
		call.Expect("the start")
		up.Abort()
		assert.Empty(t, call.ExpectBroken())
	})
}

func TestClientThatLeavesCancelsTheUpstreamRequest(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		waiting := p.Client.Send(wire.Message{Target: "/long-poll"})
		waitingAtOrigin := p.Origin.Next()

		posted := p.Redial().Send(wire.Message{Method: "POST", Body: "whole"})
		postedAtOrigin := p.Origin.Next()
		postedAtOrigin.Rest()

		reading := p.Redial().Send(wire.Message{Target: "/events"})
		readingAtOrigin := p.Origin.Next()
		readingAtOrigin.Begin(wire.Message{Status: 200})
		reading.Head()

		uploading := p.Redial().Begin(wire.Message{Method: "PUT"})
		uploading.Put("half")
		uploadingAtOrigin := p.Origin.Next()
		uploadingAtOrigin.Expect("half")

		waiting.Abort()
		posted.Conn.Hangup()
		reading.Abort()
		uploading.Abort()

		waitingAtOrigin.ExpectAborted()
		postedAtOrigin.ExpectAborted()
		readingAtOrigin.ExpectAborted()
		assert.Empty(t, uploadingAtOrigin.ExpectBroken(), "half an upload must not look whole")
		p.Redial()
		p.Probe()
	})
}

func TestAbortSparesTheStreamsThatShareAnUpstreamConnection(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: http2Only()}.Run(t, func(t *testing.T, p *harness.Pair) {
		staying := p.Client.Send(wire.Message{Method: "POST"})
		stayingAtOrigin := p.Origin.Next()
		leaving := p.Redial().Begin(wire.Message{Method: "POST"})
		leavingAtOrigin := p.Origin.Next()
		require.Same(t, stayingAtOrigin.Conn, leavingAtOrigin.Conn)

		leaving.Conn.Hangup()
		leavingAtOrigin.ExpectBroken()
		stayingAtOrigin.Send(ok("spared"))
		assert.Equal(t, "spared", staying.Reply().Body)
	})
}

// Watching a slow request's client must not swallow its next request, nor take it for a goodbye.
func TestRequestPipelinedBehindASlowOneIsKept(t *testing.T) {
	t.Parallel()
	const noticed = time.Second // twice what it takes to notice a client that left
	harness.Pairs{Clients: http1Clients(), Upstreams: []wire.Protocol{wire.HTTP1, wire.H2C}}.Run(t, func(t *testing.T, p *harness.Pair) {
		slow := p.Client.Send(wire.Message{Target: "/slow"})
		up := p.Origin.Next()
		time.Sleep(noticed)
		next := p.Client.Send(wire.Message{Target: "/next"})
		time.Sleep(brief)
		up.Send(ok("slow"))
		assert.Equal(t, "slow", slow.Reply().Body)
		assert.Equal(t, "/next", p.Origin.Answer(ok("next")).Target)
		assert.Equal(t, "next", next.Reply().Body)
	})
}

func TestClientThatLeavesAfterStrayBytesIsNoticed(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(_ *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		p.Client.Conn.Put("\r\n")
		call.Abort()
		up.ExpectAborted()
	})
}
