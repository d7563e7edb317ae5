package blocks

import (
	"container/list"
	"crypto/sha256"
	"encoding/binary"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

const (
	// maxAuthCache keeps one block from filling the budget with the refusals of made-up keys.
	maxAuthCache = 8 << 20
	// authEntryOverhead and authFieldOverhead are about what an entry takes besides its text.
	authEntryOverhead = 384
	authFieldOverhead = 48
	authSweepInterval = time.Minute
)

type authKey [sha256.Size]byte

// authCache remembers the answers of an authentication service.
type authCache struct {
	*route.AuthCache
	key    template
	budget *Budget

	mu      sync.Mutex
	entries map[authKey]*list.Element
	// order has the entry that was used longest ago at its front.
	order list.List
	used  int64
	// asking has a channel for each question under way, which is closed at its end.
	asking map[authKey]chan struct{}
	// sweeper runs only while there are entries.
	sweeper *time.Timer
	closed  bool
}

type authEntry struct {
	key     authKey
	answer  *authAnswer
	size    int64
	expires time.Time
}

// keyOf reports false if all placeholders are empty. Whatever the service then
// goes by is not in the key, so its answer for one client would serve all.
func (c *authCache) keyOf(ex *exchange.Exchange, question *exchange.Request) (_ authKey, usable bool) {
	sum := sha256.New()
	add := func(value []byte) {
		sum.Write(binary.AppendUvarint(nil, uint64(len(value))))
		sum.Write(value)
	}
	add(question.Host)
	add(question.Target)
	varies, filled := false, false
	for _, part := range c.key {
		if part.Variable != route.VarText {
			value := templateValue(ex, part)
			add(value)
			varies, filled = true, filled || len(value) > 0
		}
	}
	return authKey(sum.Sum(nil)), filled || !varies
}

// answer returns what is remembered, or else asks. A request waits for one
// question of another's at most, since the answer may not be one to share.
func (c *authCache) answer(ex *exchange.Exchange, key authKey, ask func() (*authAnswer, error)) (*authAnswer, error) {
	known, done, first := c.join(key)
	switch {
	case known != nil:
		return known, nil
	case first:
		defer c.leave(key)
	default:
		select {
		case <-done:
		case <-ex.Context().Done():
			return nil, ex.Err()
		}
		c.mu.Lock()
		known = c.find(key)
		c.mu.Unlock()
		if known != nil {
			return known, nil
		}
	}
	answer, err := ask()
	if err == nil {
		c.store(key, answer)
	}
	return answer, err
}

func (c *authCache) join(key authKey) (known *authAnswer, done <-chan struct{}, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, done = c.find(key), c.asking[key]; known != nil || done != nil {
		return known, done, false
	}
	if c.asking == nil {
		c.asking = map[authKey]chan struct{}{}
	}
	c.asking[key] = make(chan struct{})
	return nil, nil, true
}

func (c *authCache) leave(key authKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.asking[key])
	if delete(c.asking, key); len(c.asking) == 0 {
		c.asking = nil // a map never shrinks
	}
}

func (c *authCache) find(key authKey) *authAnswer {
	place := c.entries[key]
	if place == nil {
		return nil
	}
	entry := place.Value.(*authEntry)
	if !time.Now().Before(entry.expires) {
		c.remove(place)
		return nil
	}
	c.order.MoveToBack(place)
	return entry.answer
}

func (c *authCache) store(key authKey, answer *authAnswer) {
	lifetime := c.Lifetime(answer.status)
	if lifetime <= 0 || len(answer.cookies) > 0 {
		return
	}
	size := int64(authEntryOverhead + len(answer.user) + cap(answer.page))
	for _, f := range answer.fields {
		size += int64(authFieldOverhead + len(f.name) + len(f.value))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.entries[key]; old != nil {
		c.remove(old)
	}
	if c.closed || !c.reserve(size) {
		return
	}
	if c.entries == nil {
		c.entries = map[authKey]*list.Element{}
	}
	c.entries[key] = c.order.PushBack(&authEntry{key, answer, size, time.Now().Add(lifetime)})
	if c.sweeper == nil {
		c.sweeper = time.AfterFunc(authSweepInterval, c.sweep)
	}
}

func (c *authCache) reserve(size int64) bool {
	for c.used+size > maxAuthCache || !c.budget.Take(size) {
		if c.order.Len() == 0 {
			return false
		}
		c.remove(c.order.Front())
	}
	c.used += size
	return true
}

func (c *authCache) remove(place *list.Element) {
	entry := c.order.Remove(place).(*authEntry)
	delete(c.entries, entry.key)
	c.used -= entry.size
	c.budget.Give(entry.size)
}

// sweep drops what has expired, and after close everything.
func (c *authCache) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, place := range c.entries {
		if c.closed || !now.Before(place.Value.(*authEntry).expires) {
			c.remove(place)
		}
	}
	switch {
	case c.sweeper == nil:
	case len(c.entries) > 0:
		c.sweeper.Reset(authSweepInterval)
	default:
		c.sweeper.Stop()
		c.entries, c.sweeper = nil, nil
	}
}

func (c *authCache) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.sweep()
}
