//go:build e2e

// Package soak runs the real program under mixed traffic, while its routes
// change and its upstreams are killed. `make soak` runs it for ten minutes, and
// `make e2e` for a few seconds.
package soak

import (
	"context"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

var duration = flag.Duration("soak.time", 6*time.Second, "how long the traffic lasts")

const (
	tickEvery = 250 * time.Millisecond
	// killEvery ticks an upstream dies, and half as many later it is back.
	killEvery = 4
	// samples is how often the program is measured, in a run that has as many ticks.
	samples = 200
)

func TestMain(m *testing.M) {
	if spec := os.Getenv(upstreamVariable); spec != "" {
		fmt.Fprintln(os.Stderr, "upstream:", runUpstream(spec))
		os.Exit(1)
	}
	harness.Main(m)
}

func TestSoak(t *testing.T) {
	book := newLedger()
	pools := []*pool{
		newPool(t, book, "http1", wire.HTTP1), newPool(t, book, "https", wire.HTTP1TLS),
		newPool(t, book, "h2c", wire.H2C), newPool(t, book, "h2", wire.HTTP2TLS), newPool(t, book, tcpPool, wire.HTTP1),
	}
	routes := startRoutes(t, pools)
	idle := measure(t, routes.sluice)

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	(&traffic{routes: routes, book: book}).start(ctx, &clients)

	var usages []usage
	var down *member
	sampleEvery := max(1, int(*duration/tickEvery/samples))
	ticks := time.Tick(tickEvery)
	for tick, start := 0, time.Now(); time.Since(start) < *duration; tick++ {
		<-ticks
		routes.change()
		switch tick % killEvery {
		case 0:
			down = pools[tick/killEvery%len(pools)].busiest.Load()
			down.kill()
		case killEvery / 2:
			down.start(t)
		}
		if tick%sampleEvery == 0 {
			usages = append(usages, measure(t, routes.sluice))
		}
	}
	stop()
	clients.Wait()
	rest := awaitRest(t, routes.sluice, idle)
	for _, p := range pools {
		p.stop() // which completes the journals
	}

	fmt.Printf("%v, %d route changes, ", *duration, routes.generation)
	assert.Empty(t, book.judge(os.Stdout))
	assert.Empty(t, judgeUsage(os.Stdout, *duration, idle, usages, rest))
}
