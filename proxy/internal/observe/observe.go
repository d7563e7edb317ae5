// Package observe tells the operator what the proxy does: it keeps the metrics
// and writes the access log. A request pays for neither with an allocation, a
// search for its labels or a system call.
package observe

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice/sluice/internal/route"
)

// maxScrapes bounds the memory of scrapes, each of which copies every series.
const maxScrapes = 4

// Observer holds the metrics and the access log of one proxy.
type Observer struct {
	registry  *prometheus.Registry
	applyTime prometheus.Histogram
	appliedAt prometheus.Gauge

	log     *accessLog
	logging atomic.Bool
	history *history

	mu       sync.Mutex
	settings route.Metrics
	places   map[Labels]*place
	groups   map[Labels]*group // by labels at the current detail
}

// New returns an observer that counts and logs nothing until it is configured.
// With text, the access log has readable lines instead of JSON.
func New(accessLog io.Writer, text bool) *Observer {
	o := &Observer{
		registry: prometheus.NewRegistry(),
		applyTime: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "sluice_snapshot_apply_duration_seconds",
			Help:    "Time to compile a change of routes and make it live.",
			Buckets: []float64{.0001, .0005, .001, .005, .01, .05, .1, .5, 1, 5},
		}),
		appliedAt: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "sluice_snapshot_applied_timestamp_seconds",
			Help: "When the routes being served went live.",
		}),
		log:     newAccessLog(accessLog, text),
		history: newHistory(),
		places:  map[Labels]*place{},
		groups:  map[Labels]*group{},
	}
	o.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		o.applyTime,
		o.appliedAt,
		prometheus.NewCounterFunc(prometheus.CounterOpts{
			Name: "sluice_access_log_dropped_lines_total",
			Help: "Lines of the access log that were lost, because its reader was too slow or a write failed.",
		}, func() float64 { return float64(o.log.sink.dropped.Load()) }),
		newTrafficCollector(o),
	)
	return o
}

// Include adds the metrics of other parts of the process.
func (o *Observer) Include(more ...prometheus.Collector) { o.registry.MustRegister(more...) }

// Configure applies settings to all routes, present and future. Series start
// again from zero if metrics have changed.
func (o *Observer) Configure(metrics route.Metrics, accessLog bool) {
	o.logging.Store(accessLog)
	o.mu.Lock()
	defer o.mu.Unlock()
	if metrics == o.settings {
		return
	}
	for _, g := range o.groups {
		g.ended.Store(true)
	}
	o.settings, o.groups = metrics, map[Labels]*group{}
	for _, p := range o.places {
		o.join(p)
	}
}

func (o *Observer) metrics() route.Metrics {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.settings
}

func (o *Observer) detail() route.Detail { return o.metrics().Detail }

// Close writes what is left of the access log, unless its reader is stuck.
func (o *Observer) Close() {
	o.history.close()
	o.log.sink.close()
}

// Handler serves the metrics in the formats of Prometheus.
func (o *Observer) Handler() http.Handler {
	return promhttp.HandlerFor(o.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Applied records that a snapshot went live.
func (o *Observer) Applied(took time.Duration) {
	o.applyTime.Observe(took.Seconds())
	o.appliedAt.SetToCurrentTime()
}

// Watch has state called at each scrape. It may be called only once.
func (o *Observer) Watch(state func() State) {
	o.registry.MustRegister(newStateCollector(state, o.detail))
}
