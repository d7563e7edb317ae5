package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// expectRefusal expects Sluice's own reply with one of the statuses, and then the end of the connection.
func expectRefusal(t *testing.T, conn *wire.Conn, what string, statuses ...int) {
	t.Helper()
	reply := conn.Await("POST").Reply()
	require.Contains(t, statuses, reply.Status, what)
	assertOwnReply(t, reply.Status, reply)
	assert.Equal(t, "close", reply.Fields.Get("Connection"), what)
	conn.ExpectClosed()
}

// A head is refused before any upstream is chosen, so one kind of upstream stands for all.
func TestMalformedRequestHeadIsRefused(t *testing.T) {
	t.Parallel()
	const (
		start = "POST / HTTP/1.1\r\nHost: HOST\r\n"
		// Whichever way a head is misread, a request follows that must not be served.
		tail = "0\r\n\r\nGET /hidden HTTP/1.1\r\nHost: HOST\r\n\r\n"
	)
	harness.Pairs{Clients: http1Clients(), Upstreams: []wire.Protocol{wire.HTTP1}}.Run(t, func(t *testing.T, p *harness.Pair) {
		send := func(head string) *wire.Conn {
			conn := p.Redial().Conn
			conn.Put(strings.ReplaceAll(head+"\r\n"+tail, "HOST", p.Host))
			return conn
		}
		for what, head := range map[string]string{
			"two lengths":               start + "Content-Length: 5\r\nContent-Length: 6\r\n",
			"two equal lengths":         start + "Content-Length: 5\r\nContent-Length: 5\r\n",
			"a list of lengths":         start + "Content-Length: 5, 6\r\n",
			"a signed length":           start + "Content-Length: +5\r\n",
			"a negative length":         start + "Content-Length: -1\r\n",
			"a hexadecimal length":      start + "Content-Length: 0x5\r\n",
			"an empty length":           start + "Content-Length: \r\n",
			"a length that overflows":   start + "Content-Length: 18446744073709551621\r\n",
			"a length, then chunking":   start + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
			"chunking, then a length":   start + "Transfer-Encoding: chunked\r\nContent-Length: 5\r\n",
			"chunking in HTTP/1.0":      "POST / HTTP/1.0\r\nHost: HOST\r\nTransfer-Encoding: chunked\r\n",
			"a space before a colon":    start + "Content-Length : 5\r\n",
			"a tab before a colon":      start + "Transfer-Encoding\t: chunked\r\n",
			"a field without a colon":   start + "Content-Length 5\r\n",
			"a field without a name":    start + ": 5\r\n",
			"a folded line":             start + "X-A: 1\r\n Content-Length: 5\r\n",
			"a line folded with a tab":  start + "Transfer-Encoding:\r\n\tchunked\r\n",
			"a folded first field":      "POST / HTTP/1.1\r\n Host: HOST\r\n",
			"a bare CR in a field":      start + "X-A: 1\rContent-Length: 5\r\n",
			"a bare LF after a field":   start + "X-A: 1\nContent-Length: 5\r\n",
			"a bare LF as empty line":   start + "\n",
			"a bare LF after the start": "POST / HTTP/1.1\nHost: HOST\r\n",
			"a bare CR in the target":   "POST /a\rb HTTP/1.1\r\nHost: HOST\r\n",
			"a NUL in a value":          start + "X-A: 1\x002\r\n",
			"a NUL in a name":           start + "X\x00A: 1\r\n",
			"a NUL in the target":       "POST /\x00 HTTP/1.1\r\nHost: HOST\r\n",
			"a space in the target":     "POST /a b HTTP/1.1\r\nHost: HOST\r\n",
			"a target without a slash":  "POST a HTTP/1.1\r\nHost: HOST\r\n",
			"a method that is no token": "P(ST / HTTP/1.1\r\nHost: HOST\r\n",
			"no version":                "POST /\r\nHost: HOST\r\n",
			"no Host":                   "POST / HTTP/1.1\r\n",
			"two Hosts":                 start + "Host: other.test\r\n",
			"a Host with a path":        "POST / HTTP/1.1\r\nHost: HOST/a\r\n",
			"a Host with a user":        "POST / HTTP/1.1\r\nHost: a@HOST\r\n",
		} {
			expectRefusal(t, send(head), what, 400)
		}
		for _, coding := range []string{"gzip", "identity", "gzip, chunked", "chunked, chunked", "chunked\r\nTransfer-Encoding: chunked", "xchunked", ""} {
			expectRefusal(t, send(start+"Transfer-Encoding: "+coding+"\r\n"), coding, 400, 501)
		}
		p.Redial()
		p.Probe()
	})
}

