package upstream

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// maxCompared bounds how many members least-request looks at, however many there are.
const maxCompared = 8

// group is a backend's members at one time, and the way to choose among them. It never changes.
type group struct {
	balance   route.Balance
	hashBy    route.Key
	hashAlso  []route.Key
	slowStart time.Duration
	choices   []choice
	schedule  []int32
	// draining are no choices: only a sticky cookie leads to one.
	draining []*member
	// pending are the first lookups of names that have given no members yet.
	pending []<-chan struct{}
}

type choice struct {
	*member
	weight int64
}

// schedule returns one cycle of weighted round robin, with each choice's turns spread evenly.
func schedule(weights []int64) []int32 {
	var divisor int64
	for _, weight := range weights {
		divisor = int64(gcd(uint64(divisor), uint64(weight)))
	}
	type turn struct {
		at     float64
		choice int32
	}
	var turns []turn
	for i, weight := range weights {
		n := weight / divisor
		for k := range n {
			turns = append(turns, turn{(float64(k) + 0.5) / float64(n), int32(i)})
		}
	}
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	order := make([]int32, len(turns))
	for i, t := range turns {
		order[i] = t.choice
	}
	return order
}

// memberAt returns the member whose address has that hash, or nil.
func (g *group) memberAt(address uint64) *member {
	for _, c := range g.choices {
		if c.endpoint.hash == address {
			return c.member
		}
	}
	for _, m := range g.draining {
		if m.endpoint.hash == address {
			return m
		}
	}
	return nil
}

// filter says which members an attempt may go to.
type filter struct {
	tried []*member
	// desperate admits ejected members: a guess is better than a certain failure.
	desperate bool
}

func (f filter) admits(m *member) bool {
	return !m.unhealthy.Load() && (f.desperate || !m.ejected()) && !slices.Contains(f.tried, m)
}

// pick returns the member for an attempt, or nil if f admits none.
func (g *group) pick(b *backend, ex *exchange.Exchange, f filter) *member {
	if len(g.choices) == 1 && f.admits(g.choices[0].member) {
		return g.choices[0].member
	}
	if key, ok := g.hashOf(ex); ok {
		return g.highestScore(key, f)
	}
	c := g.nextTurn(b, f)
	if c.member != nil && g.balance != route.RoundRobin {
		c = g.lessLoaded(c, f)
	}
	return c.member
}

// hashOf returns the hash that places a request. One without any part of
// the key has none, or all such requests would pile on one member.
func (g *group) hashOf(ex *exchange.Exchange) (hash uint64, ok bool) {
	if g.balance != route.Hash {
		return 0, false
	}
	part := KeyOf(ex, g.hashBy)
	hash, ok = xxhash.Sum64(part), len(part) > 0
	for _, key := range g.hashAlso {
		part = KeyOf(ex, key)
		hash, ok = mix(hash)^xxhash.Sum64(part), ok || len(part) > 0
	}
	return hash, ok
}

// nextTurn skips the turns of members that are out, so that the others keep their proportions.
func (g *group) nextTurn(b *backend, f filter) choice {
	if len(f.tried) == 0 { // a retry takes no turn, or it could fall in step with the failures
		for range min(len(g.schedule), 2*maxCompared) {
			turn := (b.turn.Add(1) - 1) % uint64(len(g.schedule))
			if c := g.choices[g.schedule[turn]]; f.admits(c.member) && g.takesTurn(c.member) {
				return c
			}
		}
	}
	var chosen choice
	var total float64
	for _, c := range g.choices {
		if f.admits(c.member) {
			weight := float64(c.weight) * g.warmth(c.member)
			if total += weight; rand.Float64()*total <= weight {
				chosen = c
			}
		}
	}
	return chosen
}

func (g *group) takesTurn(m *member) bool {
	warmth := g.warmth(m)
	return warmth == 1 || rand.Float64() < warmth
}

// lessLoaded leaves best only for a member with strictly fewer requests per unit
// of weight. One that is starting slowly always has few, so it does not count.
func (g *group) lessLoaded(best choice, f filter) choice {
	load := best.inFlight.Load()
	if load == 0 {
		return best
	}
	start := rand.IntN(len(g.choices))
	for i := range min(len(g.choices), maxCompared) {
		c := g.choices[(start+i)%len(g.choices)]
		if own := c.inFlight.Load(); own*best.weight < load*c.weight && f.admits(c.member) && g.warmth(c.member) == 1 {
			best, load = c, own
		}
	}
	return best
}

// highestScore is weighted rendezvous hashing: a member that comes or goes moves only its own keys.
func (g *group) highestScore(key uint64, f filter) *member {
	var best *member
	highest := -1.0
	for _, c := range g.choices {
		uniform := (float64(mix(key^c.endpoint.hash)>>12) + 0.5) / (1 << 52)
		if score := float64(c.weight) * g.warmth(c.member) / -math.Log(uniform); score > highest && f.admits(c.member) {
			best, highest = c.member, score
		}
	}
	return best
}

// mix is SplitMix64's finaliser.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// KeyOf returns the part of a request that key names, borrowed from the exchange.
func KeyOf(ex *exchange.Exchange, key route.Key) []byte {
	switch r := &ex.Request; key.Kind {
	case route.PathKey:
		return r.Path
	case route.URIKey:
		return ex.Record.Target
	case route.HostKey:
		return r.Hostname
	case route.HeaderKey:
		if exchange.EqualFold([]byte("Host"), key.Name) {
			return r.Hostname
		}
		return r.Header.Get(key.Name)
	case route.CookieKey:
		return r.Cookie(key.Name)
	case route.QueryKey:
		return r.Query(key.Name)
	default:
		ip := ex.ClientIP.As16()
		return r.Header.Keep(ip[:])
	}
}
