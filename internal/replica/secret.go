package replica

import (
	"context"
	"crypto/rand"
	"sync/atomic"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

type secretBody struct {
	Value []byte `json:"value"`
}

const secretSize = 32

func secrets() store.Kind[secretBody] { return store.Kind[secretBody]{Name: "secret", Schema: 1} }

// Secret is a random key that all replicas share. Each starts with one of its
// own, and the first to need it stores that for all.
type Secret struct {
	mirror *Mirror
	key    store.Key
	value  atomic.Pointer[[]byte]
	wanted atomic.Bool
	wake   chan struct{}
	// unreadable is the version that was last reported as such.
	unreadable store.Revision
}

// NewSecret returns the secret of that name. It follows the store while Run runs.
func NewSecret(m *Mirror, name string) *Secret {
	s := &Secret{mirror: m, key: secrets().Key(name), wake: make(chan struct{}, 1)}
	own := make([]byte, secretSize)
	rand.Read(own)
	s.value.Store(&own)
	return s
}

// Value returns the current key, without waiting.
func (s *Secret) Value() []byte {
	if !s.wanted.Load() && !s.wanted.Swap(true) {
		loop.Wake(s.wake)
	}
	return *s.value.Load()
}

// Run follows the stored key until ctx ends.
func (s *Secret) Run(ctx context.Context) {
	changed, stop := s.mirror.Subscribe()
	defer stop()
	for {
		select {
		case <-changed:
		case <-s.wake:
		case <-ctx.Done():
			return
		}
		if !s.follow(ctx) {
			wait(ctx, changed, retryEvery)
			loop.Wake(s.wake)
		}
	}
}

// follow reports whether there is nothing more to do until the next change.
func (s *Secret) follow(ctx context.Context) bool {
	d := s.mirror.Get(s.key)
	if d.Version != 0 {
		if body, err := secrets().Decode(d); err == nil && len(body.Value) >= secretSize {
			s.value.Store(&body.Value)
		} else if s.unreadable != d.Version {
			s.unreadable = d.Version
			s.mirror.log.Warn("a shared key cannot be read, so this replica uses one of its own", "document", s.key.String())
		}
		return true
	}
	if health := s.mirror.Health(); !s.wanted.Load() || !health.Synced || health.Err != nil {
		return true
	}
	write, err := secrets().Put(d, secretBody{*s.value.Load()})
	if err == nil {
		_, err = s.mirror.Commit(ctx, write)
	}
	return err == nil
}
