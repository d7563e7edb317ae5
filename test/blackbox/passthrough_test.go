package blackbox

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// assertFields compares exactly, but HTTP/2 has no capitals in names.
func assertFields(t *testing.T, p *harness.Pair, want, got wire.Fields) {
	t.Helper()
	if p.ClientProtocol.HTTP2() || p.UpstreamProtocol.HTTP2() {
		want, got = lowerNames(want), lowerNames(got)
	}
	assert.Equal(t, want, got)
}

func lowerNames(fields wire.Fields) (lowered wire.Fields) {
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ":")
		lowered = append(lowered, strings.ToLower(name)+":"+value)
	}
	return lowered
}

func scheme(protocol wire.Protocol) string {
	if protocol.TLS() {
		return "https"
	}
	return "http"
}

func TestRequestPassesThrough(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, request := range []wire.Message{
			{Method: "GET", Target: "/"},
			{Method: "GET", Target: "/empty-query?"},
			{Method: "GET", Target: "/a%20b/c;d=e/%7e~!$&'()*+,=:@?z=1&a=%2f&a=+;&&broken=%zz&up=/../"},
			{Method: "POST", Target: "/form", Body: "a=1", Fields: wire.Fields{
				"Zebra: first", "x-lower: case", "Accept: a", "X-UPPER: CASE", "Accept: b", "Zebra: last",
				"User-Agent: scripted", "Authorization: Basic dTpw", "X_Underscore: kept", "X-Empty: ",
				"X-Text: caf\xc3\xa9 \xff\t\"quoted\"", "Accept-Encoding: br", "Pragma: no-cache",
			}},
			{Method: "PROPFIND", Target: "/dav/", Body: "<propfind/>"},
			{Method: "GET", Target: "/search", Body: "a GET may have a body"},
			{Method: "DELETE", Target: "/item"},
			{Method: "patch", Target: "/methods-have-case"},
		} {
			got, _ := p.Exchange(request, ok(""))

			assert.Equal(t, p.UpstreamProtocol.Version(), got.Version)
			assert.Equal(t, request.Method, got.Method)
			assert.Equal(t, request.Target, got.Target)
			assert.Equal(t, p.Host, got.Host)
			assert.Equal(t, request.Body, got.Body)
			var host wire.Fields
			if !p.UpstreamProtocol.HTTP2() {
				host = wire.Fields{"Host: " + p.Host}
			}
			assertFields(t, p, slices.Concat(host, request.Fields, wire.Fields{
				"X-Forwarded-For: 127.0.0.1", "X-Forwarded-Proto: " + scheme(p.ClientProtocol),
				"X-Forwarded-Host: " + p.Host, "X-Real-IP: 127.0.0.1",
			}), endToEnd(got.Fields))
		}
	})
}

func TestReplyPassesThrough(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, reply := range []wire.Message{
			{Status: 200, Body: "<html>no type is guessed</html>"},
			{Status: 200, Body: "\x1f\x8b is not unpacked", Fields: wire.Fields{"Content-Encoding: gzip"}},
			{Status: 302, Fields: wire.Fields{"Location: /not-followed"}},
			{Status: 299, Body: noise(3000), Fields: wire.Fields{
				"Zebra: first", "Set-Cookie: a=1; Path=/", "x-lower: case", "Set-Cookie: b=2, c", "ETAG: \"x\"",
				"Zebra: last", "X-Empty: ", "Pragma: no-cache",
			}},
			{Status: 404, Body: "the origin's own page"},
			{Status: 503, Body: "the origin's own outage", Fields: wire.Fields{"Retry-After: 7"}},
		} {
			_, got := p.Exchange(wire.Message{}, reply)

			assert.Equal(t, reply.Status, got.Status)
			assertSame(t, reply.Body, got.Body)
			assertFields(t, p, endToEnd(reply.Fields), endToEnd(got.Fields).Without("Date", "Server"))
			assert.Equal(t, "sluice", got.Fields.Get("Server"))
			date, err := http.ParseTime(got.Fields.Get("Date"))
			require.NoError(t, err)
			assert.WithinDuration(t, time.Now(), date, time.Minute)
		}

		own := wire.Fields{"Server: origin", "Date: Tue, 15 Nov 1994 08:12:31 GMT"}
		_, got := p.Exchange(wire.Message{}, wire.Message{Status: 200, Fields: own})
		assertFields(t, p, own, endToEnd(got.Fields))
	})
}

func TestKnownLengthsStayKnown(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		request, reply := p.Exchange(wire.Message{Method: "PUT", Body: "12345"}, ok(noise(10_000)))
		assert.Equal(t, "5", request.Fields.Get("Content-Length"))
		assert.Equal(t, "10000", reply.Fields.Get("Content-Length"))

		// Some servers answer 411 to a POST without a length.
		request, _ = p.Exchange(wire.Message{Method: "POST", Fields: wire.Fields{"Content-Length: 0"}}, ok(""))
		assert.Equal(t, "0", request.Fields.Get("Content-Length"))

		request, _ = p.Exchange(wire.Message{Method: "GET"}, ok(""))
		assert.True(t, request.HeadOnly, "a GET gained a body")
		assert.False(t, request.Fields.Has("Content-Length"))
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		sum := wire.Fields{"X-Sum: 1", "X-Sum: 2"}
		declared := wire.Fields{"Trailer: X-Sum", "TE: trailers"}
		request, reply := p.Exchange(
			wire.Message{Method: "POST", Fields: declared, Body: "up", Trailers: sum},
			wire.Message{Status: 200, Fields: declared[:1], Body: "down", Trailers: sum})
		assert.Equal(t, "up", request.Body)
		assert.Equal(t, sum.Normal(), request.Trailers.Normal())
		assert.Equal(t, "down", reply.Body)
		assert.Equal(t, sum.Normal(), reply.Trailers.Normal())

		for _, body := range []string{"undeclared", ""} {
			_, reply = p.Exchange(wire.Message{}, wire.Message{Status: 200, Body: body, Trailers: sum})
			assert.Equal(t, body, reply.Body)
			assert.Equal(t, sum.Normal(), reply.Trailers.Normal())
			assert.False(t, reply.Fields.Has("X-Sum"), "a trailer became a header")
		}
	})
}

