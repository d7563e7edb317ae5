package blackbox

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// upstreamOf tells a pair's upstreams apart.
func upstreamOf(up *wire.Stream) string { return up.Conn.LocalAddr().String() }

func TestIdleConnectionClosedByTheUpstreamCostsNoRequest(t *testing.T) {
	t.Parallel()
	const checkedAfter = 50 * time.Millisecond
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		// Too large to be sent again, so only a look before the sending can save it.
		body := noise(100 << 10)
		for range 3 {
			call := p.Client.Begin(wire.Message{Method: "POST"})
			sent := inBackground(t, call, func() error { return call.Finish(body) })
			up := p.Origin.Next()
			assertSame(t, body, up.Rest().Body)
			require.NoError(t, sent())
			up.Send(ok("served"))
			require.Equal(t, "served", call.Reply().Body)

			up.Conn.Hangup()
			time.Sleep(4 * checkedAfter)
		}
	})
}

func TestIdleConnectionClosedAsTheRequestArrivesIsReplaced(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		known := map[*wire.Conn]bool{}
		harness.Await(t, "a connection is reused", func() bool {
			call := p.Client.Send(wire.Message{})
			up := p.Origin.Next()
			reused := known[up.Conn]
			known[up.Conn] = true
			if reused {
				up.Conn.Hangup()
				up = p.Origin.Next()
			}
			up.Send(ok("served"))
			assert.Equal(t, "served", call.Reply().Body)
			return reused
		})
	})
}

// Node.js closes an idle connection after 5 s; whoever closes first avoids the race.
func TestIdleUpstreamConnectionIsClosedSoon(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: []wire.Protocol{wire.HTTP1}, Upstreams: []wire.Protocol{wire.HTTP1}}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		up.Conn.Put("HTTP/1.1 204 No Content\r\n\r\n")
		assert.Equal(t, 204, call.Reply().Status)
		time.Sleep(4900 * time.Millisecond)
		p.Probe() // the origin reads no further request from that connection
		up.Conn.ExpectClosed()
	})
}

func TestRefusedConnectionIsRetriedForAnyMethod(t *testing.T) {
	t.Parallel()
	harness.Pairs{Refusing: 2, Location: `balance = "round_robin"`}.Run(t, func(t *testing.T, p *harness.Pair) {
		// The body is too large to be kept, so none of it may be spent on a failed attempt.
		request := wire.Message{Method: "POST", Body: noise(65 << 10)}
		for range 3 {
			got, reply := p.Exchange(request, ok("placed"))
			assertSame(t, request.Body, got.Body)
			assert.Equal(t, "placed", reply.Body)
		}
		p.Probe()
	})
}

func TestRefusedStreamIsRetriedForAnyMethod(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: http2Only(), Spare: 1}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{Method: "POST", Body: "order"})
		first := p.Origin.Next()
		first.Rest()
		first.Refuse()

		second := p.Origin.Next()
		assert.NotEqual(t, upstreamOf(first), upstreamOf(second))
		second.Send(ok(second.Rest().Body))
		assert.Equal(t, "order", call.Reply().Body)
	})
}

func TestIdempotentRequestIsRetriedOnAnotherUpstream(t *testing.T) {
	t.Parallel()
	for _, request := range []wire.Message{
		{Method: "GET", Target: "/page?a=1", Fields: wire.Fields{"X-Id: 1"}},
		{Method: "PUT", Target: "/file", Body: noise(60 << 10)},
	} {
		t.Run(request.Method, func(t *testing.T) {
			t.Parallel()
			harness.Pairs{Spare: 1}.Run(t, func(t *testing.T, p *harness.Pair) {
				call := p.Client.Send(request)
				first := p.Origin.Next()
				sent := first.Rest()
				first.Abort()

				second := p.Origin.Next()
				assert.NotEqual(t, upstreamOf(first), upstreamOf(second))
				again := second.Rest()
				assert.Equal(t, request.Target, again.Target)
				assert.Equal(t, sent.Fields.Normal(), again.Fields.Normal())
				assertSame(t, request.Body, again.Body)
				second.Send(ok("served"))
				assert.Equal(t, "served", call.Reply().Body)
			})
		})
	}
}

