package cache

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func TestAReplyAgesAndIsValidated(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		assert.Equal(t, "sluice; fwd=uri-miss; stored", r.miss("GET /", "", minute+`|ETag: "1"|Age: 5|A: old`, "one").note)
		time.Sleep(20 * second)
		got := r.hit("GET /", "", "one")
		assert.Equal(t, "sluice; hit; ttl=35", got.note)
		assert.Equal(t, "25", string(got.header.Get("Age")))

		time.Sleep(35 * second)
		c := r.send("GET /", `If-None-Match: "0"`)
		up := r.next()
		assert.Equal(t, `"1"`, up.field("If-None-Match"))
		up.answer(304, "A: new", "")
		assert.Equal(t, "sluice; fwd=stale; fwd-status=304", c.expect(t, "one").note)
		got = r.hit("GET /", "", "one")
		assert.Equal(t, "sluice; hit; ttl=60", got.note)
		assert.Equal(t, "new", string(got.header.Get("A")))

		assert.Equal(t, "sluice; fwd=request; fwd-status=200; stored", r.miss("GET /", "Cache-Control: no-cache", minute, "two").note)
		r.hit("GET /", "Cache-Control: only-if-cached", "two")
		assert.Equal(t, 504, r.send("GET /other", "Cache-Control: only-if-cached").got().status)
	})
}

func TestA304ThatCannotBeKeptEndsTheEntry(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		r.miss("GET /", "", `Cache-Control: no-cache|ETag: "1"`, "one")
		c := r.send("GET /", "")
		r.next().answer(304, minute+"|Set-Cookie: a=1", "")
		got := c.expect(t, "one")
		assert.Equal(t, "a=1", string(got.header.Get("Set-Cookie")))
		r.miss("GET /", "", `Cache-Control: no-cache|ETag: "2"`, "two")

		c = r.send("GET /", "")
		r.next().answer(304, `ETag: "3"`, "")
		again := r.next()
		assert.Empty(t, again.field("If-None-Match"))
		again.answer(200, minute, "three")
		c.expect(t, "three")
	})
}

func TestStaleWhileRevalidate(t *testing.T) {
	runRig(t, route.Cache{StaleWhileRevalidate: time.Minute}, func(t *testing.T, r *rig) {
		r.miss("GET /", "", minute, "one")
		time.Sleep(70 * second)
		assert.Equal(t, "sluice; hit; ttl=-10", r.send("GET /", "Range: bytes=0-0").expect(t, "o").note)
		refresh := r.next()
		assert.Empty(t, refresh.field("Range"))
		r.hit("GET /", "", "one")
		refresh.begin(200, minute, exchange.NoLength)
		refresh.put("two", io.EOF)
		r.hit("GET /", "", "two")
	})
}

func TestRefreshesAreBoundedAndEndWithClose(t *testing.T) {
	runRig(t, route.Cache{StaleWhileRevalidate: time.Minute}, func(t *testing.T, r *rig) {
		for i := range maxUnattended + 5 {
			r.miss("GET /"+strconv.Itoa(i), "", minute, "old")
		}
		time.Sleep(70 * second)
		for i := range maxUnattended + 5 {
			r.send("GET /"+strconv.Itoa(i), "").expect(t, "old")
		}
		refreshes := r.expectCalls(maxUnattended)
		refreshes[0].begin(200, minute, 10)
		assert.False(t, refreshes[0].cancelled())
		r.Close()
		for _, refresh := range refreshes {
			assert.True(t, refresh.cancelled())
		}
	})
}

