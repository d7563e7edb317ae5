package observe

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/report"
)

const maxPoints = 60

// Series returns the traffic of the last window in steps, of one host or, if that is empty, of all.
func (o *Observer) Series(window time.Duration, host string) (report.Series, error) {
	if err := o.checkWindow(window); err != nil {
		return report.Series{}, err
	}
	periods, now := o.history.periods()
	// Steps are whole samples and lie on the clock, so a point keeps its value from one call to the next.
	step := (window/maxPoints + sampleEvery - 1).Truncate(sampleEvery)
	sums := make([]sum, window/step)
	start := now.Add(-sampleEvery).Truncate(step).Add(-time.Duration(len(sums)) * step)
	var total sum
	for _, p := range periods {
		counts := p.countsOf(host)
		if counts == nil {
			continue
		}
		total.add(counts, p.partAfter(now.Add(-window)))
		for i := range sums {
			from := start.Add(time.Duration(i) * step)
			if weight := p.partAfter(from) - p.partAfter(from.Add(step)); weight > 0 {
				sums[i].add(counts, weight)
			}
		}
	}
	series := report.Series{Start: start, StepSeconds: step.Seconds(), Total: total.rates(window)}
	for i := range sums {
		series.Points = append(series.Points, sums[i].rates(step))
	}
	return series, nil
}

// countsOf is nil for a host that had no traffic.
func (p *period) countsOf(host string) *counts {
	if host == "" {
		return &p.total
	}
	if i := slices.IndexFunc(p.hosts, func(h hostCounts) bool { return h.host == host }); i >= 0 {
		return &p.hosts[i].counts
	}
	return nil
}
