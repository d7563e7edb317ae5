package blocks

import (
	"sync"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// keptKeys is the most keys for which an idle connection limit keeps room.
const keptKeys = 8

// connectionLimit remembers a key only while it has a request, so the requests in progress bound its memory.
type connectionLimit struct {
	limitRule
	most int

	mu    sync.Mutex
	busy  map[uint64]*busyKey
	grown bool // busy has had more than keptKeys, and a map never shrinks
}

type busyKey struct {
	limit    *connectionLimit
	key      uint64
	requests int
}

func newConnectionLimit(settings *route.ConnectionLimit, _ Env) (Block, error) {
	rule := newLimitRule(settings.Key, settings.Exempt, settings.Status, "too many requests are in progress")
	return &connectionLimit{limitRule: rule, most: settings.Max}, settings.Validate()
}

func (b *connectionLimit) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if !b.exempt.contains(ex.ClientIP) {
		busy := b.enter(b.hash(ex))
		if busy == nil {
			return &b.refusal
		}
		ex.Hold(busy)
	}
	return next.Handle(ex)
}

// enter returns nil for a key that is at its limit.
func (b *connectionLimit) enter(key uint64) *busyKey {
	b.mu.Lock()
	defer b.mu.Unlock()
	busy := b.busy[key]
	if busy == nil {
		if b.busy == nil {
			b.busy = map[uint64]*busyKey{}
		}
		busy = &busyKey{limit: b, key: key}
		b.busy[key] = busy
		b.grown = b.grown || len(b.busy) > keptKeys
	}
	if busy.requests == b.most {
		return nil
	}
	busy.requests++
	return busy
}

// Release implements [exchange.Resource].
func (k *busyKey) Release() {
	b := k.limit
	b.mu.Lock()
	defer b.mu.Unlock()
	if k.requests--; k.requests == 0 {
		delete(b.busy, k.key)
	}
	if b.grown && len(b.busy) == 0 {
		b.busy, b.grown = nil, false
	}
}