func TestStaleIfError(t *testing.T) {
	runRig(t, route.Cache{StaleIfError: time.Minute}, func(t *testing.T, r *rig) {
		r.miss("GET /", "", minute, "one")
		time.Sleep(70 * second)
		first, waiter := r.send("GET /", ""), r.send("GET /", "")
		r.next().answer(503, "", "down")
		assert.Equal(t, "sluice; fwd=stale; fwd-status=503; detail=stale-if-error; ttl=-10", first.expect(t, "one").note)
		assert.Equal(t, "sluice; fwd=stale; collapsed; detail=stale-if-error; ttl=-10", waiter.expect(t, "one").note)

		c := r.send("GET /", "")
		r.next().head <- errBroken
		c.expect(t, "one")
		c = r.send("GET /", "")
		r.next().head <- exchange.Refuse(403, "refused by a later block")
		assert.Equal(t, 403, c.got().status)

		time.Sleep(time.Minute)
		c = r.send("GET /", "")
		r.next().answer(503, "", "down")
		c.expect(t, "down")
	})
}

func TestRequestsThatDifferDoNotShare(t *testing.T) {
	for name, change := range map[string]func(*exchange.Exchange){
		"scheme":           func(ex *exchange.Exchange) { ex.Secure = true },
		"port":             func(ex *exchange.Exchange) { ex.Request.Host = []byte("app.test:81") },
		"query":            func(ex *exchange.Exchange) { ex.Request.Target = []byte("/?a") },
		"location":         func(ex *exchange.Exchange) { ex.Record.Location = "canary" },
		"X-Forwarded-Host": func(ex *exchange.Exchange) { ex.Request.Header.Add("X-Forwarded-Host", "other.test") },
		"Forwarded":        func(ex *exchange.Exchange) { ex.Request.Header.Add("Forwarded", "for=a;host=other.test") },
		"Vary":             func(ex *exchange.Exchange) { ex.Request.Header.Add("B", "") },
	} {
		t.Run(name, func(t *testing.T) {
			runRig(t, route.Cache{}, func(_ *testing.T, r *rig) {
				plain := r.adjust
				r.miss("GET /", "A: 1", minute+"|Vary: a, B", "plain")
				r.adjust = change
				r.miss("GET /", "A: 1", minute+"|Vary: a, B", "changed")
				r.hit("GET /", "A: 1", "changed")
				r.adjust = plain
				r.hit("GET /", "A: 1|C: 1|X-Forwarded-For: 192.0.2.1|Forwarded: for=192.0.2.1", "plain")
			})
		})
	}
}

func TestIdentifiedRequestsNeitherReadNorFill(t *testing.T) {
	for name, identify := range map[string]func(*exchange.Exchange){
		"Authorization": func(ex *exchange.Exchange) { ex.Request.Header.Add("Authorization", "") },
		"Client-Cert":   func(ex *exchange.Exchange) { ex.Request.Header.Add("Client-Cert", ":AA==:") },
		"user":          func(ex *exchange.Exchange) { ex.Record.User = []byte{} },
		"certificate": func(ex *exchange.Exchange) {
			ex.Peer.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
				plain := r.adjust
				r.miss("GET /", "", minute, "for all")
				r.adjust = identify
				assert.Equal(t, "sluice; fwd=bypass", r.miss("GET /", "", minute+", public", "for one").note)
				r.adjust = plain
				r.hit("GET /", "", "for all")

				c := r.send("GET /behind", "")
				up := r.next()
				identify(up.ex)
				up.answer(200, minute, "for one")
				c.expect(t, "for one")
				r.miss("GET /behind", "", minute, "for all")
			})
		})
	}
}

func TestVariantsAreBounded(t *testing.T) {
	runRig(t, route.Cache{}, func(_ *testing.T, r *rig) {
		for i := range maxVariants + 1 {
			r.miss("GET /", "A: "+strconv.Itoa(i), minute+"|Vary: A", strconv.Itoa(i))
			time.Sleep(time.Millisecond)
			r.hit("GET /", "A: 0", "0")
		}
		r.hit("GET /", "A: 2", "2")
		r.miss("GET /", "A: 1", minute+"|Vary: A", "1")
	})
}

