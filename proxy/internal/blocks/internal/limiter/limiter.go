// Package limiter keeps a token bucket for each of any number of keys, in
// bounded memory.
//
// A bucket is one word, the time at which it will be full again, so a full one
// is the same as none and needs no room. When room runs out, the bucket that is
// nearest to full is forgotten, but never an empty one: new keys cannot free a
// key that is being refused.
package limiter

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/monotonic"
)

// A key chooses a shard, then a set in it, and may take any bucket of that set.
// That makes at most 131,072 buckets, in 2 MiB.
const (
	shardCount = 16
	maxSets    = 512
	setSize    = 16
	setBytes   = setSize * 16
)

// Budget is the memory that all limiters share. A shard's first set is free, so that each works without it.
type Budget interface {
	Take(n int64) bool
	Give(n int64)
}

// shrinkEvery is how often a shard that has grown tries to give memory back.
const shrinkEvery = time.Minute

// maxInterval keeps times from overflowing.
const maxInterval = 100 * 365 * 24 * time.Hour

// Limiter is safe for concurrent use.
type Limiter struct {
	interval time.Duration
	// refill is how long an empty bucket takes to fill.
	refill time.Duration
	// A shard is made for its first key, as most limiters of a large cluster see few.
	shards [shardCount]atomic.Pointer[shard]

	mu     sync.Mutex // for making shards
	budget Budget     // nil once closed
}

type shard struct {
	mu sync.Mutex
	// now never runs backwards, although callers read the clock before they queue for mu.
	now      time.Duration
	sets     []set // a power of two of them, or none
	shrinker *time.Timer
	budget   Budget // nil once closed
}

type set [setSize]bucket

type bucket struct {
	key    uint64
	fullAt time.Duration
}

// New returns a limiter whose buckets hold burst tokens, and gain one in each interval.
func New(interval time.Duration, burst int, budget Budget) *Limiter {
	return &Limiter{interval: interval, refill: time.Duration(burst) * interval, budget: budget}
}

func (l *Limiter) shardOf(key uint64) *shard {
	place := &l.shards[key%shardCount]
	if place.Load() == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		place.CompareAndSwap(nil, &shard{budget: l.budget})
	}
	return place.Load()
}

// Take takes a token and returns zero, or else returns the time until there is
// one. The key is a hash that clients cannot predict, and now is [monotonic.Now].
//
// The rate and the burst are divided by shares, but a bucket holds at least one
// token. The time to fill it stays the same, so shares may change between calls.
func (l *Limiter) Take(key uint64, now time.Duration, shares int) (wait time.Duration) {
	interval := l.interval
	if shares > 1 {
		interval *= time.Duration(min(int64(shares), int64(maxInterval/interval)))
	}
	// slack is how far a bucket may be from full, and still hold a token.
	slack := max(l.refill-interval, 0)

	s := l.shardOf(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = max(s.now, now)

	b := s.bucketFor(key)
	if wait := b.fullAt - s.now - slack; wait > 0 {
		return wait
	}
	if b.key != key || b.fullAt < s.now {
		*b = bucket{key, s.now}
	}
	b.fullAt += interval
	return 0
}

// Close gives the budget back, and stops the timers, which would keep the buckets in memory until all are full.
func (l *Limiter) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.budget = nil
	for i := range l.shards {
		s := l.shards[i].Load()
		if s == nil {
			continue
		}
		s.mu.Lock()
		if s.shrinker != nil {
			s.shrinker.Stop()
			s.shrinker = nil
		}
		if s.budget != nil {
			s.budget.Give(int64(max(0, len(s.sets)-1)) * setBytes)
			s.budget = nil
		}
		s.mu.Unlock()
	}
}

// bucketFor returns the key's bucket, or else the one that it would replace.
func (s *shard) bucketFor(key uint64) *bucket {
	if s.sets == nil {
		s.sets = make([]set, 1)
	}
	for {
		b := s.setOf(key).find(key)
		if b.key == key || b.fullAt <= s.now || !s.affordDoubling() {
			return b
		}
		s.resize(2 * len(s.sets))
		s.shrinkLater()
	}
}

func (s *shard) affordDoubling() bool {
	return len(s.sets) < maxSets && s.budget != nil && s.budget.Take(int64(len(s.sets))*setBytes)
}

func (s *shard) setOf(key uint64) *set { return &s.sets[key/shardCount&uint64(len(s.sets)-1)] }

// find returns the key's bucket, or else the fullest.
func (s *set) find(key uint64) *bucket {
	fullest := &s[0]
	for i := range s {
		if s[i].key == key {
			return &s[i]
		}
		if s[i].fullAt < fullest.fullAt {
			fullest = &s[i]
		}
	}
	return fullest
}

// resize moves the buckets that are in use to n sets, in which they must fit.
func (s *shard) resize(n int) {
	old := s.sets
	s.sets = make([]set, n)
	for i := range old {
		for _, b := range &old[i] {
			if b.fullAt > s.now {
				*s.setOf(b.key).find(b.key) = b
			}
		}
	}
}

func (s *shard) shrinkLater() {
	if s.shrinker == nil && len(s.sets) > 1 {
		s.shrinker = time.AfterFunc(shrinkEvery, func() { s.shrink(monotonic.Now()) })
	}
}

// shrink keeps a flood that visits one limiter after another from leaving them all at full size.
func (s *shard) shrink(now time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shrinker == nil {
		return // closed
	}
	s.now, s.shrinker = max(s.now, now), nil
	for s.canHalve() {
		s.resize(len(s.sets) / 2)
		s.budget.Give(int64(len(s.sets)) * setBytes)
	}
	s.shrinkLater()
}

// canHalve reports whether half the sets would each be at most half in use.
func (s *shard) canHalve() bool {
	half := len(s.sets) / 2
	for i := range half {
		if s.sets[i].inUse(s.now)+s.sets[i+half].inUse(s.now) > setSize/2 {
			return false
		}
	}
	return half > 0
}

func (s *set) inUse(now time.Duration) (n int) {
	for _, b := range s {
		if b.fullAt > now {
			n++
		}
	}
	return n
}
