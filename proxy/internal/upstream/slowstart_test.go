package upstream

import (
	"context"
	"errors"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/internal/route"
)

const warmUp = 100 * time.Second

func inBubble(t *testing.T, test func(t *testing.T, r *Registry)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(100 * 365 * 24 * time.Hour) // the bubble's clock starts before the process did
		test(t, newTestRegistry(t))
	})
}

func warming(balance route.Balance, weights ...int) *route.Backend {
	spec := weighted(weights...)
	spec.Balance, spec.HashBy, spec.SlowStart = balance, route.Key{Kind: route.PathKey}, warmUp
	return spec
}

// assertSecondGets allows for six standard deviations.
func assertSecondGets(t *testing.T, share float64, bl *Balancer) {
	t.Helper()
	const n = 10_000
	assert.InDelta(t, share, float64(strings.Count(picks(t, bl, n), "2"))/n, 0.03)
}

func TestANewMemberGrowsFromATenthOfItsWeight(t *testing.T) {
	for _, balance := range []route.Balance{route.RoundRobin, route.LeastRequest, route.Hash} {
		inBubble(t, func(t *testing.T, r *Registry) {
			r.Update("b", warming(balance, 1), false)
			bl := r.Update("b", warming(balance, 1, 1), false)
			assertSecondGets(t, 0.1/1.1, bl)
			time.Sleep(warmUp / 2)
			assertSecondGets(t, 0.5/1.5, bl)
			time.Sleep(warmUp / 2)
			assertSecondGets(t, 0.5, bl)
		})
	}
}

func TestSlowStartOutweighsAnIdleMembersLoad(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Registry) {
		r.Update("b", warming(route.LeastRequest, 1), false)
		bl := r.Update("b", warming(route.LeastRequest, 1, 1), false)
		bl.group.Load().choices[0].inFlight.Store(50)
		assertSecondGets(t, 0.1/1.1, bl)
	})
}

func TestRetriesSpareAMemberThatIsStarting(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Registry) {
		r.Update("b", warming(route.RoundRobin, 1, 1), false)
		bl := r.Update("b", warming(route.RoundRobin, 1, 1, 1), false)
		g, ex, cold := bl.group.Load(), request("/"), 0
		for range 10_000 {
			if g.choose(bl.backend, ex, []*member{g.choices[0].member}) == g.choices[2].member {
				cold++
			}
		}
		assert.InDelta(t, 909, cold, 300)
	})
}

func TestSlowStartBeginsWhenAnEjectionEnds(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Registry) {
		bl := r.Update("b", warming(route.RoundRobin, 1, 1), false)
		assert.Equal(t, "1212", picks(t, bl, 4))
		bl.backend.unreachable(bl.group.Load().choices[1].member, errors.New("refused"))
		time.Sleep(firstBackOff)
		assertSecondGets(t, 0.1/1.1, bl)
		time.Sleep(warmUp)
		assertSecondGets(t, 0.5, bl)
	})
}

func TestOnlyANameThatIsAddedLaterStartsSlowly(t *testing.T) {
	inBubble(t, func(t *testing.T, r *Registry) {
		r.lookup = func(context.Context, string) ([]netip.Addr, error) {
			time.Sleep(100 * time.Millisecond)
			return []netip.Addr{netip.MustParseAddr("127.0.0.2")}, nil
		}
		spec := warming(route.RoundRobin, 1, 1)
		spec.Upstreams[1].Address = "app:2"
		r.Update("later", warming(route.RoundRobin, 1), false)
		later, together := r.Update("later", spec, false), r.Update("together", spec, false)
		time.Sleep(time.Second)
		assertSecondGets(t, 0.1/1.1, later)
		assertSecondGets(t, 0.5, together)
	})
}