func TestAWriteInvalidatesEvenWhatIsUnderWay(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		r.miss("GET /a", "", minute, "a")
		r.miss("GET /b", "", minute, "b")
		r.send("POST /a", "")
		r.next().answer(403, "", "refused")
		r.hit("GET /a", "", "a")

		early := r.send("GET /c", "")
		slow := r.next()
		r.adjust = func(ex *exchange.Exchange) { ex.Record.Location = "writes" }
		r.miss("PUT /a", "Authorization: x", "Location: /b|Content-Location: c", "done")
		r.adjust = func(*exchange.Exchange) {}
		slow.answer(200, minute, "before the write")
		early.expect(t, "before the write")
		for _, line := range []string{"GET /a", "GET /b", "GET /c"} {
			r.miss(line, "", minute, "after the write")
		}
	})
}

func TestAConditionalMissFillsTheCache(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		c := r.send("GET /", `If-None-Match: "1"`)
		up := r.next()
		assert.Empty(t, up.field("If-None-Match"))
		up.begin(200, minute+`|ETag: "1"`, 3)
		assert.Equal(t, 304, c.expect(t, "").status)
		up.put("one", io.EOF)
		r.hit("GET /", "", "one")

		for _, forwarded := range []string{"", `"1"`} {
			c = r.send("GET /private", `If-None-Match: "1"`)
			up = r.next()
			assert.Equal(t, forwarded, up.field("If-None-Match"))
			if forwarded == "" {
				up.answer(200, `Cache-Control: private|ETag: "1"`, "one")
			} else {
				up.answer(304, "", "")
			}
			assert.Equal(t, 304, c.expect(t, "").status)
		}
	})
}

func TestTheLeastRecentlyUsedGoesFirst(t *testing.T) {
	for name, limit := range map[string]func(*rig){
		"max_size": func(r *rig) { r.limit = 35_000 },
		"budget":   func(r *rig) { r.budget.limit.Store(35_000) },
	} {
		t.Run(name, func(t *testing.T) {
			runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
				limit(r)
				text := strings.Repeat("x", 10_000)
				for _, line := range []string{"GET /a", "GET /b", "GET /c"} {
					r.miss(line, "", minute, text)
				}
				r.hit("GET /a", "", text)
				r.miss("GET /d", "", minute, text)
				r.miss("GET /too-large", "", minute, strings.Repeat(text, 4))
				assert.LessOrEqual(t, r.budget.used.Load(), int64(35_000))
				for _, line := range []string{"GET /a", "GET /c", "GET /d"} {
					r.hit(line, "", text)
				}
				r.miss("GET /b", "", minute, text)
			})
		})
	}
}

func TestBodiesCountWhileTheyAreFilledAndWhileTheyAreSent(t *testing.T) {
	runRig(t, route.Cache{MaxSize: 15_000, MaxEntrySize: 15_000}, func(t *testing.T, r *rig) {
		text, stalled := strings.Repeat("x", 10_000), make(chan struct{})
		slow := r.sendStalled("GET /a", "", stalled)
		up := r.next()
		up.begin(200, minute, 10_000)
		assert.NotContains(t, r.miss("GET /b", "", minute, text).note, "stored")
		up.put(text, io.EOF)
		assert.NotContains(t, r.miss("GET /b", "", minute, text).note, "stored")
		assert.GreaterOrEqual(t, r.budget.used.Load(), int64(10_000))
		close(stalled)
		slow.expect(t, text)
		assert.Contains(t, r.miss("GET /b", "", minute, text).note, "stored")
	})
}

func TestMemoryIsGivenBackWhenTheBudgetIsShort(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		r.miss("GET /idle", "", "Cache-Control: max-age=9999", "idle")
		time.Sleep(2 * idleTime)
		r.miss("GET /busy", "", minute, "busy")
		both := r.budget.used.Load()
		r.budget.limit.Store(both)
		time.Sleep(2 * tidyInterval)
		assert.Less(t, r.budget.used.Load(), both)
		r.hit("GET /busy", "", "busy")

		r.budget.limit.Store(0)
		time.Sleep(2 * tidyInterval)
		assert.Zero(t, r.budget.used.Load())
	})
}
