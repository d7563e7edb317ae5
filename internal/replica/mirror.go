// Package replica is one process's part in a shared store: a mirror of its
// documents, leases, shared secrets, and the roster of the other replicas.
package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

// Timeout bounds one call to the store, so that a write is refused within 5 s of an outage.
const Timeout = 4 * time.Second

// ErrUnavailable wraps the reason why the store cannot be used now.
var ErrUnavailable = errors.New("the store is not available")

// Mirror holds every document of a store in memory, so that no reader waits for
// the store or fails with it. It never follows a store that has gone back in time.
type Mirror struct {
	// ID tells this process from every other, also from an earlier one on its machine.
	ID string

	store store.Store
	log   *slog.Logger
	copy  *localcopy.Copy[contents]
	// refreshing is held, as a lock that can time out, while changes are fetched and applied.
	refreshing chan struct{}
	// listed, which refreshing guards, says that the documents came from the store and not from the copy.
	listed bool
	// holding has the leases that this process works under. The store cannot tell two of its goroutines apart.
	holding sync.Map

	mu          sync.Mutex
	documents   map[string]map[string]store.Document // by kind, then name
	health      Health
	subscribers map[chan struct{}]bool
}

// contents is what the local copy holds.
type contents struct {
	Head      store.Head       `json:"head"`
	Documents []store.Document `json:"documents"`
}

// Health says how far a mirror can be trusted.
type Health struct {
	// Synced is false until the documents may be served.
	Synced bool
	Head   store.Head
	// Err is why the documents may be out of date: the store is down, or [store.ErrReplaced].
	Err         error
	LastContact time.Time
}

// NewMirror returns a mirror of s, which keeps a local copy at copyPath unless that is empty.
func NewMirror(s store.Store, name, copyPath string, log *slog.Logger) *Mirror {
	m := &Mirror{
		ID:          name + "-" + rand.Text()[:6],
		store:       s,
		log:         log,
		copy:        localcopy.New[contents](copyPath, log),
		refreshing:  make(chan struct{}, 1),
		documents:   map[string]map[string]store.Document{},
		subscribers: map[chan struct{}]bool{},
	}
	// The copy is not served yet, but its head shows whether the store was replaced meanwhile.
	if saved, at, ok := m.copy.Load(); ok {
		m.apply(store.Changes{Head: saved.Head, Complete: true, Documents: saved.Documents})
		m.health.LastContact = at
	}
	return m
}

// Store returns the store itself, for its expiring keys.
func (m *Mirror) Store() store.Store { return m.store }

// Health returns the mirror's state.
func (m *Mirror) Health() Health {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.health
}

// Get returns a document. One that does not exist has its key, and version zero.
func (m *Mirror) Get(key store.Key) store.Document {
	m.mu.Lock()
	defer m.mu.Unlock()
	d := m.documents[key.Kind][key.Name]
	d.Key = key
	return d
}

// List returns the documents of a kind by name, and the state that they are of.
func (m *Mirror) List(kind string) ([]store.Document, Health) {
	m.mu.Lock()
	documents, health := slices.AppendSeq(make([]store.Document, 0, len(m.documents[kind])), maps.Values(m.documents[kind])), m.health
	m.mu.Unlock()
	slices.SortFunc(documents, func(a, b store.Document) int { return cmp.Compare(a.Name, b.Name) })
	return documents, health
}

// Subscribe returns a channel that is ready now, and after each change of the documents or of the health.
func (m *Mirror) Subscribe() (changed <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	c <- struct{}{}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscribers[c] = true
	return c, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.subscribers, c)
	}
}

func (m *Mirror) notify() {
	for c := range m.subscribers {
		loop.Wake(c)
	}
}

// Commit writes to the store, and returns once the mirror shows the result. It fails with
// [store.ErrConflict], after which the mirror is current, [store.ErrInvalid] or [ErrUnavailable].
func (m *Mirror) Commit(ctx context.Context, writes ...store.Write) (store.Revision, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	health := m.Health()
	if errors.Is(health.Err, store.ErrReplaced) {
		return 0, unavailable(health.Err)
	}
	head, err := m.store.Commit(ctx, health.Head, writes)
	switch {
	case errors.Is(err, store.ErrInvalid):
		return 0, err
	case errors.Is(err, store.ErrReplaced):
		_ = m.Refresh(ctx) // to see it too, before other writes can hide a rollback
		return 0, unavailable(err)
	case err != nil && !errors.Is(err, store.ErrConflict):
		return 0, unavailable(err)
	}
	_ = m.Refresh(ctx) // the commit's outcome stands, and Run catches up
	return head.Revision, err
}

func unavailable(err error) error { return fmt.Errorf("%w: %w", ErrUnavailable, err) }
