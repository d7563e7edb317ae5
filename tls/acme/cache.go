package acme

import (
	"context"
	"sync"
	"time"

	"golang.org/x/crypto/acme/autocert"

	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store"
)

const (
	challengeKind = "challenge"
	challengeTTL  = 2 * validationTimeout
	// readEvery bounds the reads of the store that strangers can cause at one replica.
	readEvery   = 200 * time.Millisecond
	readTimeout = 2 * time.Second
)

// cache is an [autocert.Cache] over the store's expiring keys.
//
// Anyone can cause a Get. Refusing those beyond a rate would let a flood crowd
// out the CA, so instead all that arrive together share the next read.
type cache struct {
	mirror *replica.Mirror

	mu   sync.Mutex
	next *read     // the one that has not yet begun, if any
	last time.Time // when the one before it began
}

// read lists the challenges once. There are few, as one order runs at a time.
type read struct {
	done    chan struct{}
	answers map[string][]byte
}

// Get implements [autocert.Cache].
func (c *cache) Get(ctx context.Context, key string) ([]byte, error) {
	if c.mirror.Health().Err != nil {
		return nil, autocert.ErrCacheMiss
	}
	c.mu.Lock()
	r, leads := c.next, c.next == nil
	if leads {
		r = &read{done: make(chan struct{})}
		c.next = r
	}
	wait := time.Until(c.last.Add(readEvery))
	c.mu.Unlock()

	if leads {
		c.lead(context.WithoutCancel(ctx), r, wait) // others depend on it
	}
	<-r.done
	if answer, ok := r.answers[key]; ok {
		return answer, nil
	}
	return nil, autocert.ErrCacheMiss
}

func (c *cache) lead(ctx context.Context, r *read, wait time.Duration) {
	defer close(r.done)
	time.Sleep(wait)
	c.mu.Lock()
	c.next, c.last = nil, time.Now()
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	r.answers, _ = c.mirror.Store().ListExpiring(ctx, challengeKind) // without an answer, the request is routed as usual
}

// Put implements [autocert.Cache].
func (c *cache) Put(ctx context.Context, key string, data []byte) error {
	return c.set(ctx, key, data, challengeTTL)
}

// Delete implements [autocert.Cache].
func (c *cache) Delete(ctx context.Context, key string) error { return c.set(ctx, key, nil, 0) }

func (c *cache) set(ctx context.Context, key string, data []byte, ttl time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, replica.Timeout)
	defer cancel()
	return c.mirror.Store().SetExpiring(ctx, store.Key{Kind: challengeKind, Name: key}, data, ttl)
}
