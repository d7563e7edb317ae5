package observe

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// families is the half of a [prometheus.Collector] that describes.
type families []*prometheus.Desc

func (f *families) add(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc(name, help, labels, nil)
	*f = append(*f, desc)
	return desc
}

func (f *families) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range *f {
		descs <- desc
	}
}

// scrape takes the samples of one collection.
type scrape chan<- prometheus.Metric

func (s scrape) gauge(family *prometheus.Desc, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(family, prometheus.GaugeValue, float64(value), labels...)
}

// counter leaves out a series that has not been used, as does histogram.
func (s scrape) counter(family *prometheus.Desc, value uint64, labels ...string) {
	if value > 0 {
		s <- prometheus.MustNewConstMetric(family, prometheus.CounterValue, float64(value), labels...)
	}
}

func (s scrape) histogram(family *prometheus.Desc, h *histogram, labels ...string) {
	if count, sum, buckets := h.read(); count > 0 {
		s <- prometheus.MustNewConstHistogram(family, count, sum, buckets, labels...)
	}
}

// trafficCollector exports what the routes have counted.
type trafficCollector struct {
	families
	observer *Observer

	requests, duration, upstreamTime, received, sent, broken, blocked *prometheus.Desc
	connections, open, tcpReceived, tcpSent                           *prometheus.Desc
}

func newTrafficCollector(o *Observer) *trafficCollector {
	c := &trafficCollector{observer: o}
	add := func(name, help string, more ...string) *prometheus.Desc {
		return c.add(name, help, slices.Concat([]string{"namespace", "host", "location"}, more)...)
	}
	c.requests = add("sluice_requests_total", "HTTP requests that have ended, by the class of their status; 499 if the client left first.", "status")
	c.duration = add("sluice_request_duration_seconds", "Time from the head of a request to the last byte of its reply. Upgraded connections are left out.")
	c.upstreamTime = add("sluice_upstream_duration_seconds", "Time from the first attempt at an upstream to the head of its reply, or to the last failure.")
	c.received = add("sluice_request_bytes_total", "Bytes received from clients in bodies and upgraded connections.")
	c.sent = add("sluice_response_bytes_total", "Bytes sent to clients in bodies and upgraded connections.")
	c.broken = add("sluice_broken_responses_total", "Replies that began but did not end cleanly.")
	c.blocked = add("sluice_blocked_requests_total", "Requests and TCP connections that a building block refused.", "block")
	c.connections = add("sluice_tcp_connections_total", "TCP connections that have ended, by whether they were connected, were blocked or failed.", "result")
	c.open = add("sluice_tcp_open_connections", "TCP connections that are open.")
	c.tcpReceived = add("sluice_tcp_received_bytes_total", "Bytes received from the clients of TCP connections.")
	c.tcpSent = add("sluice_tcp_sent_bytes_total", "Bytes sent to the clients of TCP connections.")
	return c
}

// usedGroups returns the groups that have seen traffic, with their open connections.
func (o *Observer) usedGroups() map[*group]int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	used := map[*group]int64{}
	for _, p := range o.places {
		if g, open := p.group.Load(), p.open.Load(); g != nil && (open > 0 || g.traffic.Load() != nil) {
			used[g] += open
		}
	}
	return used
}

func (c *trafficCollector) Collect(metrics chan<- prometheus.Metric) {
	s := scrape(metrics)
	for g, open := range c.observer.usedGroups() {
		t := g.traffic.Load()
		if t == nil {
			t = new(traffic)
		}
		c.collectHTTP(s, g.labels, t)
		c.collectTCP(s, g.labels, t, open)
		for block, count := range t.blockedCounts() {
			s.counter(c.blocked, count, g.labels.values(block)...)
		}
	}
}

func (c *trafficCollector) collectHTTP(s scrape, l Labels, t *traffic) {
	for i, class := range statusClasses {
		s.counter(c.requests, t.requests[i].Load(), l.values(class)...)
	}
	labels := l.values()
	s.histogram(c.duration, &t.duration, labels...)
	s.histogram(c.upstreamTime, &t.upstreamTime, labels...)
	s.counter(c.received, t.httpBytes.received.Load(), labels...)
	s.counter(c.sent, t.httpBytes.sent.Load(), labels...)
	s.counter(c.broken, t.broken.Load(), labels...)
}

func (c *trafficCollector) collectTCP(s scrape, l Labels, t *traffic, open int64) {
	used := open > 0
	for i, result := range connectionResults {
		count := t.connections[i].Load()
		used = used || count > 0
		s.counter(c.connections, count, l.values(result)...)
	}
	labels := l.values()
	if used {
		s.gauge(c.open, open, labels...)
	}
	s.counter(c.tcpReceived, t.tcpBytes.received.Load(), labels...)
	s.counter(c.tcpSent, t.tcpBytes.sent.Load(), labels...)
}
