package cache

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

func eachFraming(t *testing.T, length int64, script func(t *testing.T, r *rig, length int64)) {
	t.Helper()
	for name, length := range map[string]int64{"sized": length, "chunked": exchange.NoLength} {
		t.Run(name, func(t *testing.T) {
			runRig(t, route.Cache{}, func(t *testing.T, r *rig) { script(t, r, length) })
		})
	}
}

func TestAStalledFirstClientHoldsUpNobody(t *testing.T) {
	text := strings.Repeat("0123456789", 10_000)
	eachFraming(t, int64(len(text)), func(t *testing.T, r *rig, length int64) {
		stalled := make(chan struct{})
		first, waiter := r.sendStalled("GET /", "", stalled), r.send("GET /", "")
		up := r.next()
		up.begin(200, minute, length)
		up.put(text[:segmentSize], nil)
		late := r.send("GET /", "Range: bytes=32760-70000")
		up.ex.Response.Trailer.Add("Sum", "42")
		up.put(text[segmentSize:], io.EOF)
		got := waiter.expect(t, text)
		assert.Equal(t, "sluice; fwd=uri-miss; collapsed; ttl=60", got.note)
		assert.Equal(t, "42", got.trailer)
		late.expect(t, text[32760:70001])
		close(stalled)
		first.expect(t, text)
	})
}

func TestADepartedFirstClientFailsNobody(t *testing.T) {
	eachFraming(t, 6, func(t *testing.T, r *rig, length int64) {
		for _, target := range []string{"/before-the-head", "/in-the-body"} {
			first, waiter := r.send("GET "+target, ""), r.send("GET "+target, "")
			up := r.next()
			if target == "/before-the-head" {
				first.leave()
			}
			up.begin(200, minute, length)
			up.put("one", nil)
			if target == "/in-the-body" {
				assert.Equal(t, "one", first.got().body)
				first.leave()
			}
			up.put("two", io.EOF)
			waiter.expect(t, "onetwo")
			r.hit("GET "+target, "", "onetwo")
		}
	})
}

func TestTheLastClientToLeaveCancelsTheFetch(t *testing.T) {
	eachFraming(t, 6, func(t *testing.T, r *rig, length int64) {
		for _, begun := range []bool{false, true} {
			first, waiter := r.send("GET /", ""), r.send("GET /", "")
			up := r.next()
			if begun {
				up.begin(200, minute, length)
			}
			first.leave()
			assert.False(t, up.cancelled())
			waiter.leave()
			assert.True(t, up.cancelled())
		}
		r.miss("GET /", "", minute, "whole")
	})
}

func TestATruncatedBodyIsNotStored(t *testing.T) {
	eachFraming(t, 6, func(t *testing.T, r *rig, length int64) {
		ends := []error{errBroken}
		if length != exchange.NoLength {
			ends = append(ends, io.EOF)
		}
		for _, end := range ends {
			c := r.send("GET /", "")
			up := r.next()
			up.begin(200, minute, length)
			up.put("one", nil)
			up.put("", end)
			assert.True(t, c.got().broken)
		}
		r.miss("GET /", "", minute, "whole")
	})
}

func TestAnUnshareableReplyReleasesAllAndIsRemembered(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		const private = "Cache-Control: private"
		first := r.send("GET /", "")
		r.send("GET /", "")
		r.send("GET /", "")
		up := r.next()
		up.begin(200, private, exchange.NoLength)
		r.send("GET /", "")
		for _, other := range r.expectCalls(3) {
			other.answer(200, private, "own")
		}
		up.put("first", io.EOF)
		first.expect(t, "first")

		time.Sleep(passTime)
		r.send("GET /", "")
		waiter := r.send("GET /", "")
		r.next().answer(200, minute, "shared")
		waiter.expect(t, "shared")
	})
}

func TestAReplyThatMustBeValidatedIsNotWaitedFor(t *testing.T) {
	runRig(t, route.Cache{}, func(_ *testing.T, r *rig) {
		r.miss("GET /", "", `Cache-Control: no-cache|ETag: "1"`, "one")
		r.send("GET /", "")
		r.send("GET /", "")
		for _, up := range r.expectCalls(2) {
			up.answer(304, "", "")
		}
	})
}

func TestWaitersRegroupByVariant(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		var clients []*client
		for _, variant := range "aabbcc" {
			clients = append(clients, r.send("GET /", "V: "+string(variant)))
		}
		r.next().answer(200, minute+"|Vary: V", "a")
		for _, up := range r.expectCalls(2) {
			up.answer(200, minute+"|Vary: V", up.field("V"))
		}
		for i, variant := range "aabbcc" {
			clients[i].expect(t, string(variant))
		}
	})
}

func TestWaitingIsBounded(t *testing.T) {
	runRig(t, route.Cache{}, func(t *testing.T, r *rig) {
		for _, patience := range []time.Duration{r.settings.MaxWait, streamPatience} {
			line := "GET /" + patience.String()
			first, waiter := r.send(line, ""), r.send(line, "")
			up := r.next()
			if patience == streamPatience {
				up.begin(200, minute, exchange.NoLength)
			}
			time.Sleep(patience - time.Millisecond)
			r.expectCalls(0)
			time.Sleep(time.Millisecond)
			r.send(line, "")
			for _, own := range r.expectCalls(2) {
				own.answer(200, "", "own")
			}
			waiter.expect(t, "own")
			first.leave()
		}
	})
}

func TestABodyThatOutgrowsTheCacheGoesOn(t *testing.T) {
	runRig(t, route.Cache{MaxEntrySize: 5}, func(t *testing.T, r *rig) {
		first, waiter := r.send("GET /", ""), r.send("GET /", "")
		up := r.next()
		up.begin(200, minute, exchange.NoLength)
		up.put("one", nil)
		up.put("two", nil)
		r.next().answer(200, minute, "onetwothree")
		waiter.expect(t, "onetwothree")
		assert.Equal(t, "onetwo", first.got().body)
		up.ex.Response.Trailer.Add("Sum", "42")
		up.put("three", io.EOF)
		assert.Equal(t, "42", first.expect(t, "onetwothree").trailer)

		first, waiter = r.send("GET /left", ""), r.send("GET /left", "")
		up = r.next()
		up.begin(200, minute, exchange.NoLength)
		first.leave()
		up.put("onetwo", nil)
		assert.True(t, up.cancelled())
		r.next().answer(200, minute, "onetwothree")
		waiter.expect(t, "onetwothree")
	})
}

func TestCloseCompletesRepliesAndStoresNoMore(t *testing.T) {
	eachFraming(t, 6, func(t *testing.T, r *rig, length int64) {
		c := r.send("GET /", "")
		up := r.next()
		up.begin(200, minute, length)
		up.put("one", nil)
		r.Close()
		up.put("two", io.EOF)
		c.expect(t, "onetwo")
		r.miss("GET /", "", minute, "again")
		assert.Zero(t, r.budget.used.Load())
	})
}
