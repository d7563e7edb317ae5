package observe

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/internal/route"
)

// State is what the proxy knows anyway, and so is read at a scrape rather than counted.
type State struct {
	Sources      []SourceState
	Certificates []CertificateState
	Orders       []OrderState
	Backends     []BackendState
	Budgets      []BudgetState
	Connections  ConnectionState
}

// ConnectionState is how the client connections stand against their limit.
type ConnectionState struct {
	Open, Limit int
	// Evicted were closed to make room, and Delayed had to wait for it.
	Evicted, Delayed uint64
}

// SourceState is what one source contributes. Names are unique.
type SourceState struct {
	Name                    string
	Hosts, Routes, Problems int
	Degraded                bool
	// Silence is the time since the last contact.
	Silence time.Duration
}

// CertificateState is a certificate that is served. A host may have several.
type CertificateState struct {
	Host     string
	NotAfter time.Time
}

// OrderState is a name whose certificate is automatic. A host may have several.
type OrderState struct {
	Host string
	// Missing is set while the name has no valid certificate from its CA.
	Missing  bool
	Failures int
}

// BackendState is one set of upstreams, with its counts since it was made.
type BackendState struct {
	ID, Namespace, Host string
	Retries             uint64
	// Errors counts failed attempts by their kind: connect, timeout, reset or protocol.
	Errors    map[string]uint64
	Upstreams []UpstreamState
}

// UpstreamState is one address of a backend, which may list it twice.
type UpstreamState struct {
	Address  string
	Healthy  bool
	InFlight int64
}

// BudgetState is a process-wide budget, in bytes. Names are unique.
type BudgetState struct {
	Name        string
	Used, Limit int64
}

// stateCollector exports the [State].
type stateCollector struct {
	families
	state  func() State
	detail func() route.Detail

	hosts, routes, problems, expiry, used, limit  *prometheus.Desc
	degraded, silence, missing, failures          *prometheus.Desc
	upstreams, healthy, inFlight, retries, errors *prometheus.Desc
	open, maxOpen, evicted, delayed               *prometheus.Desc

	// mu makes scrapes take turns, so that the tally never sees counts go back.
	mu    sync.Mutex
	tally tally
}

func newStateCollector(state func() State, detail func() route.Detail) *stateCollector {
	c := &stateCollector{state: state, detail: detail}
	c.hosts = c.add("sluice_source_hosts", "Hosts that a source has sent.", "source")
	c.routes = c.add("sluice_source_routes", "Routes that a source has sent.", "source")
	c.problems = c.add("sluice_source_problems", "Problems in what a source has sent.", "source")
	c.expiry = c.add("sluice_certificate_expiry_timestamp_seconds", "When the first of a host's certificates expires.", "host")
	c.degraded = c.add("sluice_source_degraded", "1 while a source cannot be reached or trusted, and its last known state is served.", "source")
	c.silence = c.add("sluice_source_last_contact_age_seconds", "Time since a source was last known to be reachable, or else since the start.", "source")
	c.missing = c.add("sluice_automatic_certificates_missing", "Names of a host that have no valid certificate from their CA.", "host")
	c.failures = c.add("sluice_automatic_certificate_failures", "Orders for a host's names that have failed since the last that succeeded.", "host")
	c.used = c.add("sluice_budget_used_bytes", "What is taken of a process-wide budget.", "budget")
	c.limit = c.add("sluice_budget_limit_bytes", "The size of a process-wide budget.", "budget")
	c.open = c.add("sluice_connections_open", "Client connections, on all listeners but the admin's.")
	c.maxOpen = c.add("sluice_connections_limit", "The value of max_connections in effect.")
	c.evicted = c.add("sluice_connections_evicted_total", "Client connections that were closed to make room for others.")
	c.delayed = c.add("sluice_connections_delayed_total", "Client connections that were accepted and had to wait for room.")
	c.upstreams = c.add("sluice_upstreams", "Upstream addresses, healthy or not.", "namespace", "host", "backend")
	c.healthy = c.add("sluice_upstream_healthy", "1 if an upstream is healthy, else 0. At a coarser detail, the number of healthy upstreams.", "namespace", "host", "backend", "upstream")
	c.inFlight = c.add("sluice_upstream_in_flight_requests", "Requests and TCP connections that an upstream is serving.", "namespace", "host", "backend", "upstream")
	c.retries = c.add("sluice_upstream_retries_total", "Attempts at an upstream after a request's first.", "namespace", "host", "backend")
	c.errors = c.add("sluice_upstream_errors_total", "Attempts at an upstream that failed.", "namespace", "host", "backend", "kind")
	return c
}

