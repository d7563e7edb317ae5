package upstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// Nothing here connects anywhere: members are only chosen.

func newTestRegistry(t *testing.T) *Registry {
	t.Helper()
	r := NewRegistry(slog.New(slog.DiscardHandler), nil)
	t.Cleanup(r.Close)
	return r
}

// weighted returns a backend whose upstreams have the ports 1, 2, 3 and so on.
func weighted(weights ...int) *route.Backend {
	b := route.NewBackend()
	for i, weight := range weights {
		b.Upstreams = append(b.Upstreams, route.Upstream{Address: fmt.Sprint("127.0.0.1:", i+1), Weight: weight})
	}
	return b
}

func request(path string) *exchange.Exchange {
	ex := exchange.New(exchange.NoClient{}, &exchange.Peer{})
	ex.Request.Path, ex.Timeouts.Connect = []byte(path), 2*time.Second
	return ex
}

// picks returns the last digit of the port of each of the next n choices.
func picks(t *testing.T, bl *Balancer, n int) string {
	t.Helper()
	var ports []byte
	for i := range n {
		m, err := bl.first(request(fmt.Sprint("/", i)))
		require.NoError(t, err)
		ports = append(ports, m.endpoint.address[len(m.endpoint.address)-1])
	}
	return string(ports)
}

func addresses(bl *Balancer) (all []string) {
	for _, c := range bl.group.Load().choices {
		all = append(all, c.endpoint.address)
	}
	return all
}

func TestEqualLoadsGiveSmoothWeightedRoundRobin(t *testing.T) {
	assert.Equal(t, "121321121321", picks(t, newTestRegistry(t).Update("b", weighted(30, 20, 10), false), 12))
}

func TestLeastRequestWeighsTheLoad(t *testing.T) {
	bl := newTestRegistry(t).Update("b", weighted(3, 1), false)
	choices := bl.group.Load().choices
	choices[0].inFlight.Store(5)
	choices[1].inFlight.Store(2)
	assert.Equal(t, "1111", picks(t, bl, 4))
	choices[0].inFlight.Store(7)
	assert.Equal(t, "2222", picks(t, bl, 4))
}

func TestHashingFollowsWeightsAndMovesOnlyTheKeysOfAMemberThatLeaves(t *testing.T) {
	r := newTestRegistry(t)
	hashed := func(weights ...int) string {
		spec := weighted(weights...)
		spec.Balance, spec.HashBy = route.Hash, route.Key{Kind: route.PathKey}
		return picks(t, r.Update("b", spec, false), 4000)
	}
	before, after := hashed(2, 1, 1), hashed(2, 1)
	shares := map[byte]int{}
	for i := range len(before) {
		if shares[before[i]]++; before[i] != '3' {
			require.Equal(t, before[i], after[i])
		}
	}
	assert.InDelta(t, 2000, shares['1'], 120)
	assert.InDelta(t, 1000, shares['3'], 120)
}

func TestEjectionBacksOffAndIsForgiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(100 * 365 * 24 * time.Hour) // the bubble's clock starts before the process did
		bl := newTestRegistry(t).Update("b", weighted(1, 1), false)
		m := bl.group.Load().choices[0].member
		requireEjectedFor := func(d time.Duration) {
			bl.backend.unreachable(m, errors.New("refused"))
			time.Sleep(d - time.Millisecond)
			require.Equal(t, "22", picks(t, bl, 2))
			time.Sleep(time.Millisecond)
			require.Contains(t, picks(t, bl, 2), "1")
		}
		for _, seconds := range []int{2, 4, 8, 16, 32, 60, 60} {
			requireEjectedFor(time.Duration(seconds) * time.Second)
		}
		time.Sleep(forgiveAfter + time.Second)
		requireEjectedFor(2 * time.Second)
	})
}

func TestADrainingMemberIsEjectedBesideASingleReadyOne(t *testing.T) {
	spec := weighted(1, 1)
	spec.Upstreams[0].Draining = true
	bl := newTestRegistry(t).Update("b", spec, false)
	draining, ready := bl.group.Load().draining[0], bl.group.Load().choices[0].member
	for _, m := range []*member{ready, draining} {
		bl.backend.unreachable(m, errors.New("timed out"))
	}
	assert.NotZero(t, draining.ejectedUntil.Load(), "each of its sessions would wait for a dial of its own")
	assert.True(t, ready.usable(), "it is the last that takes requests")
}

func TestAChangeKeepsHealthAndEndsWhatIsNoLongerUsed(t *testing.T) {
	r := newTestRegistry(t)
	first := r.Update("b", weighted(1, 1), false)
	first.backend.unreachable(first.group.Load().choices[0].member, errors.New("refused"))

	assert.Same(t, first, r.Update("b", weighted(1, 1, 1), false))
	assert.NotContains(t, picks(t, first, 6), "1")

	forked := r.Update("b", weighted(1, 1, 1, 1), true)
	assert.Len(t, addresses(first), 3)
	assert.Len(t, addresses(forked), 4)
	assert.NotContains(t, picks(t, forked, 6), "1")

	r.Update("other", weighted(1), false)
	r.Remove("b")
	assert.Len(t, r.endpoints, 1)
}

func TestNamesAreResolvedInTheBackground(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTestRegistry(t)
		var answer atomic.Pointer[[]string]
		var lookups atomic.Int32
		r.lookup = func(context.Context, string) (addrs []netip.Addr, _ error) {
			lookups.Add(1)
			time.Sleep(100 * time.Millisecond)
			for _, text := range *answer.Load() {
				addrs = append(addrs, netip.MustParseAddr(text))
			}
			if addrs == nil {
				return nil, errors.New("the resolver is down")
			}
			return addrs, nil
		}
		answerWith := func(addrs ...string) {
			answer.Store(&addrs)
			time.Sleep(resolveEvery + time.Second)
		}
		answer.Store(&[]string{"127.0.0.2", "::1"})
		spec := route.NewBackend(route.Upstream{Address: "app:7", Weight: 1})
		bl := r.Update("b", spec, false)
		r.Update("twin", spec, false)

		assert.Equal(t, "7", picks(t, bl, 1), "the first request waits for the first lookup")
		assert.Equal(t, []string{"127.0.0.2:7", "[::1]:7"}, addresses(bl))
		assert.EqualValues(t, 1, lookups.Load())

		answerWith("127.0.0.3")
		assert.Equal(t, []string{"127.0.0.3:7"}, addresses(bl))
		r.mu.Lock()
		assert.Len(t, r.endpoints, 1)
		r.mu.Unlock()
		answerWith()
		assert.Equal(t, []string{"127.0.0.3:7"}, addresses(bl))
	})
}

func TestRetriesStayUnderATenthOfRequests(t *testing.T) {
	var b budget
	retries := 0
	for range 10_000 {
		for b.earn(); b.spend(); {
			retries++
		}
	}
	assert.Equal(t, 909, retries)
}
