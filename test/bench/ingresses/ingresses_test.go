//go:build e2e

// Package ingresses measures Sluice and Traefik, in turn, as the ingress
// controller of a large cluster, on a real API server in the testbed's namespaces.
package ingresses

import (
	"fmt"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

const (
	// spares is enough for 32 rounds, each of which adds two routes.
	spares = 64
	// A slow proxy gets no more than fewestRounds once its rounds have taken the budget.
	budget       = 30 * time.Second
	fewestRounds = 3
	patience     = 2 * time.Minute
)

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

// BenchmarkIngresses takes the number of rounds from -benchtime, such as 31x.
func BenchmarkIngresses(b *testing.B) {
	c := startCluster(b)
	for _, size := range []app{500, 5000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c.grow(b, size, spares)
			b.Run("Sluice", func(b *testing.B) { measure(b, c, startSluice(b, c)) })
			b.Run("Traefik", func(b *testing.B) { measure(b, c, startTraefik(b, c)) })
		})
	}
}

// BenchmarkAnnotatedRoutes is [BenchmarkIngresses] with ingress-nginx's annotations on every Ingress.
func BenchmarkAnnotatedRoutes(b *testing.B) {
	c := startCluster(b)
	c.forNginx = true
	for _, size := range []app{500, 5000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c.grow(b, size, spares)
			b.Run("Sluice", func(b *testing.B) { measure(b, c, startSluice(b, c)) })
		})
	}
}

func measure(b *testing.B, c *cluster, p proxy) {
	last := c.routed - 1
	ready := await(b, p.started, "the proxy is ready", func() bool { return p.isReady() && p.serves(last, c.pods(last)) })
	for a := range c.routed {
		require.True(b, p.serves(a, c.pods(a)), "the proxy is ready, but does not serve %s", a.host())
	}
	p.settle()

	var routes, pods, writes, costs []time.Duration
	start := time.Now()
	for b.Loop() {
		round := app(len(costs))
		if round >= fewestRounds && time.Since(start) > budget {
			continue
		}
		routeServed, routeWritten := delay(c, p, c.newRoute(b))
		podServed, podWritten := delay(c, p, c.newPods(2*round))
		routes, pods, writes = append(routes, routeServed), append(pods, podServed), append(writes, routeWritten, podWritten)
		costs = append(costs, (cost(c, p, c.newRoute(b))+cost(c, p, c.newPods(2*round+1)))/2)
	}
	resident := p.memory("VmRSS")

	// A heap reaches its lasting size only once there has been garbage to collect.
	c.replaceAllPods(b)
	for a := range c.routed {
		await(b, time.Now(), "all new pods are served", func() bool { return p.serves(a, c.pods(a)) })
	}
	p.settle()

	b.ReportMetric(0, "ns/op") // it would include the waits
	b.ReportMetric(float64(len(costs)), "rounds")
	b.ReportMetric(medianMillis(routes), "route-ms")
	b.ReportMetric(medianMillis(pods), "pod-ms")
	b.ReportMetric(medianMillis(writes), "write-ms")
	b.ReportMetric(medianMillis(costs), "CPU-ms/change")
	b.ReportMetric(ready.Seconds(), "ready-s")
	b.ReportMetric(resident, "early-MiB")
	b.ReportMetric(p.memory("VmRSS"), "resident-MiB")
	b.ReportMetric(p.memory("VmHWM"), "peak-MiB")
}

// delay returns when the proxy served a change, and when the API server acknowledged
// it. Both count from before the write is sent, as the proxy may hear of it before the writer.
func delay(c *cluster, p proxy, ch change) (served, written time.Duration) {
	require.False(p.b, p.serves(ch.app, ch.pods), "the change is served before it is written")
	writer, ctx := errgroup.WithContext(p.b.Context())
	start := time.Now()
	writer.Go(func() error {
		defer func() { written = time.Since(start) }()
		return ch.write(ctx)
	})
	// The context ends early only if the write fails.
	served = await(p.b, start, "the change is served", func() bool { return ctx.Err() != nil || p.serves(ch.app, ch.pods) })
	require.NoError(p.b, writer.Wait())
	finish(c, p, ch)
	return served, written
}

// cost returns the proxy's CPU time for a change. It is not asked meanwhile, which would cost as much again.
func cost(c *cluster, p proxy, ch change) time.Duration {
	before := p.cpu()
	require.NoError(p.b, ch.write(p.b.Context()))
	await(p.b, time.Now(), "the change is served", func() bool {
		finish(c, p, ch)
		return p.serves(ch.app, ch.pods)
	})
	return p.cpu() - before
}

// finish waits until the proxy has done all that follows from a change.
func finish(c *cluster, p proxy, ch change) {
	p.settle()
	if p.writesStatus && !c.hasStatus(p.b, ch.app) {
		await(p.b, time.Now(), "the Ingress has its status", func() bool { return c.hasStatus(p.b, ch.app) })
		p.settle()
	}
}

// await returns the time from start until the condition held. It pauses for a
// millisecond, or a hundredth of the time so far, so as not to hold up a slow proxy.
func await(b *testing.B, start time.Time, what string, condition func() bool) time.Duration {
	for !condition() {
		require.Less(b, time.Since(start), patience, "waiting until %s", what)
		time.Sleep(max(time.Millisecond, time.Since(start)/100))
	}
	return time.Since(start)
}

func medianMillis(times []time.Duration) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]).Seconds() * 1e3 / 2
}
