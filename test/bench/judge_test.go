//go:build linux

package main

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// rounds returns a sample of one CPU second for each count of requests.
func rounds(requests ...int) []sample {
	var all []sample
	for _, n := range requests {
		all = append(all, sample{requests: n, cpu: time.Second, elapsed: 2 * time.Second, p99: 1500 * time.Microsecond})
	}
	return all
}

func TestMedian(t *testing.T) {
	assert.InDelta(t, 4, median([]float64{4}), 0)
	assert.InDelta(t, 2, median([]float64{90, 1, 2}), 0)
	assert.InDelta(t, 2.5, median([]float64{90, 1, 3, 2}), 0)
}

func TestConfidenceOfTheMedian(t *testing.T) {
	for n, want := range map[int][2]float64{5: {}, 6: {1, 6}, 10: {2, 9}, 20: {6, 15}, 28: {9, 20}} {
		var ranks []float64
		for rank := n; rank > 0; rank-- {
			ranks = append(ranks, float64(rank))
		}
		low, high, ok := confidence(ranks)
		assert.Equal(t, want, [2]float64{low, high}, n)
		assert.Equal(t, n > 5, ok, n)
	}
}

func TestBoundsAtTheirLimit(t *testing.T) {
	for relation, want := range map[relation][]outcome{
		atLeast: {missed, met, met, missed},
		atMost:  {met, met, missed, missed},
		under:   {met, missed, missed, missed},
	} {
		b := bound{relation, 2}
		assert.Equal(t, want, []outcome{b.judge(1.99), b.judge(2), b.judge(2.01), b.judge(math.NaN())}, relation)
	}
}

func TestRatiosAreTakenWithinRounds(t *testing.T) {
	target := metricTarget{requestsPerCPUSecond(), contender{name: "a"}, contender{name: "b"}, bound{atLeast, 0.85}}
	// The ratio of the medians would be 1.
	results := samples{"a": rounds(80, 200, 240), "b": rounds(100, 200, 300)}
	assert.Equal(t, verdict{"plain: a ÷ b, requests per CPU second", "at least 0.85×", "0.800×", missed}, target.judge("plain", results))

	target.of, target.to = target.to, target.of
	assert.Equal(t, met, target.judge("plain", results).outcome)

	delete(results, "b")
	assert.Equal(t, notRun, target.judge("plain", results).outcome)
}

func TestMemoryIsJudgedByItsHighestReading(t *testing.T) {
	results := samples{"a": {{requests: 1024, resident: []int{20 << 20, 29 << 20, 21 << 20}}}}
	for _, m := range []metric{growthMiB(), kibPerConnection()} {
		target := metricTarget{metric: m, of: contender{name: "a"}, bound: bound{atMost, 8}}
		assert.Equal(t, verdict{"memory: a, " + m.name, "at most 8", "9.00", missed}, target.judge("memory", results))
		assert.Equal(t, notRun, target.judge("memory", nil).outcome)
	}
}

func TestWorstSubBenchmarkDecides(t *testing.T) {
	b := goTarget{unit: nsPerOp, bound: bound{under, 300}}
	fast := goResult{"exact", map[string][]float64{nsPerOp: {90, 900, 80}}}
	slow := goResult{"wildcard", map[string][]float64{nsPerOp: {310, 290, 320}}}
	assert.Equal(t, met, b.judge("BenchmarkLookup", []goResult{fast}).outcome)
	assert.Equal(t, verdict{"BenchmarkLookup, worst case", "under 300 ns/op", "310 ns/op", missed}, b.judge("BenchmarkLookup", []goResult{slow, fast}))
}

func TestTargetsOfNamedSubBenchmarks(t *testing.T) {
	result := func(name string, figure float64) goResult {
		return goResult{"B/" + name, map[string][]float64{"ms": {figure}}}
	}
	results := []goResult{result("small", 2), result("large", 4), result("peer", 900)}
	assert.Equal(t, verdict{"B, large", "at most 25 ms", "4 ms", met}, goTarget{of: "large", unit: "ms", bound: bound{atMost, 25}}.judge("B", results))

	growth := goTarget{of: "large", to: "small", unit: "ms", bound: bound{atMost, 1.5}}
	assert.Equal(t, verdict{"B, large ÷ small, ms", "at most 1.5×", "2×", missed}, growth.judge("B", results))
	assert.Equal(t, missed, growth.judge("B", results[:1]).outcome, "a result is absent")
}

func TestComparisonTable(t *testing.T) {
	c := comparison{name: "plain", contenders: []contender{{name: "a"}, {name: "b"}}}
	table := comparisonSection(c, samples{"a": rounds(40000, 50000, 60000), "b": rounds(20000, 20000, 20000)})
	assert.Contains(t, table, "| a | 20.0 | 25000 | 1.50 |  |\n| b | 50.0 | 10000 | 1.50 | 2.50× (2.00–3.00) |\n")
}
