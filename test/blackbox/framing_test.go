package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestRepliesWithoutABodyEndWithTheirHead(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		length := wire.Fields{"Content-Length: 1234"}

		_, reply := p.Exchange(wire.Message{Method: "HEAD"}, wire.Message{Status: 200, Fields: length})
		assert.Equal(t, "1234", reply.Fields.Get("Content-Length"), "the length that a GET would have")
		assert.Empty(t, reply.Body)

		_, reply = p.Exchange(wire.Message{Method: "HEAD"}, wire.Message{Status: 200})
		assert.False(t, reply.Fields.Has("Content-Length"), "an unknown length is not zero")

		_, reply = p.Exchange(wire.Message{}, wire.Message{Status: 204})
		assert.Equal(t, 204, reply.Status)
		assert.False(t, reply.Fields.Has("Content-Length") || reply.Fields.Has("Transfer-Encoding"), "RFC 9110 §8.6: %q", reply.Fields)

		_, reply = p.Exchange(wire.Message{}, wire.Message{Status: 304, Fields: length})
		assert.Equal(t, 304, reply.Status)
		assert.Contains(t, []string{"", "1234"}, reply.Fields.Get("Content-Length"))
		assert.Empty(t, reply.Body)

		if !p.UpstreamProtocol.HTTP2() {
			_, reply = p.Exchange(wire.Message{Method: "HEAD"}, wire.Message{Status: 200, Fields: wire.Fields{"Transfer-Encoding: chunked"}})
			assert.Empty(t, reply.Body)
		}

		reply = p.Client.Send(wire.Message{Method: "HEAD", Host: "unknown.test"}).Reply()
		assert.Equal(t, 404, reply.Status)
		assert.Empty(t, reply.Body)
		p.Probe()
	})
}

func TestUpstreamConnectionIsReused(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		conns := map[*wire.Conn]bool{}
		const rounds = 4
		for range rounds {
			for method, reply := range map[string]wire.Message{
				"GET":    ok("with a length"),
				"POST":   {Status: 200, Body: "chunked", Trailers: wire.Fields{}},
				"HEAD":   {Status: 200, Fields: wire.Fields{"Content-Length: 5"}},
				"DELETE": {Status: 204},
			} {
				call := p.Client.Send(wire.Message{Method: method, Body: "body"})
				up := p.Origin.Next()
				up.Rest()
				up.Send(reply)
				call.Reply()
				conns[up.Conn] = true
			}
		}
		// A request may overtake the return of the connection before it to the pool.
		assert.Less(t, len(conns), rounds)
	})
}

func TestReplyThatEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, head := range []string{"HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.0 200 OK\r\n\r\n", "HTTP/1.1 200\r\nConnection: close\r\n\r\n"} {
			call := p.Client.Send(wire.Message{})
			up := p.Origin.Next()
			up.Conn.Put(head + "until ")
			assert.Equal(t, 200, call.Head().Status)
			call.Expect("until ")
			up.Conn.Put("the end")
			up.Conn.Hangup()
			assert.Equal(t, "the end", call.Rest().Body)
		}
		p.Probe()
	})
}

func TestUpstreamConnectionThatDidNotEndCleanlyIsNotReused(t *testing.T) {
	t.Parallel()
	const forged = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nforged"
	harness.Pairs{Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, c := range []struct{ method, reply, body string }{
			{"GET", "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", "ok"},
			{"GET", "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok", "ok"},
			{"GET", "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok" + forged, "ok"},
			{"GET", "HTTP/1.1 204 No Content\r\n\r\n" + forged, ""},
			{"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 44\r\n\r\n" + forged, ""},
		} {
			call := p.Client.Send(wire.Message{Method: c.method})
			up := p.Origin.Next()
			up.Conn.Put(c.reply)
			assert.Equal(t, c.body, call.Reply().Body)
			p.Probe() // the origin reads no further request from that connection
			up.Conn.ExpectClosed()
		}

		call := p.Client.Begin(wire.Message{Method: "POST", Fields: wire.Fields{"Content-Length: 100"}})
		call.Put("unfinished")
		up := p.Origin.Next()
		up.Send(wire.Message{Status: 403})
		assert.Equal(t, 403, call.Reply().Status)
		p.Redial()
		p.Probe()
		call.Abort()
		up.ExpectBroken()
	})
}

