package bridge

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

type metrics struct {
	connections, received, sent *prometheus.CounterVec
	open                        *prometheus.GaugeVec
	forbidden                   prometheus.Counter
	tunnels                     prometheus.Gauge
	// services has the names that may have series.
	services sync.Map
}

func newMetrics() *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"service"}, labels...))
	}
	return &metrics{
		connections: counter("sluice_service_connections_total", "Connections to a TCP service through this router, by whether they were connected or failed.", "result"),
		received:    counter("sluice_service_received_bytes_total", "Bytes from the clients of a TCP service."),
		sent:        counter("sluice_service_sent_bytes_total", "Bytes to the clients of a TCP service."),
		open:        prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "sluice_service_open_connections", Help: "Connections to a TCP service that are open."}, []string{"service"}),
		forbidden:   prometheus.NewCounter(prometheus.CounterOpts{Name: "sluice_service_forbidden_total", Help: "Requests for a TCP service that does not exist, or that the asker was not given."}),
		tunnels:     prometheus.NewGauge(prometheus.GaugeOpts{Name: "sluice_tunnels", Help: "Open tunnels to other routers."}),
	}
}

// Metrics implements [Router].
func (b *board) Metrics() []prometheus.Collector {
	m := b.metrics
	return []prometheus.Collector{m.connections, m.received, m.sent, m.open, m.forbidden, m.tunnels}
}

// meter counts for one connection.
type meter struct {
	open    prometheus.Gauge
	in, out prometheus.Counter
}

func (m *metrics) opened(service string) meter {
	defer m.services.Store(service, true)
	m.connections.WithLabelValues(service, "connected").Inc()
	open := m.open.WithLabelValues(service)
	open.Inc()
	return meter{open, m.received.WithLabelValues(service), m.sent.WithLabelValues(service)}
}

func (m meter) received(n int) { m.in.Add(float64(n)) }

func (m meter) sent(n int) { m.out.Add(float64(n)) }

func (m meter) closed() { m.open.Dec() }

func (m *metrics) failed(service string) {
	defer m.services.Store(service, true)
	m.connections.WithLabelValues(service, "failed").Inc()
}

// keep ends the series of the services that have gone.
func (m *metrics) keep(exists func(service string) bool) {
	for key := range m.services.Range {
		if service := key.(string); !exists(service) {
			m.services.Delete(service)
			for _, family := range []*prometheus.MetricVec{m.connections.MetricVec, m.received.MetricVec, m.sent.MetricVec, m.open.MetricVec} {
				family.DeletePartialMatch(prometheus.Labels{"service": service})
			}
		}
	}
}
