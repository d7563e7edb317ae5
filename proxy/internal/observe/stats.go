package observe

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/report"
)

const busiestHosts = 100

var errMetricsOff = errors.New("stats come from the metrics, which are off: set enabled = true in the metrics block")

func (o *Observer) checkWindow(window time.Duration) error {
	if window < sampleEvery || window > maxWindow {
		return fmt.Errorf("the window must be from 1s to 5m, not %s", window)
	}
	if !o.metrics().Enabled {
		return errMetricsOff
	}
	return nil
}

// Stats returns the rates and percentiles of the requests that ended within the last window.
func (o *Observer) Stats(window time.Duration) (report.Stats, error) {
	if err := o.checkWindow(window); err != nil {
		return report.Stats{}, err
	}
	periods, now := o.history.periods()
	var total sum
	hosts := map[string]*sum{}
	for _, p := range periods {
		weight := p.partAfter(now.Add(-window))
		if weight == 0 {
			continue
		}
		total.add(&p.total, weight)
		for i := range p.hosts {
			h := &p.hosts[i]
			if hosts[h.host] == nil {
				hosts[h.host] = new(sum)
			}
			hosts[h.host].add(&h.counts, weight)
		}
	}
	delete(hosts, "") // no host took these, or the metrics' detail leaves it out

	busiest := make([]report.HostRates, 0, len(hosts))
	for host, s := range hosts {
		busiest = append(busiest, report.HostRates{Host: host, Rates: s.rates(window)})
	}
	slices.SortFunc(busiest, func(a, b report.HostRates) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Host, b.Host))
	})
	return report.Stats{At: now, WindowSeconds: window.Seconds(), Total: total.rates(window), Hosts: busiest[:min(len(busiest), busiestHosts)]}, nil
}

// partAfter returns how much of the period lies after t, from 0 to 1.
func (p *period) partAfter(t time.Time) float64 {
	if !p.start.Before(t) {
		return 1
	}
	return max(0, p.end.Sub(t).Seconds()/p.end.Sub(p.start).Seconds())
}

// sum is [counts] over several periods.
type sum [len(counts{})]float64

func (s *sum) add(c *counts, weight float64) {
	for i, n := range c {
		s[i] += float64(n) * weight
	}
}

func (s *sum) rates(window time.Duration) report.Rates {
	return report.Rates{
		Requests:     s[allRequests] / window.Seconds(),
		ClientErrors: s[clientErrors] / window.Seconds(),
		ServerErrors: s[serverErrors] / window.Seconds(),
		P50Millis:    s.quantile(0.5),
		P90Millis:    s.quantile(0.9),
		P99Millis:    s.quantile(0.99),
	}
}

// quantile is in milliseconds. As in Prometheus, durations are taken to be spread
// evenly within a bucket, and to lie on the last bound if they are beyond it.
func (s *sum) quantile(q float64) float64 {
	buckets, rank := s[firstBucket:], 0.0
	for _, n := range buckets {
		rank += q * n
	}
	if rank == 0 {
		return 0
	}
	lower := 0.0
	for i, bound := range bucketBounds {
		upper := float64(bound) / float64(ms)
		if rank <= buckets[i] {
			return lower + (upper-lower)*rank/buckets[i]
		}
		rank, lower = rank-buckets[i], upper
	}
	return lower
}
