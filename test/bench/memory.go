//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/test/bench/internal/cputime"
)

const (
	idleTime = 10 * time.Second
	// idleAtOnce processes wait at the same time. This program's descriptors set the limit.
	idleAtOnce = 4
	// idleOpenedAtOnce is small, so that upstream connections add little.
	idleOpenedAtOnce = 16

	// A transfer is transferPieces times the workload's reply.
	transferPieces   = 10 << 10
	piecesPerReading = 16
	transferPause    = time.Millisecond
	transferTimeout  = 5 * time.Minute
)

// measureIdle gives each round a new process. A contender without a target has one round.
func (tb *testbed) measureIdle(ctx context.Context, c comparison, s schedule, origin netip.AddrPort) (samples, error) {
	var mu sync.Mutex
	results := samples{}
	rounds, ctx := errgroup.WithContext(ctx)
	rounds.SetLimit(idleAtOnce)
	for i, one := range c.contenders {
		count := 1
		if slices.ContainsFunc(c.targets, func(t metricTarget) bool { return t.of.name == one.name }) {
			count = s.rounds
		}
		for range count {
			rounds.Go(func() error {
				return tb.withProxies(ctx, c.contenders[i:i+1], c.workload, origin, func(proxies []*server) error {
					got, err := tb.holdIdle(ctx, proxies[0], c.workload)
					if err != nil {
						return proxies[0].explain(err)
					}
					log.Printf("%s: %s: %.2f KiB each", c.name, one.name, kibPerConnection().of(got))
					mu.Lock()
					defer mu.Unlock()
					results[one.name] = append(results[one.name], got)
					return nil
				})
			})
		}
	}
	return results, rounds.Wait()
}

func (tb *testbed) holdIdle(ctx context.Context, proxy *server, w workload) (sample, error) {
	got := sample{requests: w.connections}
	if err := got.readResident(proxy); err != nil {
		return sample{}, err
	}
	transport, call, reply := tb.transport(w), w.call(proxy.address), w.reply()
	conns := make([]*http.ClientConn, w.connections)
	defer func() {
		for _, conn := range conns {
			if conn != nil {
				conn.Close()
			}
		}
	}()
	err := forEach(len(conns), idleOpenedAtOnce, func(i int) (err error) {
		if conns[i], err = transport.NewClientConn(ctx, w.scheme(), proxy.address.String()); err != nil {
			return err
		}
		return call.expect(ctx, conns[i], reply)
	})
	if err != nil {
		return sample{}, err
	}
	select {
	case <-ctx.Done():
		return sample{}, ctx.Err()
	case <-time.After(idleTime):
	}
	if err := got.readResident(proxy); err != nil {
		return sample{}, err
	}
	// A connection that the proxy had closed would have weighed nothing.
	if err := forEach(len(conns), idleOpenedAtOnce, func(i int) error { return call.expect(ctx, conns[i], reply) }); err != nil {
		return sample{}, fmt.Errorf("after %s: %w", idleTime, err)
	}
	proxy.served += 2 * len(conns)
	return got, nil
}

// measureTransfer has a backend of its own, as nginx would need the reply in a file.
func (tb *testbed) measureTransfer(ctx context.Context, c comparison) (samples, error) {
	piece := []byte(c.workload.reply())
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pieces := 1
		if r.URL.Path == "/transfer" {
			pieces = transferPieces
		}
		w.Header().Set("Content-Length", strconv.Itoa(pieces*len(piece)))
		for range pieces {
			if _, err := w.Write(piece); err != nil {
				return
			}
		}
	}))
	defer origin.Close()

	results := samples{}
	for _, one := range c.contenders {
		// This backend does not report the forwarding fields.
		one.relays = true
		err := tb.withProxies(ctx, []contender{one}, c.workload, netip.MustParseAddrPort(origin.Listener.Addr().String()), func(proxies []*server) error {
			got, err := tb.readSlowly(ctx, proxies[0], c.workload)
			if err != nil {
				return proxies[0].explain(err)
			}
			results[one.name] = []sample{got}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (tb *testbed) readSlowly(ctx context.Context, proxy *server, w workload) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	transport := tb.transport(w)
	defer transport.CloseIdleConnections()

	got, start := sample{requests: 1}, time.Now()
	if err := got.readResident(proxy); err != nil {
		return sample{}, err
	}
	body, err := w.call(proxy.address).to("/transfer").send(ctx, transport)
	if err != nil {
		return sample{}, err
	}
	defer body.Close()
	want, piece := w.reply(), make([]byte, w.replySize)
	for n := 1; n <= transferPieces; n++ {
		if _, err := io.ReadFull(body, piece); err != nil {
			return sample{}, fmt.Errorf("piece %d of the reply: %w", n, err)
		}
		if string(piece) != want {
			return sample{}, fmt.Errorf("piece %d of the reply is not the backend's", n)
		}
		time.Sleep(transferPause)
		if n%piecesPerReading == 0 {
			if err := got.readResident(proxy); err != nil {
				return sample{}, err
			}
		}
	}
	got.elapsed = time.Since(start)
	return got, nil
}

// readResident adds a reading of the memory of all the proxy's processes.
func (s *sample) readResident(proxy *server) error {
	pids, err := cputime.Members(proxy.pid)
	if err != nil {
		return err
	}
	var total int
	for _, pid := range pids {
		statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
		if err != nil {
			return err
		}
		var mapped, resident int
		if _, err := fmt.Sscan(string(statm), &mapped, &resident); err != nil {
			return err
		}
		total += resident * os.Getpagesize()
	}
	if total == 0 {
		return errors.New("its processes have ended")
	}
	s.resident = append(s.resident, total)
	return nil
}
