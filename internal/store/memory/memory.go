// Package memory is the store of one process, which ends with it.
package memory

import (
	"bytes"
	"context"
	"crypto/rand"
	"maps"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/store"
)

// Store implements [store.Store].
type Store struct {
	mu        sync.Mutex
	head      store.Head
	documents map[store.Key]store.Document
	// lastDelete is the latest commit that removed a document. Changes across it are complete lists.
	lastDelete store.Revision
	committed  chan struct{} // closed and replaced by each commit
	leases     map[string]expiring
	expiring   map[store.Key]expiring
}

type expiring struct {
	value []byte
	until time.Time
}

func (e expiring) live() bool { return time.Now().Before(e.until) }

// New returns an empty store.
func New() *Store {
	return &Store{
		head:      store.Head{Identity: rand.Text()},
		documents: map[store.Key]store.Document{},
		committed: make(chan struct{}),
		leases:    map[string]expiring{},
		expiring:  map[store.Key]expiring{},
	}
}

// Get implements [store.Store].
func (s *Store) Get(_ context.Context, key store.Key) (store.Document, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if d, ok := s.documents[key]; ok {
		return d, nil
	}
	return store.Document{}, store.ErrNotFound
}

// Changes implements [store.Store].
func (s *Store) Changes(_ context.Context, since store.Revision) (store.Changes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := store.Changes{Head: s.head, Complete: since == 0 || since < s.lastDelete || since > s.head.Revision}
	for _, d := range s.documents {
		if changes.Complete || d.Version > since {
			changes.Documents = append(changes.Documents, d)
		}
	}
	return changes, nil
}

// Commit implements [store.Store].
func (s *Store) Commit(_ context.Context, seen store.Head, writes []store.Write) (store.Head, error) {
	if err := store.CheckWrites(writes); err != nil {
		return store.Head{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.head.Follows(seen) {
		return store.Head{}, store.ErrReplaced
	}
	for _, w := range writes {
		if s.documents[w.Key].Version != w.Version {
			return store.Head{}, store.ErrConflict
		}
	}
	s.head.Revision++
	for _, w := range writes {
		switch w.Op {
		case store.Put:
			s.documents[w.Key] = store.Document{Key: w.Key, Version: s.head.Revision, Data: bytes.Clone(w.Data)}
		case store.Delete:
			delete(s.documents, w.Key)
			s.lastDelete = s.head.Revision
		case store.Check:
		}
	}
	close(s.committed)
	s.committed = make(chan struct{})
	return s.head, nil
}

// Watch implements [store.Store].
func (s *Store) Watch(ctx context.Context, changed func()) error {
	for {
		s.mu.Lock()
		committed := s.committed
		s.mu.Unlock()
		changed()
		select {
		case <-committed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Acquire implements [store.Store].
func (s *Store) Acquire(_ context.Context, lease, holder string, ttl time.Duration) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.leases[lease]; held.live() && string(held.value) != holder {
		return false, nil
	}
	s.leases[lease] = expiring{[]byte(holder), time.Now().Add(ttl)}
	return true, nil
}

// Release implements [store.Store].
func (s *Store) Release(_ context.Context, lease, holder string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if string(s.leases[lease].value) == holder {
		delete(s.leases, lease)
	}
	return nil
}

// SetExpiring implements [store.Store].
func (s *Store) SetExpiring(_ context.Context, key store.Key, value []byte, ttl time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiring[key] = expiring{bytes.Clone(value), time.Now().Add(ttl)}
	maps.DeleteFunc(s.expiring, func(_ store.Key, e expiring) bool { return !e.live() })
	return nil
}

// GetExpiring implements [store.Store].
func (s *Store) GetExpiring(_ context.Context, key store.Key) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.expiring[key]; e.live() {
		return e.value, nil
	}
	return nil, store.ErrNotFound
}

// ListExpiring implements [store.Store].
func (s *Store) ListExpiring(_ context.Context, kind string) (map[string][]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	values := map[string][]byte{}
	for key, e := range s.expiring {
		if key.Kind == kind && e.live() {
			values[key.Name] = e.value
		}
	}
	return values, nil
}

// Close implements [store.Store].
func (*Store) Close() error { return nil }
