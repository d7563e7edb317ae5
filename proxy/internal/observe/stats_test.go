package observe

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/route"
)

func finishMany(r *Route, n, status int, took time.Duration) {
	ex := proxied(status)
	ex.Start = ex.Start.Add(-took)
	for range n {
		r.Finished(ex)
	}
}

func statsOver(t *testing.T, o *Observer, window time.Duration) report.Stats {
	t.Helper()
	synctest.Wait()
	stats, err := o.Stats(window)
	require.NoError(t, err)
	return stats
}

func TestStatsGiveRatesAndPercentilesOfTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := counting(t, route.ByLocation)
		time.Sleep(sampleEvery / 2)
		finishMany(o.Route(Labels{Host: "old"}), 600, 200, ms)
		time.Sleep(time.Minute)
		finishMany(o.Route(Labels{Host: "a", Location: "/"}), 80, 200, 7*ms)
		finishMany(o.Route(Labels{Host: "a", Location: "/x"}), 20, 502, 70*ms)
		finishMany(o.Route(Labels{Host: "b"}), 10, 200, time.Hour)
		finishMany(o.Route(Labels{}), 30, 404, 0)

		stats := statsOver(t, o, 10*time.Second)
		assert.Equal(t, []float64{14, 3, 2}, []float64{stats.Total.Requests, stats.Total.ClientErrors, stats.Total.ServerErrors})
		assert.Equal(t, []report.HostRates{
			{Host: "a", Rates: report.Rates{Requests: 10, ServerErrors: 2, P50Millis: 8.125, P90Millis: 75, P99Millis: 97.5}},
			{Host: "b", Rates: report.Rates{Requests: 1, P50Millis: 60_000, P90Millis: 60_000, P99Millis: 60_000}},
		}, stats.Hosts)
		assert.InDelta(t, 740.0/300, statsOver(t, o, maxWindow).Total.Requests, 1e-9)
		assert.InDelta(t, 440.0/60, statsOver(t, o, time.Minute).Total.Requests, 1e-9, "half of the oldest second")

		time.Sleep(maxWindow + sampleEvery)
		assert.Zero(t, statsOver(t, o, maxWindow).Total)
		assert.Empty(t, o.history.past)
	})
}

func TestStatsOutlastTheirSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := counting(t, route.ByLocation)
		for range 3 {
			r := o.Route(Labels{Host: "a"})
			finishMany(r, 10, 200, ms)
			time.Sleep(sampleEvery)
			finishMany(r, 10, 200, ms)
			r.Close()
		}
		r := o.Route(Labels{Host: "a"})
		finishMany(r, 20, 200, ms)
		o.Configure(by(route.ByHost), false)
		finishMany(r, 20, 200, ms)

		stats := statsOver(t, o, 10*time.Second)
		assert.InDelta(t, 10, stats.Total.Requests, 1e-9)
		assert.Equal(t, []report.HostRates{{Host: "a", Rates: stats.Total}}, stats.Hosts)
		assert.Len(t, o.history.followed, 1)
	})
}

func TestStatsOfManyHostsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := counting(t, route.ByHost)
		for i := range 10_000 {
			finishMany(o.Route(Labels{Host: fmt.Sprint(i)}), 1+i/9999, 200, ms)
		}
		time.Sleep(3 * sampleEvery)
		stats := statsOver(t, o, 10*time.Second)
		assert.InDelta(t, 1000.1, stats.Total.Requests, 1e-9)
		require.Len(t, stats.Hosts, busiestHosts)
		assert.Equal(t, "9999", stats.Hosts[0].Host)
		require.Len(t, o.history.past, 1, "an idle second keeps nothing")
		assert.Len(t, o.history.past[0].hosts, hostsPerPeriod)
	})
}

func TestStatsRefuseWhatTheyCannotTell(t *testing.T) {
	o := counting(t, route.ByHost)
	for _, window := range []time.Duration{-time.Second, 0, time.Second - 1, maxWindow + 1} {
		_, err := o.Stats(window)
		require.ErrorContains(t, err, "from 1s to 5m")
	}
	o.Configure(route.Metrics{}, false)
	_, err := o.Stats(time.Second)
	assert.ErrorIs(t, err, errMetricsOff)
}

func BenchmarkSampleIdleHosts(b *testing.B) {
	o := counting(b, route.ByHost)
	for i := range 10_000 {
		finishMany(o.Route(Labels{Host: fmt.Sprint(i)}), 1, 200, ms)
	}
	for b.Loop() {
		o.history.endPeriod()
	}
}
