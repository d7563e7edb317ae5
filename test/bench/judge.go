//go:build linux

package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// sample is one contender's round.
type sample struct {
	requests          int
	elapsed, cpu, p99 time.Duration
	// resident is the series of its memory in bytes, from before the first request on.
	resident []int
}

// samples holds each contender's rounds in order, by its name.
type samples map[string][]sample

// metric is a figure of a sample.
type metric struct {
	name string
	of   func(sample) float64
}

func requestsPerCPUSecond() metric {
	return metric{"requests per CPU second", func(s sample) float64 { return float64(s.requests) / s.cpu.Seconds() }}
}

func cpuPerRequest() metric {
	return metric{"CPU µs per request", func(s sample) float64 { return s.cpu.Seconds() * 1e6 / float64(s.requests) }}
}

func requestsPerSecond() metric {
	return metric{"requests per second", func(s sample) float64 { return float64(s.requests) / s.elapsed.Seconds() }}
}

func p99() metric {
	return metric{"p99 in ms", func(s sample) float64 { return s.p99.Seconds() * 1e3 }}
}

func (s sample) growth() float64 { return float64(slices.Max(s.resident) - s.resident[0]) }

// kibPerConnection is for samples in which each request had a connection of its own.
func kibPerConnection() metric {
	return metric{"resident KiB per connection", func(s sample) float64 { return s.growth() / (1 << 10) / float64(s.requests) }}
}

func growthMiB() metric {
	return metric{"growth in MiB", func(s sample) float64 { return s.growth() / (1 << 20) }}
}

func (m metric) median(rounds []sample) float64 {
	var figures []float64
	for _, s := range rounds {
		figures = append(figures, m.of(s))
	}
	return median(figures)
}

// ratios divides each round of a by the same round of b.
func (m metric) ratios(a, b []sample) []float64 {
	var ratios []float64
	for round := range min(len(a), len(b)) {
		ratios = append(ratios, m.of(a[round])/m.of(b[round]))
	}
	return ratios
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// confidence returns two of the figures that have the true median between them
// at least 95 times in 100, whatever their distribution: each figure falls below
// the median as a coin falls on heads. Fewer than six have no such pair.
func confidence(figures []float64) (low, high float64, ok bool) {
	sorted, n := slices.Sorted(slices.Values(figures)), len(figures)
	// exactly and tail are the chances that k, and that at most k, are below the median.
	exactly := math.Pow(0.5, float64(n))
	for k, tail := 0, exactly; k < n/2 && tail <= 0.025; k++ {
		low, high, ok = sorted[k], sorted[n-1-k], true
		exactly *= float64(n-k) / float64(k+1)
		tail += exactly
	}
	return low, high, ok
}

type relation string

const (
	atLeast relation = "at least"
	atMost  relation = "at most"
	under   relation = "under"
)

// bound is what a figure must be.
type bound struct {
	relation relation
	limit    float64
}

func (b bound) String() string { return fmt.Sprintf("%s %g", b.relation, b.limit) }

func (b bound) judge(figure float64) outcome {
	if b.relation == atLeast && figure >= b.limit ||
		b.relation == atMost && figure <= b.limit ||
		b.relation == under && figure < b.limit {
		return met
	}
	return missed
}

type outcome string

const (
	met    outcome = "met"
	missed outcome = "missed"
	// notRun is for a target whose contender -proxies left out.
	notRun outcome = "not run"
)

// verdict is a row of the table of targets.
type verdict struct {
	subject, target, measured string
	outcome                   outcome
}

func (t metricTarget) judge(comparison string, results samples) verdict {
	if t.to.name == "" {
		v := verdict{subject: fmt.Sprintf("%s: %s, %s", comparison, t.of.name, t.metric.name), target: t.bound.String(), outcome: notRun}
		if rounds := results[t.of.name]; len(rounds) > 0 {
			figure := t.metric.median(rounds)
			v.measured, v.outcome = fmt.Sprintf("%.2f", figure), t.bound.judge(figure)
		}
		return v
	}
	v := verdict{
		subject: fmt.Sprintf("%s: %s ÷ %s, %s", comparison, t.of.name, t.to.name, t.metric.name),
		target:  t.bound.String() + "×",
		outcome: notRun,
	}
	if ratios := t.metric.ratios(results[t.of.name], results[t.to.name]); len(ratios) > 0 {
		ratio := median(ratios)
		v.measured, v.outcome = fmt.Sprintf("%.3f×", ratio), t.bound.judge(ratio)
	}
	return v
}

// judge counts a sub-benchmark that gave no result as a miss.
func (t goTarget) judge(benchmark string, results []goResult) verdict {
	figureOf := func(sub string) float64 {
		var figures []float64
		for _, r := range results {
			if sub == "" || r.name == benchmark+"/"+sub {
				figures = append(figures, median(r.figures[t.unit]))
			}
		}
		if len(figures) == 0 {
			return math.NaN()
		}
		return slices.Max(figures)
	}
	subject, figure, unit := benchmark+", "+cmp.Or(t.of, "worst case"), figureOf(t.of), " "+t.unit
	if t.to != "" {
		subject, figure, unit = fmt.Sprintf("%s ÷ %s, %s", subject, t.to, t.unit), figure/figureOf(t.to), "×"
	}
	return verdict{subject: subject, target: t.bound.String() + unit, measured: fmt.Sprintf("%.4g%s", figure, unit), outcome: t.bound.judge(figure)}
}