func (c *stateCollector) Collect(metrics chan<- prometheus.Metric) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, state, detail := scrape(metrics), c.state(), c.detail()
	for _, source := range state.Sources {
		s.gauge(c.hosts, int64(source.Hosts), source.Name)
		s.gauge(c.routes, int64(source.Routes), source.Name)
		s.gauge(c.problems, int64(source.Problems), source.Name)
		s.gauge(c.degraded, oneIf(source.Degraded), source.Name)
		s.gauge(c.silence, int64(source.Silence.Seconds()), source.Name)
	}
	s.gauge(c.open, int64(state.Connections.Open))
	s.gauge(c.maxOpen, int64(state.Connections.Limit))
	s.counter(c.evicted, state.Connections.Evicted)
	s.counter(c.delayed, state.Connections.Delayed)
	c.collectOrders(s, state.Orders, detail)
	for _, budget := range state.Budgets {
		s.gauge(c.used, budget.Used, budget.Name)
		s.gauge(c.limit, budget.Limit, budget.Name)
	}
	for host, notAfter := range firstExpiries(state.Certificates, detail) {
		s.gauge(c.expiry, notAfter.Unix(), host)
	}
	c.collectUpstreams(s, state.Backends, detail)
	for key, total := range c.tally.update(state.Backends, detail) {
		if key.kind == retry {
			s.counter(c.retries, total, key.backend.values()...)
		} else {
			s.counter(c.errors, total, key.backend.values(key.kind)...)
		}
	}
}

func oneIf(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (c *stateCollector) collectOrders(s scrape, orders []OrderState, detail route.Detail) {
	missing, failures := map[string]int64{}, map[string]int64{}
	for _, order := range orders {
		host := Labels{Host: order.Host}.at(detail).Host
		missing[host] += oneIf(order.Missing)
		failures[host] += int64(order.Failures)
	}
	for host := range missing {
		s.gauge(c.missing, missing[host], host)
		s.gauge(c.failures, failures[host], host)
	}
}

func firstExpiries(certificates []CertificateState, detail route.Detail) map[string]time.Time {
	first := map[string]time.Time{}
	for _, certificate := range certificates {
		host := Labels{Host: certificate.Host}.at(detail).Host
		if known, ok := first[host]; !ok || certificate.NotAfter.Before(known) {
			first[host] = certificate.NotAfter
		}
	}
	return first
}

// labels has the backend's id in the place of a location, as the two are equally fine.
func (b *BackendState) labels() Labels { return Labels{b.Namespace, b.Host, b.ID} }

func (c *stateCollector) collectUpstreams(s scrape, backends []BackendState, detail route.Detail) {
	type key struct {
		backend Labels
		address string
	}
	type load struct{ healthy, inFlight int64 }

	distinct, counts := map[key]load{}, map[Labels]int64{}
	for _, b := range backends {
		counts[b.labels().at(detail)] = 0 // A backend without upstreams is the one to hear of.
		for _, u := range b.Upstreams {
			k := key{b.labels(), u.Address}
			l := distinct[k]
			if l.inFlight += u.InFlight; u.Healthy {
				l.healthy = 1
			}
			distinct[k] = l
		}
	}
	sums := map[key]load{}
	for k, l := range distinct {
		k = key{k.backend.at(detail), labelValue(k.address)}
		if detail != route.ByLocation {
			k.address = ""
		}
		counts[k.backend]++
		sums[k] = load{sums[k].healthy + l.healthy, sums[k].inFlight + l.inFlight}
	}
	for backend, count := range counts {
		s.gauge(c.upstreams, count, backend.values()...)
	}
	for k, l := range sums {
		s.gauge(c.healthy, l.healthy, k.backend.values(k.address)...)
		s.gauge(c.inFlight, l.inFlight, k.backend.values(k.address)...)
	}
}

// tally adds up the counts of backends that share their labels. A plain sum would
// fall when one of them ends, which Prometheus takes for a restart: it would
// count all that remains again.
type tally struct {
	detail       route.Detail
	last, totals map[tallyKey]uint64
}

type tallyKey struct {
	backend Labels
	kind    string // of error, or retry
}

const retry = ""

func (t *tally) update(backends []BackendState, detail route.Detail) map[tallyKey]uint64 {
	if detail != t.detail {
		*t = tally{detail: detail}
	}
	counts, live := map[tallyKey]uint64{}, map[Labels]bool{}
	for _, b := range backends {
		live[b.labels().at(detail)] = true
		counts[tallyKey{b.labels(), retry}] += b.Retries
		for kind, count := range b.Errors {
			counts[tallyKey{b.labels(), kind}] += count
		}
	}
	totals := map[tallyKey]uint64{}
	for key, total := range t.totals {
		if live[key.backend] {
			totals[key] = total
		}
	}
	for key, count := range counts {
		// A count below the last is that of a new backend with the old one's name.
		if last := t.last[key]; count >= last {
			count -= last
		}
		totals[tallyKey{key.backend.at(detail), key.kind}] += count
	}
	t.last, t.totals = counts, totals
	return totals
}
