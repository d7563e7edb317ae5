//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/test/bench/internal/cputime"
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

// together has more and shorter rounds, as processes differ more than seconds do.
func (s schedule) together() schedule { return schedule{4 * s.rounds, time.Second} }

// compare starts the backend and the contenders, checks them, and measures them.
func (tb *testbed) compare(ctx context.Context, c comparison, s schedule) (samples, error) {
	origin, err := tb.start(ctx, backend(), tb.loadCore, c.workload, netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	defer origin.stop()
	if err := origin.await(ctx, func() error { return tb.verify(ctx, origin, workload{replySize: c.workload.replySize}) }); err != nil {
		return nil, origin.explain(err)
	}

	if c.together {
		return tb.measureTogether(ctx, c, s, origin.address)
	}
	return tb.measureInTurn(ctx, c, s, origin.address)
}

func (tb *testbed) measureInTurn(ctx context.Context, c comparison, s schedule, origin netip.AddrPort) (samples, error) {
	log.Printf("%s: starting and warming up", c.name)
	results := samples{}
	return results, tb.withProxies(ctx, c.contenders, c.workload, origin, func(proxies []*server) error {
		for _, proxy := range proxies {
			if _, err := tb.measure(ctx, proxy, c.workload, warmUp); err != nil {
				return proxy.explain(err)
			}
		}
		for round := range s.rounds {
			for _, proxy := range rotated(proxies, round) {
				got, err := tb.measure(ctx, proxy, c.workload, s.duration)
				if err != nil {
					return proxy.explain(err)
				}
				results.add(c.name, proxy.name, got)
			}
		}
		return nil
	})
}

// measureTogether is for differences that are smaller than the machine's noise.
// The contenders share their core at the same time, so that whatever slows one
// slows all. Each round has new processes, as one can be lucky in its memory.
func (tb *testbed) measureTogether(ctx context.Context, c comparison, s schedule, origin netip.AddrPort) (samples, error) {
	results := samples{}
	for round := range s.together().rounds {
		err := tb.withProxies(ctx, rotated(c.contenders, round), c.workload, origin, func(proxies []*server) error {
			got := make([]sample, len(proxies))
			for _, d := range []time.Duration{warmUp, s.together().duration} {
				var loads errgroup.Group
				for i, proxy := range proxies {
					loads.Go(func() (err error) {
						if got[i], err = tb.measure(ctx, proxy, c.workload, d); err != nil {
							return proxy.explain(err)
						}
						return nil
					})
				}
				if err := loads.Wait(); err != nil {
					return err
				}
			}
			for i, proxy := range proxies {
				results.add(c.name, proxy.name, got[i])
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

// withProxies runs the contenders for the length of use, and checks them before and after.
func (tb *testbed) withProxies(ctx context.Context, contenders []contender, w workload, origin netip.AddrPort, use func([]*server) error) error {
	var proxies []*server
	for _, contender := range contenders {
		proxy, err := tb.start(ctx, contender, tb.proxyCore, w, origin)
		if err != nil {
			return err
		}
		defer proxy.stop()
		proxies = append(proxies, proxy)
		if err := proxy.await(ctx, func() error { return tb.verify(ctx, proxy, w) }); err != nil {
			return proxy.explain(err)
		}
	}
	if err := use(proxies); err != nil {
		return err
	}
	for _, proxy := range proxies {
		if err := proxy.await(ctx, func() error { return proxy.verifyRecords(ctx) }); err != nil {
			return proxy.explain(err)
		}
	}
	return nil
}

// rotated lets each go first in its turn.
func rotated[T any](all []T, round int) []T {
	first := round % len(all)
	return slices.Concat(all[first:], all[:first])
}

func (results samples) add(comparison, name string, got sample) {
	results[name] = append(results[name], got)
	log.Printf("%s: round %d: %s: %.1f µs a request, %.0f a second",
		comparison, len(results[name]), name, cpuPerRequest().of(got), requestsPerSecond().of(got))
}

func (tb *testbed) measure(ctx context.Context, proxy *server, w workload, d time.Duration) (sample, error) {
	before, err := cputime.Group(proxy.pid)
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
	proxy.pace, proxy.served = requestsPerSecond().of(got), proxy.served+got.requests
	after, err := cputime.Group(proxy.pid)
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
