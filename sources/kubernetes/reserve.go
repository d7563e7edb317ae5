package kubernetes

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

const (
	reservationsPerCommit = 1000
	reserveAgainAfter     = time.Second
)

// reservation says which namespace claimed a host first. Its document is named "CLASS/HOST".
type reservation struct {
	Namespace string `json:"namespace"`
}

func reservationKind() store.Kind[reservation] {
	return store.Kind[reservation]{Name: "reservation", Schema: 1}
}

// reservations keeps the store's record of who owns each host. Every replica reads it, and the lease's holder writes it.
type reservations struct {
	store  *replica.Mirror
	prefix string
	log    *slog.Logger
	wake   chan struct{}

	mu sync.Mutex
	// Both give a namespace by host. Wanted has only what differs from recorded, with "" for a host that is free.
	recorded, wanted map[string]string
	unreadable       map[string]bool
}

func newReservations(mirror *replica.Mirror, class string, log *slog.Logger) *reservations {
	return &reservations{store: mirror, prefix: class + "/", log: log, wake: make(chan struct{}, 1), wanted: map[string]string{}}
}

// read passes the records on, and reports whether they are known yet.
func (r *reservations) read(translator *translate.Translator) bool {
	documents, health := r.store.List(reservationKind().Name)
	if !health.Synced {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	recorded, unreadable := make(map[string]string, len(documents)), map[string]bool{}
	for _, d := range documents {
		host, own := strings.CutPrefix(d.Name, r.prefix)
		if !own {
			continue
		}
		body, err := reservationKind().Decode(d)
		if err != nil {
			if unreadable[host] = true; !r.unreadable[host] {
				r.log.Warn("a host goes to its oldest Ingress, as if it were not reserved", "host", host, "error", err)
			}
			continue
		}
		recorded[host] = body.Namespace
		translator.Reserve(host, body.Namespace)
	}
	for host := range r.recorded {
		translator.Reserve(host, recorded[host])
	}
	// What was decided on an older record is decided again by the next flush.
	maps.DeleteFunc(r.wanted, func(host, _ string) bool { return recorded[host] != r.recorded[host] })
	r.recorded, r.unreadable = recorded, unreadable
	return true
}

func (r *reservations) want(owners map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for host, namespace := range owners {
		if r.wanted[host] = namespace; namespace == r.recorded[host] {
			delete(r.wanted, host)
		}
	}
	if len(r.wanted) > 0 {
		loop.Wake(r.wake)
	}
}

// write brings the records up to date until ctx ends.
func (r *reservations) write(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		var retry <-chan time.Time
		if writes := r.writes(); len(writes) > 0 {
			_, err := r.store.Commit(ctx, writes...)
			if err != nil && !failing && ctx.Err() == nil && !errors.Is(err, store.ErrConflict) {
				r.log.Warn("new hosts are not reserved yet", "error", err)
			}
			failing, retry = err != nil, time.After(reserveAgainAfter)
		}
		select {
		case <-r.wake:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// writes leaves out a record that has changed since it was read, until the translator has seen it.
func (r *reservations) writes() (writes []store.Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kind := reservationKind()
	for host, namespace := range r.wanted {
		current := r.store.Get(kind.Key(r.prefix + host))
		if body, _ := kind.Decode(current); body.Namespace != r.recorded[host] || r.unreadable[host] {
			continue
		}
		if namespace == "" {
			writes = append(writes, store.Write{Key: current.Key, Version: current.Version, Op: store.Delete})
		} else if write, err := kind.Put(current, reservation{namespace}); err == nil {
			writes = append(writes, write)
		}
		if len(writes) == reservationsPerCommit {
			break
		}
	}
	return writes
}