func TestDeliveredRequestThatMayNotBeRepeatedGets502(t *testing.T) {
	t.Parallel()
	harness.Pairs{Spare: 1}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, request := range []wire.Message{
			{Method: "POST", Body: "pay"},
			{Method: "POST"},
			{Method: "PATCH", Body: "append"},
			{Method: "PUT", Body: noise(65 << 10)}, // no longer at hand
		} {
			call := p.Client.Send(request)
			up := p.Origin.Next()
			up.Rest()
			up.Conn.Hangup()
			assertOwnReply(t, 502, call.Reply())
			// These leave each upstream a connection, so the next request dies on a reused one.
			p.Probe()
			p.Probe()
		}
	})
}

func TestErrorReplyIsNotRetried(t *testing.T) {
	t.Parallel()
	harness.Pairs{Spare: 1}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, status := range []int{500, 502, 503, 504} {
			_, reply := p.Exchange(wire.Message{}, wire.Message{Status: status, Body: "the origin's"})
			assert.Equal(t, status, reply.Status)
			assert.Equal(t, "the origin's", reply.Body)
		}
		p.Probe()
	})
}

func TestRequestIsTriedThreeTimesAtMost(t *testing.T) {
	t.Parallel()
	harness.Pairs{Spare: 4, Clients: []wire.Protocol{wire.HTTP1, wire.H2C}}.Run(t, func(t *testing.T, p *harness.Pair) {
		call := p.Client.Send(wire.Message{})
		tried := map[string]bool{}
		for range 3 {
			up := p.Origin.Next()
			tried[upstreamOf(up)] = true
			up.Abort()
		}
		assert.Len(t, tried, 3)
		assertOwnReply(t, 502, call.Reply())
		p.Probe()
	})
}

func TestRetriesOfDeliveredRequestsHaveABudget(t *testing.T) {
	t.Parallel()
	const requests, reserve = 200, 10
	var deliveries atomic.Int64
	crash := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		deliveries.Add(1)
		panic(http.ErrAbortHandler)
	})
	var upstreams []string
	for range 4 {
		upstreams = append(upstreams, harness.Serve(t, wire.HTTP1, crash).HCL())
	}
	client := harness.Start(t, harness.Site("app.test", upstreams...)).Dial(t, wire.HTTP1, "app.test")
	for range requests {
		require.Equal(t, 502, client.Get("/").Status)
	}
	retries := int(deliveries.Load()) - requests
	assert.GreaterOrEqual(t, retries, reserve)
	assert.LessOrEqual(t, retries, reserve+requests/10)
}

func TestConnectingTimesOut(t *testing.T) {
	t.Parallel()
	// Its connections wait in the backlog, so no TLS handshake ever ends.
	silent := harness.NewEndpoint(t, wire.HTTP1TLS)
	silent.Listen(t)
	working := harness.Serve(t, wire.HTTP1, harness.Named("served "))
	s := harness.Start(t,
		harness.Site("app.test", `balance = "round_robin"`, silent.HCL(), working.HCL()),
		harness.Site("alone.test", timeouts("connect", brief), silent.HCL()),
	)

	start := time.Now()
	client := s.Dial(t, wire.HTTP1, "app.test")
	for range 2 {
		assert.Equal(t, "served once", client.Send(wire.Message{Method: "POST", Body: "once"}).Reply().Body)
	}
	assert.Greater(t, time.Since(start), 1900*time.Millisecond, "the default is 2 s")

	reply := s.Get("alone.test/")
	require.Contains(t, []int{502, 504}, reply.Status)
	assertOwnReply(t, reply.Status, reply)
}

func TestUpstreamsThatAllRefuseGet502(t *testing.T) {
	t.Parallel()
	for _, protocol := range harness.UpstreamProtocols() {
		t.Run(protocol.String(), func(t *testing.T) {
			t.Parallel()
			first, second := harness.NewEndpoint(t, protocol), harness.NewEndpoint(t, protocol)
			s := harness.Start(t, harness.Site("app.test", first.HCL(), second.HCL()))
			for _, client := range harness.ClientProtocols() {
				assertOwnReply(t, 502, s.Dial(t, client, "app.test").Get("/"))
			}

			// Whichever comes back must serve at once, ejected or not.
			first.Serve(t, harness.Named("back"))
			assert.Equal(t, "back", s.Get("app.test/").Body)
		})
	}
}
