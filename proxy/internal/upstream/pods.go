package upstream

import (
	"net"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/monotonic"
	"github.com/sluice/sluice/internal/report"
)

const (
	// stragglers is how long after a member has left a request that had chosen it may still begin.
	stragglers = 250 * time.Millisecond
	sweepEvery = time.Second
)

// departure is a member that has left the backend of a Kubernetes Service, and may still have requests.
type departure struct {
	member  *member
	service string
	at      time.Duration
}

// depart keeps members in sight until their last request has ended.
func (r *Registry) depart(b *backend, members []*member) {
	if b.spec.Service == "" || b.spec.ByClusterIP || len(members) == 0 {
		return
	}
	if len(r.departed) == 0 {
		r.sweeper = time.AfterFunc(sweepEvery, r.sweep)
	}
	for _, m := range members {
		r.departed = append(r.departed, departure{m, b.spec.Service, monotonic.Now()})
	}
}

func (r *Registry) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.departed = slices.DeleteFunc(r.departed, func(d departure) bool {
		return monotonic.Now()-d.at >= sweepEvery && d.member.inFlight.Load() == 0
	})
	if len(r.departed) > 0 {
		r.sweeper.Reset(sweepEvery)
	} else {
		r.departed = nil
	}
}

// Pods returns what the backends of some Kubernetes Services, given by their UIDs, know of each pod.
func (r *Registry) Pods(services []string) map[string]report.ServiceTraffic {
	wanted, found := map[string]bool{}, map[string]report.ServiceTraffic{}
	for _, uid := range services {
		wanted[uid] = uid != ""
	}
	add := func(service string, m *member, t report.PodTraffic) {
		s := found[service]
		if s.ByPod = true; s.Pods == nil {
			s.Pods = map[string]report.PodTraffic{}
		}
		host, _, _ := net.SplitHostPort(m.endpoint.address)
		t.InFlight = m.inFlight.Load()
		s.Pods[host], found[service] = s.Pods[host].Plus(t), s
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.backends {
		service := b.spec.Service
		if !wanted[service] {
			continue
		}
		s := found[service]
		s.ByClusterIP, s.ByPod = s.ByClusterIP || b.spec.ByClusterIP, s.ByPod || !b.spec.ByClusterIP
		if found[service] = s; b.spec.ByClusterIP {
			continue
		}
		draining := b.latest.Load().draining
		for _, m := range b.members {
			// Errors are read first and counted last, so that they never exceed the requests.
			errors := m.errors.Load()
			add(service, m, report.PodTraffic{Routed: true, Usable: !m.unhealthy.Load() && !slices.Contains(draining, m), Requests: m.requests.Load(), Errors: errors})
		}
	}
	for _, d := range r.departed {
		if routed := monotonic.Now()-d.at < stragglers; wanted[d.service] && (routed || d.member.inFlight.Load() > 0) {
			add(d.service, d.member, report.PodTraffic{Routed: routed})
		}
	}
	return found
}

// count takes the outcome of one attempt. One that got no reply is as bad as a 5xx.
func (m *member) count(failed bool) {
	if m.requests.Add(1); failed {
		m.errors.Add(1)
	}
}
