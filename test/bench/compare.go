//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"time"
)

const (
	warmUp = time.Second
	// firstPace is the guess, in requests per second, that sizes a warm-up by h2load.
	firstPace = 10_000
)

// schedule says how often and how long each contender is measured.
type schedule struct {
	rounds   int
	duration time.Duration
}

// compare starts the backend and the contenders, checks them, and measures them in turn.
func (tb *testbed) compare(ctx context.Context, c comparison, s schedule) (samples, error) {
	origin, err := tb.start(ctx, backend(), tb.loadCore, c.workload, netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	defer origin.stop()
	if err := origin.await(ctx, func() error { return tb.verify(ctx, origin, workload{replySize: c.workload.replySize}) }); err != nil {
		return nil, origin.explain(err)
	}

	var proxies []*server
	defer func() {
		for _, proxy := range proxies {
			proxy.stop()
		}
	}()
	for _, contender := range c.contenders {
		log.Printf("%s: starting and warming up %s", c.name, contender.name)
		proxy, err := tb.start(ctx, contender, tb.proxyCore, c.workload, origin.address)
		if err != nil {
			return nil, err
		}
		proxies = append(proxies, proxy)
		if err := proxy.await(ctx, func() error { return tb.verify(ctx, proxy, c.workload) }); err != nil {
			return nil, proxy.explain(err)
		}
		if _, err := tb.measure(ctx, proxy, c.workload, warmUp); err != nil {
			return nil, proxy.explain(err)
		}
	}

	results := samples{}
	for round := range s.rounds {
		for turn := range proxies {
			proxy := proxies[(round+turn)%len(proxies)]
			got, err := tb.measure(ctx, proxy, c.workload, s.duration)
			if err != nil {
				return nil, proxy.explain(err)
			}
			results[proxy.name] = append(results[proxy.name], got)
			log.Printf("%s: round %d of %d: %s: %.1f µs a request, %.0f a second",
				c.name, round+1, s.rounds, proxy.name, cpuPerRequest().of(got), requestsPerSecond().of(got))
		}
	}
	return results, nil
}

func (tb *testbed) measure(ctx context.Context, proxy *server, w workload, d time.Duration) (sample, error) {
	before, err := groupCPU(proxy.pid)
	if err != nil {
		return sample{}, err
	}
	var got sample
	if w.http2 {
		got, err = tb.h2load(ctx, w.url(proxy.address), w, d, cmp.Or(proxy.pace, firstPace))
	} else {
		got, err = tb.wrk(ctx, w.url(proxy.address), w, d)
	}
	if err != nil {
		return sample{}, err
	}
	proxy.pace = requestsPerSecond().of(got)
	after, err := groupCPU(proxy.pid)
	if err != nil {
		return sample{}, err
	}
	if got.cpu = after - before; got.cpu <= 0 {
		return sample{}, errors.New("its processes used no CPU time, so they are not the ones that served")
	}
	return got, nil
}

func (w workload) scheme() string {
	if w.tls {
		return "https"
	}
	return "http"
}

func (w workload) url(address netip.AddrPort) string {
	return fmt.Sprintf("%s://%s/", w.scheme(), address)
}
