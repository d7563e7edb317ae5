package blackbox

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const cacheForAnHour = "Cache-Control: max-age=3600"

func isCacheHit(reply wire.Message) bool {
	return strings.HasPrefix(reply.Fields.Get("Cache-Status"), "sluice; hit")
}

// numbering returns an upstream that numbers its replies, which say nothing of caching.
func numbering(t *testing.T, padding int) string {
	t.Helper()
	var n atomic.Int64
	return harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, n.Add(1), strings.Repeat(" ", padding))
	})).HCL()
}

func TestCacheAnswersEveryKindOfReadFromOneReply(t *testing.T) {
	t.Parallel()
	overPlainPairs("cache {}").Run(t, func(t *testing.T, p *harness.Pair) {
		body := noise(100_000)
		call := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		up.Send(wire.Message{Status: http.StatusEarlyHints, Fields: wire.Fields{"Link: </a.css>"}})
		assert.Equal(t, http.StatusEarlyHints, call.Head().Status)
		up.Send(htmlReply(body, cacheForAnHour, `ETag: "1"`, "Age: 100"))
		first := call.Reply()
		assertSame(t, body, first.Body)
		assert.Equal(t, "sluice; fwd=uri-miss; stored", first.Fields.Get("Cache-Status"))

		got := p.Client.Get("/")
		assert.True(t, isCacheHit(got))
		assertSame(t, body, got.Body)
		assert.Equal(t, first.Fields.Without("Age", "Cache-Status").Normal(), got.Fields.Without("Age", "Cache-Status").Normal())
		assert.Regexp(t, `^1\d\d$`, got.Fields.Get("Age"))

		got = p.Client.Send(wire.Message{Method: http.MethodHead}).Reply()
		assert.Equal(t, "100000", got.Fields.Get("Content-Length"))
		got = p.Client.Get("/", `If-None-Match: W/"1"`)
		assert.Equal(t, http.StatusNotModified, got.Status)
		assert.Equal(t, `"1"`, got.Fields.Get("ETag"))
		got = p.Client.Get("/", "Range: bytes=30000-69999")
		assert.Equal(t, http.StatusPartialContent, got.Status)
		assert.Equal(t, "bytes 30000-69999/100000", got.Fields.Get("Content-Range"))
		assertSame(t, body[30000:70000], got.Body)
		got = p.Client.Get("/", "Range: bytes=100000-")
		assert.Equal(t, http.StatusRequestedRangeNotSatisfiable, got.Status)
		assert.Equal(t, "bytes */100000", got.Fields.Get("Content-Range"))

		asked, got := p.Exchange(wire.Message{Fields: wire.Fields{"Cache-Control: no-cache"}}, wire.Message{Status: http.StatusNotModified, Fields: wire.Fields{"X-New: 1"}})
		assert.Equal(t, `"1"`, asked.Fields.Get("If-None-Match"))
		assertSame(t, body, got.Body)
		assert.Equal(t, "1", p.Client.Get("/").Fields.Get("X-New"))

		p.Exchange(postOf("change"), ok(""))
		asked, got = p.Exchange(wire.Message{Fields: wire.Fields{"Range: bytes=0-0"}}, wire.Message{Status: 206, Body: "n", Fields: wire.Fields{cacheForAnHour, "Content-Range: bytes 0-0/3"}})
		assert.Equal(t, "bytes=0-0", asked.Fields.Get("Range"))
		assert.Equal(t, "n", got.Body)
		_, got = p.Exchange(wire.Message{}, ok("new"))
		assert.Equal(t, "new", got.Body)
	})
}

func TestCacheKeepsNothingPersonal(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Server: believeLoopback, Location: `cache { ttl = "1h" }`}).Run(t, func(t *testing.T, p *harness.Pair) {
		for target, c := range map[string]struct{ request, reply wire.Fields }{
			"/private":        {reply: wire.Fields{"Cache-Control: private, max-age=60"}},
			"/no-store":       {reply: wire.Fields{"Cache-Control: no-store"}},
			"/set-cookie":     {reply: wire.Fields{cacheForAnHour, "Set-Cookie: a=1"}},
			"/vary":           {reply: wire.Fields{cacheForAnHour, "Vary: *"}},
			"/authorised":     {wire.Fields{"Authorization: Bearer a"}, wire.Fields{cacheForAnHour + ", public"}},
			"/cookie":         {request: wire.Fields{"Cookie: a=1"}},
			"/forwarded-host": {request: wire.Fields{"X-Forwarded-Host: other.test"}},
		} {
			_, got := p.Exchange(wire.Message{Target: target, Fields: c.request}, htmlReply("for one", c.reply...))
			assert.Equal(t, "for one", got.Body)
			_, got = p.Exchange(wire.Message{Target: target}, ok("for all"))
			assert.Equal(t, "for all", got.Body, target)
			assert.True(t, isCacheHit(p.Client.Get(target)), target)
		}
	})
}

