package observe

import (
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// traffic is the counters of one set of labels. They are plain atomics, which
// become Prometheus's metrics only in a scrape.
type traffic struct {
	requests               [len(statusClasses)]atomic.Uint64
	duration, upstreamTime histogram
	httpBytes              byteCounts
	broken                 atomic.Uint64

	connections [len(connectionResults)]atomic.Uint64
	tcpBytes    byteCounts

	mu      sync.Mutex
	blocked map[string]uint64 // by the name of the block
}

// A client that left has a class of its own, as it was sent no error. So have the
// statuses from 600 on, which HTTP does not define but an upstream can send.
var statusClasses = [...]string{"other", "1xx", "2xx", "3xx", "4xx", "5xx", "499"}

func statusClass(status int) int {
	switch {
	case status == exchange.StatusClientGone:
		return len(statusClasses) - 1
	case status < 100 || status > 599:
		return 0
	}
	return status / 100
}

const (
	connected = iota
	blocked
	failed
)

var connectionResults = [...]string{connected: "connected", blocked: "blocked", failed: "failed"}

func (t *traffic) count(ex *exchange.Exchange, took time.Duration) {
	result, record := connected, &ex.Record
	if refusedByBlock(ex) {
		result = blocked
		t.countBlocked(record.Responder)
	} else if ex.Failure != nil {
		result = failed
	}
	if ex.Request.Proto == exchange.ProtoTCP {
		t.connections[result].Add(1)
		return
	}
	t.requests[statusClass(ex.Response.Status)].Add(1)
	t.httpBytes.add(record.Received, record.Sent)
	// How long a tunnel was wanted says nothing about speed.
	if ex.Response.Status != http.StatusSwitchingProtocols {
		t.duration.observe(took)
	}
	if record.Attempts > 0 {
		t.upstreamTime.observe(record.UpstreamTime)
	}
	if record.Broken != nil {
		t.broken.Add(1)
	}
}

// answeringBlock returns the name of the block that made the reply, if one did.
func answeringBlock(ex *exchange.Exchange) string {
	if ex.Record.Responder == exchange.Upstreams {
		return ""
	}
	return ex.Record.Responder
}

func refusedByBlock(ex *exchange.Exchange) bool {
	// The cache only repeats what an upstream said.
	if block := answeringBlock(ex); block == "" || block == "cache" {
		return false
	}
	switch ex.Response.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests:
		return true
	case exchange.StatusClientGone:
		return false
	}
	return ex.Failure != nil
}

func (t *traffic) countBlocked(block string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.blocked == nil {
		t.blocked = map[string]uint64{}
	}
	t.blocked[block]++
}

func (t *traffic) blockedCounts() map[string]uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.blocked)
}

type byteCounts struct{ received, sent atomic.Uint64 }

func (b *byteCounts) add(received, sent int64) {
	if received > 0 {
		b.received.Add(uint64(received))
	}
	if sent > 0 {
		b.sent.Add(uint64(sent))
	}
}

const ms = time.Millisecond

var bucketBounds = [...]time.Duration{
	ms, 5 * ms / 2, 5 * ms, 10 * ms, 25 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms,
	time.Second, 2500 * ms, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute,
}

// histogram takes two atomic additions for each observation.
type histogram struct {
	// microseconds is the sum. In nanoseconds, 10,000 requests that are always
	// in flight would overflow it in three weeks.
	microseconds atomic.Uint64
	buckets      [len(bucketBounds) + 1]atomic.Uint64
}

func (h *histogram) observe(d time.Duration) {
	i := 0
	for i < len(bucketBounds) && d > bucketBounds[i] {
		i++
	}
	h.buckets[i].Add(1)
	h.microseconds.Add(uint64((d + time.Microsecond/2).Microseconds()))
}

// read returns the histogram in seconds, with cumulative buckets.
func (h *histogram) read() (count uint64, sum float64, buckets map[float64]uint64) {
	buckets = make(map[float64]uint64, len(bucketBounds))
	for i, bound := range bucketBounds {
		count += h.buckets[i].Load()
		buckets[bound.Seconds()] = count
	}
	return count + h.buckets[len(bucketBounds)].Load(), float64(h.microseconds.Load()) / 1e6, buckets
}
