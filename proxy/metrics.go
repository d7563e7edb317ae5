package proxy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/observe"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// Metrics returns the handler that serves the metrics to Prometheus.
func (p *Proxy) Metrics() http.Handler { return p.observer.Handler() }

// state is what a scrape reads. It is taken from the live snapshot, so none of it outlives its route.
func (p *Proxy) state() observe.State {
	s := p.live()
	state := observe.State{Connections: p.capacity.usage()}
	automatic := p.automaticCertificates()
	sources := map[route.Source]*observe.SourceState{}
	for _, source := range p.Status().Sources {
		sources[source.Name] = &observe.SourceState{
			Name:     source.Name.String(),
			Problems: len(source.Problems),
			Degraded: source.Degraded,
			Silence:  time.Since(cmp.Or(source.LastContact, p.started)),
		}
	}
	backends, balancers := map[route.BackendID]observe.BackendState{}, map[route.BackendID]*upstream.Balancer{}
	for _, h := range s.hosts {
		sources[h.key.source].Hosts++
		sources[h.key.source].Routes += len(h.spec.Locations)
		addCertificates(&state, h, automatic)
		for _, used := range h.balancers {
			if used.balancer != nil {
				balancers[used.id] = used.balancer
			}
		}
		for _, location := range h.spec.Locations {
			for _, id := range location.BackendIDs() {
				// A backend of several hosts is always counted under the same one.
				if known, ok := backends[id]; !ok || h.spec.Name < known.Host {
					backends[id] = observe.BackendState{ID: string(id), Namespace: location.Namespace, Host: h.spec.Name}
				}
			}
		}
	}
	for _, source := range p.sources {
		state.Sources = append(state.Sources, *sources[source])
	}
	for id, balancer := range balancers {
		state.Backends = append(state.Backends, withStats(backends[id], balancer.Stats()))
	}
	for name, budget := range p.budgets.All() {
		used, limit := budget.Usage()
		state.Budgets = append(state.Budgets, observe.BudgetState{Name: name, Used: used, Limit: limit})
	}
	return state
}

// addCertificates leaves out the stand-in of an automatic certificate, whose expiry would mislead.
func addCertificates(state *observe.State, h *host, automatic map[string]report.Certificate) {
	if !h.wantsAutomatic() {
		if h.certificate != nil {
			state.Certificates = append(state.Certificates, observe.CertificateState{Host: h.spec.Name, NotAfter: h.certificate.notAfter()})
		}
		return
	}
	for _, name := range h.spec.Names() {
		c, wanted := automatic[name]
		if wanted {
			state.Orders = append(state.Orders, observe.OrderState{Host: h.spec.Name, Missing: !c.NotAfter.After(time.Now()), Failures: c.Failures})
		}
		if !c.NotAfter.IsZero() {
			state.Certificates = append(state.Certificates, observe.CertificateState{Host: h.spec.Name, NotAfter: c.NotAfter})
		}
	}
}

func withStats(backend observe.BackendState, stats upstream.Stats) observe.BackendState {
	backend.Retries = stats.Retries
	backend.Errors = map[string]uint64{"connect": stats.Connect, "timeout": stats.Timeout, "reset": stats.Reset, "protocol": stats.Protocol}
	for _, m := range stats.Members {
		backend.Upstreams = append(backend.Upstreams, observe.UpstreamState(m))
	}
	return backend
}

// Pods says what is sent to the pods of the Kubernetes Services with those UIDs.
func (p *Proxy) Pods(services []string) map[string]report.ServiceTraffic {
	return p.backends.Pods(services)
}