func TestCacheStreamsAndStoresOnlyWholeBodies(t *testing.T) {
	t.Parallel()
	overPlainPairs("cache {}").Run(t, func(t *testing.T, p *harness.Pair) {
		begin := func(fields ...string) (call, up *wire.Stream) {
			call = p.Redial().Send(wire.Message{})
			up = p.Origin.Next()
			up.Begin(wire.Message{Status: http.StatusOK, Fields: append(fields, cacheForAnHour)})
			call.Head()
			up.Put("one")
			call.Expect("one")
			return call, up
		}
		for _, fields := range [][]string{nil, {declaring(6)}} {
			call, up := begin(fields...)
			up.Abort()
			call.ExpectBroken()
		}
		call, up := begin("Content-Type: text/event-stream")
		call.Abort()
		up.ExpectAborted()

		call, up = begin()
		up.End("Sum: 42")
		assert.Equal(t, "42", call.Rest().Trailers.Get("Sum"))
		got := p.Client.Get("/")
		assert.Equal(t, "one", got.Body)
		assert.Equal(t, "42", got.Trailers.Get("Sum"))
	})
}

func TestCacheDoesNotStoreABodyThatEndsByClose(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", "cache {}", endpoint.HCL()))
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C, wire.HTTP1} {
		call := s.Dial(t, protocol, "app.test").Send(wire.Message{})
		up := origin.Next()
		up.SendRaw("HTTP/1.1 200 OK\r\n" + cacheForAnHour + "\r\n\r\nhalf")
		up.Abort()
		got := call.Reply()
		assert.Equal(t, "half", got.Body)
		assert.Equal(t, "sluice; fwd=uri-miss", got.Fields.Get("Cache-Status"))
	}
}

func TestCacheBeforeARewrite(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Host("app.test", "request_id {}", "cache {}",
		harness.Location("/address", `rewrite { path = "/of/{client_ip}" }`, endpoint.HCL()),
		harness.Location("/id", `rewrite { path = "/{request_id}" }`, endpoint.HCL()),
	))
	client := s.Dial(t, wire.HTTP1, "app.test")
	fetch := func(target string) (sent, got wire.Message) {
		call := client.Send(wire.Message{Target: target})
		return origin.Answer(htmlReply("page", cacheForAnHour)), call.Reply()
	}
	_, got := fetch("/address")
	assert.Equal(t, "sluice; fwd=uri-miss", got.Fields.Get("Cache-Status"), "a reply for one address")
	sent, got := fetch("/id")
	assert.Equal(t, "/"+sent.Fields.Get("X-Request-Id"), sent.Target)
	assert.Equal(t, "sluice; fwd=uri-miss; stored", got.Fields.Get("Cache-Status"))
}

func TestCacheSharesAReplyThatItsFirstClientHasLeft(t *testing.T) {
	t.Parallel()
	overPlainPairs("cache {}").Run(t, func(t *testing.T, p *harness.Pair) {
		body := noise(200_000)
		first := p.Client.Send(wire.Message{})
		up := p.Origin.Next()
		var others []*wire.Stream
		for range 5 {
			others = append(others, p.Redial().Send(wire.Message{}))
		}
		up.Begin(htmlReply("", cacheForAnHour, declaring(len(body))))
		up.Put(body[:10])
		for _, other := range others {
			other.Head()
			other.Expect(body[:10])
		}
		first.Abort()
		require.NoError(t, up.Finish(body[10:]))
		for _, other := range others {
			assertSame(t, body[10:], other.Rest().Body)
		}
		p.Probe()
	})
}

