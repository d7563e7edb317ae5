package observe

import (
	"slices"
	"sync"
	"time"
)

const (
	sampleEvery = time.Second
	maxWindow   = 5 * time.Minute
	// hostsPerPeriod bounds the history to about 15 MB. Totals count every host.
	hostsPerPeriod = 500
)

// counts is what stats need of some traffic: these three, then the buckets of
// its durations. They wrap around, which does their differences no harm.
type counts [firstBucket + len(bucketBounds) + 1]uint32

const (
	allRequests = iota
	clientErrors
	serverErrors
	firstBucket
)

//nolint:gosec // counts wrap around
func (t *traffic) counts() (c counts) {
	for class := range t.requests {
		n := uint32(t.requests[class].Load())
		switch c[allRequests] += n; statusClasses[class] {
		case "4xx":
			c[clientErrors] = n
		case "5xx":
			c[serverErrors] = n
		}
	}
	for i := range t.duration.buckets {
		c[firstBucket+i] = uint32(t.duration.buckets[i].Load())
	}
	return c
}

// period is what was counted between two samples.
type period struct {
	start, end time.Time
	total      counts
	hosts      []hostCounts
}

type hostCounts struct {
	host string
	counts
}

// history samples the counters of the metrics. It keeps differences, which
// outlast the series that they came from, and of which an idle host has none.
type history struct {
	close func()

	// joining has its own lock, so that a route's first request never waits for a sample.
	joiningMu sync.Mutex
	joining   []*group

	mu       sync.Mutex
	followed []followed
	past     []period             // the oldest first
	hosts    map[string]*openHost // by host
	// These are the period that is still open.
	start time.Time
	total counts
	busy  []*openHost
}

// openHost is a host's part of the open period. It outlasts the period, so that a sample looks nothing up.
type openHost struct {
	hostCounts
	groups int
}

type followed struct {
	group *group
	host  *openHost
	last  counts
}

func newHistory() *history {
	stop, stopped := make(chan struct{}), make(chan struct{})
	h := &history{start: time.Now(), hosts: map[string]*openHost{}}
	h.close = sync.OnceFunc(func() {
		close(stop)
		<-stopped
	})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(sampleEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				h.endPeriod()
			case <-stop:
				return
			}
		}
	}()
	return h
}

// follow adds a group that has its first traffic.
func (h *history) follow(g *group) {
	h.joiningMu.Lock()
	defer h.joiningMu.Unlock()
	h.joining = append(h.joining, g)
}

// sample adds what is new to the open period. It reads an ended group a last time.
func (h *history) sample() {
	h.joiningMu.Lock()
	joining := h.joining
	h.joining = nil
	h.joiningMu.Unlock()
	for _, g := range joining {
		host := g.labels.Host
		if h.hosts[host] == nil {
			h.hosts[host] = &openHost{hostCounts: hostCounts{host: host}}
		}
		h.hosts[host].groups++
		h.followed = append(h.followed, followed{group: g, host: h.hosts[host]})
	}

	for i := 0; i < len(h.followed); {
		f := &h.followed[i]
		ended := f.group.ended.Load()
		if now := f.group.traffic.Load().counts(); now != f.last {
			h.add(f.host, &f.last, &now)
			f.last = now
		}
		if last := len(h.followed) - 1; ended {
			if f.host.groups--; f.host.groups == 0 && f.host.counts == (counts{}) {
				delete(h.hosts, f.host.host)
			}
			*f, h.followed[last] = h.followed[last], followed{}
			h.followed = h.followed[:last]
		} else {
			i++
		}
	}
}

func (h *history) add(own *openHost, before, after *counts) {
	if own.counts == (counts{}) {
		h.busy = append(h.busy, own)
	}
	for i := range after {
		own.counts[i] += after[i] - before[i]
		h.total[i] += after[i] - before[i]
	}
}

// openPeriod returns the period that began last, up to now.
func (h *history) openPeriod() period {
	h.sample()
	return period{start: h.start, end: time.Now(), total: h.total, hosts: busiest(h.busy)}
}

// busiest sorts only numbers. Sorting 10,000 hosts each second would cost more than routing among them.
func busiest(all []*openHost) []hostCounts {
	requests := make([]uint32, len(all))
	for i, t := range all {
		requests[i] = t.counts[allRequests]
	}
	slices.Sort(requests)
	top := requests[max(0, len(all)-hostsPerPeriod):]
	ties := 0 // how many of those with the fewest requests are kept
	for ties < len(top) && top[ties] == top[0] {
		ties++
	}
	kept := make([]hostCounts, 0, len(top))
	for _, t := range all {
		if n := t.counts[allRequests]; n > top[0] {
			kept = append(kept, t.hostCounts)
		} else if n == top[0] && ties > 0 {
			kept, ties = append(kept, t.hostCounts), ties-1
		}
	}
	return kept
}

func (h *history) endPeriod() {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.openPeriod()
	h.past = slices.DeleteFunc(h.past, func(old period) bool { return p.end.Sub(old.end) >= maxWindow })
	if len(p.hosts) > 0 {
		h.past = append(h.past, p)
	}
	for _, t := range h.busy {
		if t.counts = (counts{}); t.groups == 0 {
			delete(h.hosts, t.host)
		}
	}
	clear(h.busy)
	h.start, h.total, h.busy = p.end, counts{}, h.busy[:0]
}

// periods returns all that are known, and the present time.
func (h *history) periods() ([]period, time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	open := h.openPeriod()
	return append(slices.Clone(h.past), open), open.end
}