func TestMalformedChunkIsRefused(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for what, chunk := range map[string]string{
			"a size that is no number":    "zz\r\nab\r\n",
			"a size with a prefix":        "0x2\r\nab\r\n",
			"a signed size":               "+2\r\nab\r\n",
			"a size that overflows":       "10000000000000002\r\nab\r\n",
			"a bare LF after the size":    "2\nab\r\n",
			"a bare LF in an extension":   "2;a\nb\r\nab\r\n",
			"a bare LF after the data":    "2\r\nab\n",
			"more data than the size":     "2\r\nabcd\r\n",
			"a trailer that is malformed": "0\r\nX-A : 1\r\n\r\n",
		} {
			call := p.Redial().Begin(wire.Message{Method: "POST"})
			call.Put("good")
			up := p.Origin.Next()
			up.Expect("good")

			call.Conn.Put(chunk + "0\r\n\r\nGET /hidden HTTP/1.1\r\nHost: " + p.Host + "\r\n\r\n")
			expectRefusal(t, call.Conn, what, 400)
			assert.NotContains(t, up.ExpectBroken(), "hidden", what)
		}
		p.Redial()
		p.Probe()
	})
}

func TestUnusualButLegalRequestsAreServed(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http1Clients()}.Run(t, func(t *testing.T, p *harness.Pair) {
		start := "POST / HTTP/1.1\r\nhOsT:\t" + p.Host + " \r\n"
		for _, request := range []string{
			"\r\n" + start + "content-length:0005\r\n\r\nhello", // RFC 9112 §2.2
			start + "TRANSFER-ENCODING: Chunked\r\n\r\n002;a=\"b;c\"\r\nhe\r\n3\r\nllo\r\n000;last\r\n\r\n",
		} {
			// Each byte may end a read.
			for i := range len(request) {
				p.Client.Conn.Put(request[i : i+1])
			}
			assert.Equal(t, "hello", p.Origin.Answer(ok("")).Body)
			assert.Equal(t, 200, p.Client.Conn.Await("POST").Reply().Status)
		}
	})
}

// What HTTP/2 frames can carry safely would split a message in HTTP/1.1.
func TestMalformedHTTP2RequestIsRefused(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http2Only(), Upstreams: []wire.Protocol{wire.HTTP1}}.Run(t, func(t *testing.T, p *harness.Pair) {
		for what, request := range map[string]wire.Message{
			"a line break in a value":  {Fields: wire.Fields{"x-a: 1\r\nx-b: 2"}},
			"a NUL in a value":         {Fields: wire.Fields{"x-a: 1\x002"}},
			"a space in a name":        {Fields: wire.Fields{"content-length : 5"}},
			"a space in the method":    {Method: "GET /hidden HTTP/1.1"},
			"a space in the path":      {Target: "/hidden HTTP/1.1"},
			"a space in the query":     {Target: "/?a HTTP/1.1"},
			"a line break in the path": {Target: "/\r\nx-a: 1"},
			"a space in the authority": {Host: p.Host + " other.test"},
			"two hosts":                {Fields: wire.Fields{"host: other.test"}}, // RFC 9113 §8.3.1
			"a transfer coding":        {Method: "POST", Fields: wire.Fields{"transfer-encoding: chunked"}},
		} {
			if reply, err := p.Client.Do(request); err != nil {
				require.ErrorContains(t, err, "PROTOCOL_ERROR", what)
			} else {
				assert.Equal(t, 400, reply.Status, what)
			}
		}
		p.Probe()
	})
}

// RFC 9113 §8.1.1.
func TestHTTP2BodyMustMatchItsLength(t *testing.T) {
	t.Parallel()
	harness.Pairs{Clients: http2Only()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, rest := range []string{"", "5678GET /hidden HTTP/1.1\r\n\r\n"} {
			call := p.Client.Begin(wire.Message{Method: "POST", Fields: wire.Fields{"content-length: 8"}})
			call.Put("1234")
			up := p.Origin.Next()
			up.Expect("1234")
			call.Put(rest)
			call.End()
			assert.Empty(t, up.ExpectBroken())
		}
		p.Probe()
	})
}

func TestMalformedReplyGets502(t *testing.T) {
	t.Parallel()
	const start = "HTTP/1.1 200 OK\r\n"
	harness.Pairs{Upstreams: http1Upstreams()}.Run(t, func(t *testing.T, p *harness.Pair) {
		for _, head := range []string{
			start + "Content-Length: 5\r\nContent-Length: 6\r\n",
			start + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n",
			start + "Content-Length: -5\r\n",
			start + "Transfer-Encoding: gzip, chunked\r\n",
			start + "Content-Length : 5\r\n",
			start + "X-A: 1\rContent-Length: 5\r\n",
			start + "X-A: 1\x002\r\nContent-Length: 5\r\n",
			"HTTP/1.1 20 OK\r\nContent-Length: 5\r\n",
			"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: unasked\r\n",
			"SSH-2.0-server\r\n",
		} {
			call := p.Client.Send(wire.Message{Method: "POST"})
			up := p.Origin.Next()
			up.Conn.Put(head + "\r\n0\r\n\r\n")
			reply := call.Reply()
			require.Equal(t, 502, reply.Status, "%q", head)
			assertOwnReply(t, 502, reply)
			up.Conn.ExpectClosed()
		}
		p.Probe()
	})
}
