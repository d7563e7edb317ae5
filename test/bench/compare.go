//go:build linux

package main

import (
	"context"
	"errors"
	"log"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/test/bench/internal/cputime"
)

const (
	warmUp = time.Second
	// primingRequests fill the pools of a new process. They take less time than wrk's shortest run.
	primingRequests = 2000
)

// schedule says how often and how long each contender is measured.
type schedule struct {
	rounds   int
	duration time.Duration
}

// together has more and shorter rounds, as processes differ more than seconds do.
func (s schedule) together() schedule {
	return schedule{s.rounds * (1 + int(s.duration.Seconds())), time.Second}
}

// benchtime is the length of a Go benchmark's round: Go's own second at the default duration.
func (s schedule) benchtime() time.Duration { return (s.duration / 3).Round(time.Millisecond) }

// compare starts the backend and the contenders, checks them, and measures them.
func (tb *testbed) compare(ctx context.Context, c comparison, s schedule) (samples, error) {
	log.Printf("%s: starting", c.name)
	if c.method == transfer {
		return tb.measureTransfer(ctx, c)
	}
	direct := c.workload
	direct.tls, direct.http2 = false, false
	origin, err := tb.start(ctx, direct.backend(), tb.loadCore, direct, netip.AddrPort{})
	if err != nil {
		return nil, err
	}
	defer origin.stop()
	if err := origin.await(ctx, func() error { return tb.verify(ctx, origin, direct) }); err != nil {
		return nil, origin.explain(err)
	}

	if c.method == idle {
		return tb.measureIdle(ctx, c, s, origin.address)
	}
	if c.method == inTurn {
		return tb.measureInTurn(ctx, c, s, origin.address)
	}
	return tb.measureTogether(ctx, c, s, origin.address)
}

func (tb *testbed) measureInTurn(ctx context.Context, c comparison, s schedule, origin netip.AddrPort) (samples, error) {
	results := samples{}
	return results, tb.withProxies(ctx, c.contenders, c.workload, origin, func(proxies []*server) error {
		for _, proxy := range proxies {
			log.Printf("%s: warming up %s, process %d", c.name, proxy.name, proxy.pid)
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
			for _, proxy := range proxies {
				// The metrics of thousands of hosts take longer to read than a round lasts.
				proxy.unaudited = round > 0 && proxy.hosts > 1
				if err := tb.prime(ctx, proxy, c.workload); err != nil {
					return proxy.explain(err)
				}
			}
			got := make([]sample, len(proxies))
			var loads errgroup.Group
			for i, proxy := range proxies {
				loads.Go(func() (err error) {
					if got[i], err = tb.measure(ctx, proxy, c.workload, s.together().duration); err != nil {
						return proxy.explain(err)
					}
					return nil
				})
			}
			if err := loads.Wait(); err != nil {
				return err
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

// prime warms up a new process, and checks the reply of each of its hosts.
func (tb *testbed) prime(ctx context.Context, proxy *server, w workload) error {
	transport := tb.transport(w)
	defer transport.CloseIdleConnections()
	hosts, reply := proxy.hostNames(), w.reply()
	return forEach(max(primingRequests, len(hosts)), w.connections, func(i int) error {
		call := w.call(proxy.address)
		if len(hosts) > 0 {
			call.host = hosts[i%len(hosts)]
		}
		return call.expect(ctx, transport, reply)
	})
}

// forEach calls do with each number below count, from several goroutines. Each stops at its first error.
func forEach(count, atOnce int, do func(int) error) error {
	var workers errgroup.Group
	for worker := range atOnce {
		workers.Go(func() error {
			for i := worker; i < count; i += atOnce {
				if err := do(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return workers.Wait()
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
		if err := tb.verify(ctx, proxy, w); err != nil {
			return proxy.explain(err)
		}
		if proxy.unaudited {
			continue
		}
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
	got, err := tb.load(ctx, proxy, w, d)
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
