package blackbox

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// tally counts the bodies of the replies to n requests.
func tally(client *wire.Client, n int) map[string]int {
	counts := map[string]int{}
	for range n {
		counts[client.Get("/").Body]++
	}
	return counts
}

// named returns the block of a new upstream that answers with its name.
func named(t *testing.T, name string, lines ...string) string {
	t.Helper()
	return harness.Serve(t, wire.HTTP1, harness.Named(name)).HCL(lines...)
}

func TestEqualLoadsAreSharedByWeight(t *testing.T) {
	t.Parallel()
	upstreams := named(t, "a", "weight = 3") + named(t, "b", "weight = 2") + named(t, "c")
	s := harness.Start(t,
		harness.Site("default.test", upstreams),
		harness.Site("least.test", `balance = "least_request"`, upstreams),
		harness.Site("round.test", `balance = "round_robin"`, upstreams),
	)
	for _, host := range []string{"default.test", "least.test", "round.test"} {
		assert.InDeltaMapValues(t, map[string]int{"a": 30, "b": 20, "c": 10}, tally(s.Dial(t, wire.HTTP1, host), 60), 1, host)
	}
}

func TestBusyUpstreamIsAvoidedByDefault(t *testing.T) {
	t.Parallel()
	for balance, wantOnBusy := range map[string]int{"": 0, `balance = "round_robin"`: 5} {
		t.Run(cmp.Or(balance, "default"), func(t *testing.T) {
			t.Parallel()
			harness.Pairs{Clients: []wire.Protocol{wire.HTTP1}, Spare: 1, Location: balance}.Run(t, func(t *testing.T, p *harness.Pair) {
				// A request counts until its reply has ended.
				p.Client.Send(wire.Message{})
				busy := p.Origin.Next()
				busy.Begin(wire.Message{Status: 200})

				p.Redial()
				onBusy := 0
				for range 10 {
					call := p.Client.Send(wire.Message{})
					up := p.Origin.Next()
					up.Send(ok(""))
					call.Reply()
					if upstreamOf(up) == upstreamOf(busy) {
						onBusy++
					}
				}
				assert.Equal(t, wantOnBusy, onBusy)
			})
		})
	}
}

func TestHashKeepsAKeyOnItsUpstream(t *testing.T) {
	t.Parallel()
	// All but the key differs from one request to the next.
	for hashBy, request := range map[string]func(key, other int) wire.Message{
		"client_ip": func(key, other int) wire.Message {
			return wire.Message{Target: fmt.Sprint("/", other), Fields: wire.Fields{fmt.Sprint("X-Forwarded-For: 198.51.100.", key)}}
		},
		"path": func(key, other int) wire.Message { return wire.Message{Target: fmt.Sprintf("/%d?%d", key, other)} },
		"header:X-User": func(key, other int) wire.Message {
			return wire.Message{Target: fmt.Sprint("/", other), Fields: wire.Fields{fmt.Sprint("x-user: ", key)}}
		},
		"cookie:id": func(key, other int) wire.Message {
			return wire.Message{Fields: wire.Fields{fmt.Sprintf("Cookie: xid=%d; id=%d; z=%[1]d", other, key)}}
		},
		"query:id": func(key, other int) wire.Message {
			return wire.Message{Target: fmt.Sprintf("/?xid=%d&id=%d&z=%[1]d", other, key)}
		},
	} {
		t.Run(hashBy, func(t *testing.T) {
			t.Parallel()
			config := func(upstreams ...string) string {
				return harness.Server(`trusted_proxies = ["127.0.0.1"]`) +
					harness.Site("app.test", append(upstreams, `balance = "hash"`, harness.Set("hash_by", hashBy))...)
			}
			a, b, c := named(t, "a"), named(t, "b"), harness.NewEndpoint(t, wire.HTTP1)
			stopC := c.Serve(t, harness.Named("c"))
			s := harness.Start(t, config(a, b, c.HCL()))
			client := s.Dial(t, wire.HTTP1, "app.test")
			assign := func(round int) (owners []string) {
				for key := range 60 {
					owners = append(owners, client.Send(request(key, 100*round+key)).Reply().Body)
				}
				return owners
			}
			first := assign(1)
			assert.Subset(t, first, []string{"a", "b", "c"})
			assert.Equal(t, first, assign(2))

			assertOnlyKeysOfCMoved := func(owners []string) {
				for key, owner := range owners {
					assert.Contains(t, []string{"a", "b"}, owner)
					assert.Contains(t, []string{"c", owner}, first[key], "key %d moved", key)
				}
			}
			stopC()
			assertOnlyKeysOfCMoved(assign(3))
			s.Reconfigure(config(b, a))
			assertOnlyKeysOfCMoved(assign(4))
		})
	}
}

func TestRequestsInFlightAreCapped(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/", "max_in_flight = 4", endpoint.HCL()), // so the queue holds one
		harness.Location("/other", named(t, "other")),
	))
	replies := make(chan wire.Message, 8)
	send := func(n int) {
		var clients []*wire.Client
		for range n {
			clients = append(clients, s.Dial(t, wire.HTTP1, "app.test"))
		}
		for _, client := range clients {
			go func() {
				reply, _ := client.Do(wire.Message{}) // without one, the status is 0
				replies <- reply
			}()
		}
	}
	send(4)
	held := []*wire.Stream{origin.Next(), origin.Next(), origin.Next(), origin.Next()}

	start := time.Now()
	send(1)
	assert.Equal(t, "other", s.Get("app.test/other").Body, "another backend does not notice")
	assertOwnReply(t, 503, <-replies)
	assert.Greater(t, time.Since(start), 800*time.Millisecond, "the queue is left after 1 s")

	send(3)
	assertOwnReply(t, 503, <-replies)
	assertOwnReply(t, 503, <-replies)
	held[0].Send(ok("served"))
	held[0] = origin.Next()
	for _, up := range held {
		up.Send(ok("served"))
	}
	for range 5 {
		assert.Equal(t, "served", (<-replies).Body)
	}
}

func TestEveryOutcomeFreesItsPlaceInFlight(t *testing.T) {
	t.Parallel()
	harness.Pairs{Location: "max_in_flight = 1"}.Run(t, func(_ *testing.T, p *harness.Pair) {
		for _, end := range []func(call, up *wire.Stream){
			func(call, up *wire.Stream) {
				up.Abort()
				call.Reply()
			},
			func(call, up *wire.Stream) {
				up.Begin(wire.Message{Status: 200})
				call.Head()
				up.Abort()
				call.ExpectBroken()
			},
			func(call, up *wire.Stream) {
				call.Abort()
				up.ExpectAborted()
			},
		} {
			end(p.Client.Send(wire.Message{Method: "POST"}), p.Origin.Next())
			p.Redial()
			p.Probe()
		}
	})
}