func TestCacheServesStaleReplies(t *testing.T) {
	t.Parallel()
	overBothVersions(harness.Pairs{Location: harness.Block("cache", `stale_while_revalidate = "1m"`, `stale_if_error = "1h"`)}).Run(t, func(t *testing.T, p *harness.Pair) {
		p.Exchange(wire.Message{}, htmlReply("old", cacheForAnHour, "Age: 3601"))
		assert.Equal(t, "old", p.Client.Get("/").Body)
		p.Origin.Answer(htmlReply("new", cacheForAnHour, "Age: 4000"))
		harness.Await(t, "the refresh", func() bool {
			return p.Client.Get("/", "Cache-Control: only-if-cached, max-stale").Body == "new"
		})
		_, got := p.Exchange(wire.Message{}, wire.Message{Status: http.StatusBadGateway})
		assert.Equal(t, "new", got.Body)
		assert.Contains(t, got.Fields.Get("Cache-Status"), "detail=stale-if-error")
	})
}

func TestCacheAmongOtherBlocks(t *testing.T) {
	t.Parallel()
	upstream := numbering(t, 2000)
	s := harness.Start(t, harness.Host("app.test", `cache { ttl = "1h" }`, "compress {}",
		harness.Location("/", upstream),
		harness.Location("/login", harness.Block("basic_auth", `user = "a"`, `pass = "b"`), harness.Block("headers", `request { remove = ["Authorization"] }`), upstream),
	))
	plain := s.Get("app.test/").Body
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for _, encoding := range []string{"gzip", "br"} {
			got := client.Get("/", "Accept-Encoding: "+encoding)
			assert.Equal(t, encoding, got.Fields.Get("Content-Encoding"))
			assertSame(t, plain, decompressed(t, got))
		}
		assertSame(t, plain, client.Get("/").Body)

		got := client.Get("/login", "Authorization: Basic YTpi")
		assert.Equal(t, http.StatusOK, got.Status)
		assert.Equal(t, "sluice; fwd=bypass", got.Fields.Get("Cache-Status"))
	})
}

func TestCacheBudgetIsSharedAndComesBackWithAReload(t *testing.T) {
	t.Parallel()
	upstream := numbering(t, 60_000)
	config := func(first string) string {
		return budgets(`cache = "100KB"`) + harness.Site("first.test", first, upstream) + harness.Site("second.test", `cache { ttl = "1h" }`, upstream)
	}
	s := harness.Start(t, config(`cache { ttl = "1h" }`))
	keeps := func(url string) bool {
		first := s.Get(url).Body
		return s.Get(url).Body == first
	}
	require.True(t, keeps("first.test/"))
	assert.False(t, keeps("second.test/"))

	s.Reconfigure(config(`cache { ttl = "1h" }`), harness.Site("third.test", upstream))
	assert.True(t, isCacheHit(s.Get("first.test/")), "after a change elsewhere")
	s.Reconfigure(config(""))
	assert.True(t, keeps("second.test/"))
}

func TestCacheGivesEachClientItsOwnReplyUnderChurn(t *testing.T) {
	t.Parallel()
	text := func(target string) string { return strings.Repeat(target, 1000*len(target)) }
	upstream := harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := text(r.RequestURI)
		if len(r.RequestURI)%2 == 0 {
			w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		}
		fmt.Fprint(w, body)
	}))
	s := harness.Start(t, harness.Site("app.test", upstream.HCL(),
		harness.Block("cache", `max_size = "100KB"`, `max_entry_size = "40KB"`, `ttl = "5ms"`, `stale_while_revalidate = "5ms"`)))
	var clients sync.WaitGroup
	for i := range 8 {
		client := s.Dial(t, []wire.Protocol{wire.HTTP1, wire.H2C}[i%2], "app.test")
		clients.Go(func() {
			for n := range 40 {
				request := wire.Message{Target: "/" + strings.Repeat("x", n%8)}
				if (n+i)%13 == 0 {
					request.Method = http.MethodDelete
				}
				got, err := client.Do(request)
				assert.NoError(t, err)
				assertSame(t, text(request.Target), got.Body)
			}
		})
	}
	clients.Wait()
}

func TestCacheMistakes(t *testing.T) {
	t.Parallel()
	assertBlockMistakes(t, "cache", map[string]string{
		"!max_size = 100":             "at least",
		`!max_entry_size = "1GiB"`:    "more than max_size",
		`!ttl = "-1s"`:                "negative",
		`!stale_if_error = "100000h"`: "ten years",
		`!max_wait = "0s"`:            "longer than zero",
	})
}