func TestHopByHopFieldsAreRemovedFromRequests(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		got, _ := p.Exchange(wire.Message{Fields: wire.Fields{
			"X-Before: 1", "Connection: keep-alive,x-before", "connection: \tX-AFTER , ", "X-After: 1", "X-Kept: 1",
			"Keep-Alive: timeout=5", "Proxy-Connection: keep-alive", "Proxy-Authorization: Basic dTpw",
			"TE: gzip", "Upgrade: not-named-in-connection",
		}}, ok(""))
		for _, name := range []string{"X-Before", "X-After", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "TE", "Upgrade"} {
			assert.False(t, got.Fields.Has(name), "%s was forwarded", name)
		}
		assert.NotContains(t, strings.ToLower(got.Fields.Get("Connection")), "x-")
		assert.True(t, got.Fields.Has("X-Kept"))

		got, _ = p.Exchange(wire.Message{Fields: wire.Fields{"Connection: TE", "TE: gzip;q=0.5, Trailers"}}, ok(""))
		assert.Equal(t, "trailers", got.Fields.Get("TE"))
	})
}

func TestConnectionCannotRemoveWhatSluiceSends(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		got, _ := p.Exchange(wire.Message{Method: "POST", Body: "GET /hidden HTTP/1.1\r\n\r\n", Fields: wire.Fields{
			"Connection: X-Forwarded-For, X-Forwarded-Proto, X-Real-IP, Content-Length, Host",
		}}, ok(""))
		assert.Equal(t, "127.0.0.1", got.Fields.Get("X-Forwarded-For"))
		assert.Equal(t, "127.0.0.1", got.Fields.Get("X-Real-IP"))
		assert.Equal(t, scheme(p.ClientProtocol), got.Fields.Get("X-Forwarded-Proto"))
		assert.Equal(t, p.Host, got.Host)
		assert.Equal(t, "GET /hidden HTTP/1.1\r\n\r\n", got.Body)
		p.Probe()
	})
}

func TestHopByHopFieldsAreRemovedFromReplies(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		_, got := p.Exchange(wire.Message{}, wire.Message{Status: 200, Body: "body", Fields: wire.Fields{
			"Connection: X-Private, close", "X-Private: 1", "X-Kept: 1", "Keep-Alive: timeout=5",
			"Proxy-Connection: close", "Upgrade: h2",
		}})
		assert.Equal(t, wire.Fields{"x-kept: 1"}, endToEnd(got.Fields).Without("Date", "Server").Normal())
		assert.NotRegexp(t, "(?i)private|close", got.Fields.Get("Connection"))
		p.Probe()
	})
}

// RFC 9113 §8.2.3.
func TestSplitCookiesAreJoinedForHTTP1(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http2Only(), Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		got, _ := p.Exchange(wire.Message{Fields: wire.Fields{"cookie: a=1", "cookie: b=2"}}, ok(""))
		assert.Equal(t, []string{"a=1; b=2"}, got.Fields.Values("Cookie"))
	})
}

func TestConnectIsRefused(t *testing.T) {
	t.Parallel()
	harness.Pairs{Upstreams: []wire.Protocol{wire.HTTP1}}.Run(t, func(t *testing.T, p *harness.Pair) {
		authority := p.Host + ":443"
		assertOwnReply(t, 405, p.Client.Send(wire.Message{Method: "CONNECT", Target: authority, Host: authority}).Reply())
		p.Redial()
		p.Probe()
	})
}

func TestConcurrentRequestsKeepTheirOwnBytes(t *testing.T) {
	t.Parallel()
	harness.Pairs{}.Run(t, func(t *testing.T, p *harness.Pair) {
		const requests = 4
		var calls, ups []*wire.Stream
		for i := range requests {
			if i > 0 && !p.ClientProtocol.HTTP2() {
				p.Redial()
			}
			id := strconv.Itoa(i)
			calls = append(calls, p.Client.Send(wire.Message{Method: "POST", Fields: wire.Fields{"X-Id: " + id}, Body: "body " + id}))
			ups = append(ups, p.Origin.Next())
		}
		for i, up := range slices.Backward(ups) {
			request := up.Rest()
			up.Send(wire.Message{Status: 200, Fields: wire.Fields{"X-Id: " + request.Fields.Get("X-Id")}, Body: request.Body})
			reply := calls[i].Reply()
			assert.Equal(t, strconv.Itoa(i), reply.Fields.Get("X-Id"))
			assert.Equal(t, "body "+strconv.Itoa(i), reply.Body)
		}
	})
}