func TestHTTP10Client(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		exchange := func(fields string, replies ...wire.Message) wire.Message {
			p.Client.Conn.Put("GET / HTTP/1.0\r\nHost: " + p.Host + "\r\n" + fields + "\r\n")
			up := p.Origin.Next()
			for _, reply := range replies {
				up.Send(reply)
			}
			call := p.Client.Conn.Await("GET")
			assert.Equal(t, 200, call.Head().Status, "an HTTP/1.0 client knows no 1xx (RFC 9110 §15.2)")
			return call.Rest()
		}
		const keepAlive = "Connection: Keep-Alive\r\n"

		for range 2 {
			reply := exchange(keepAlive, wire.Message{Status: 103}, ok("known length"))
			assert.Equal(t, "known length", reply.Body)
			assert.Equal(t, "keep-alive", strings.ToLower(reply.Fields.Get("Connection")))
		}

		reply := exchange(keepAlive, wire.Message{Status: 200, Body: "unknown length", Trailers: wire.Fields{"X-Sum: 1"}})
		assert.False(t, reply.Fields.Has("Transfer-Encoding"))
		assert.Equal(t, "unknown length", reply.Body)
		p.Client.ExpectClosed()

		p.Redial()
		assert.Equal(t, "once", exchange("", ok("once")).Body)
		p.Client.ExpectClosed()
	})
}

func TestHTTP10ClientNeedsNoHost(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	conn := harness.Start(t, harness.Site("*", endpoint.HCL())).Dial(t, wire.HTTP1, "").Conn
	conn.Put("GET / HTTP/1.0\r\n\r\n")
	request := origin.Answer(ok("served"))
	assert.Len(t, request.Fields.Values("Host"), 1, "HTTP/1.1 requires the field (RFC 9112 §3.2)")
	assert.Equal(t, "served", conn.Await("GET").Reply().Body)
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		conn := p.Client.Conn
		conn.Put(strings.ReplaceAll(""+
			"GET /1 HTTP/1.1\r\nHost: HOST\r\n\r\n"+
			"POST /2 HTTP/1.1\r\nHost: HOST\r\nContent-Length: 3\r\n\r\ntwo"+
			"POST /3 HTTP/1.1\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nthree\r\n0\r\n\r\n"+
			"GET /4 HTTP/1.1\r\nHost: HOST\r\nConnection: close\r\n\r\n"+
			"GET /after-close HTTP/1.1\r\nHost: HOST\r\n\r\n", "HOST", p.Host))
		want := []string{"/1", "/2two", "/3three", "/4"}
		for range want {
			up := p.Origin.Next()
			request := up.Rest()
			up.Send(ok(request.Target + request.Body))
		}
		for _, body := range want {
			assert.Equal(t, body, conn.Await("GET").Reply().Body)
		}
		conn.ExpectClosed()
		p.Redial()
		p.Probe()
	})
}

func TestUnreadBodyIsNeverTakenForARequest(t *testing.T) {
	t.Parallel()
	own := harness.Location("/own", harness.Respond("own"))
	harness.Pairs{Clients: http1Clients(), Upstreams: []wire.Protocol{wire.HTTP1}, Host: own}.Run(t, func(_ *testing.T, p *harness.Pair) {
		hidden := "GET /hidden HTTP/1.1\r\nHost: " + p.Host + "\r\n\r\n"
		for _, request := range []wire.Message{
			{Method: "POST", Target: "/own", Body: hidden},
			{Method: "POST", Target: "/own", Body: hidden, Trailers: wire.Fields{}},
			{Method: "POST", Host: "unknown.test", Body: hidden},
		} {
			if p.Client.Send(request).Reply().Fields.Get("Connection") == "close" {
				p.Client.ExpectClosed()
				p.Redial()
			}
			p.Probe()
		}
	})
}
