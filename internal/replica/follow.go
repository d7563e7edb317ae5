package replica

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

const (
	// pollEvery is the safety net for notifications that are lost.
	pollEvery  = 5 * time.Second
	retryEvery = time.Second
	// loadTimeout allows for a complete list of a large store.
	loadTimeout = 15 * time.Second
)

// Run keeps the mirror current until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	changed := make(chan struct{}, 1)
	tasks.Go(func() { m.copy.Run(ctx) })
	tasks.Go(func() {
		for ctx.Err() == nil {
			_ = m.store.Watch(ctx, func() { loop.Wake(changed) }) // the refresh that follows finds out why
			loop.Wake(changed)
			wait(ctx, nil, retryEvery)
		}
	})
	defer time.AfterFunc(localcopy.Patience, m.serveCopy).Stop()

	for ctx.Err() == nil {
		pause := pollEvery
		if m.refresh(ctx, loadTimeout, true) != nil {
			pause = retryEvery
		}
		wait(ctx, changed, pause)
	}
}

// wait pauses for about d, with jitter so that replicas do not act in step.
func wait(ctx context.Context, wake <-chan struct{}, d time.Duration) {
	loop.Doze(ctx, wake, d*3/4+rand.N(d/2))
}

// serveCopy gives up waiting for the store. Without a copy there is nothing true to serve.
func (m *Mirror) serveCopy() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.health.Synced && m.health.Head.Revision > 0 {
		m.log.Warn("serving the local copy of the store", "saved", m.health.LastContact)
		m.health.Synced = true
		if m.health.Err == nil {
			m.health.Err = context.DeadlineExceeded
		}
		m.notify()
	}
}

// Refresh brings the mirror up to the store's head, or fails with [ErrUnavailable].
func (m *Mirror) Refresh(ctx context.Context) error { return m.refresh(ctx, Timeout, false) }

// refresh records a failure only if judge is set: a caller's short deadline says little about the store.
func (m *Mirror) refresh(parent context.Context, timeout time.Duration, judge bool) error {
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	select {
	case m.refreshing <- struct{}{}:
		defer func() { <-m.refreshing }()
	case <-ctx.Done():
		return unavailable(ctx.Err())
	}
	changes, err := m.fetch(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	before, replaced := m.health, errors.Is(err, store.ErrReplaced)
	switch {
	case err == nil:
		m.apply(changes)
		m.listed = true
		m.health.Synced, m.health.Err, m.health.LastContact = true, nil, time.Now()
	case replaced:
		m.health.Synced, m.health.Err, m.health.LastContact = true, err, time.Now()
	case judge && parent.Err() == nil && !errors.Is(before.Err, store.ErrReplaced):
		m.health.Err = err // an outage does not lift the suspicion
	}
	if err == nil && m.health.Head != before.Head {
		m.copy.Save(m.contents)
	}
	// One outage is told once, however its error's text varies.
	if m.health.Head != before.Head || m.health.Synced != before.Synced ||
		(m.health.Err == nil) != (before.Err == nil) || replaced && !errors.Is(before.Err, store.ErrReplaced) {
		m.notify()
		if !m.health.Synced && before.Err == nil && m.health.Err != nil {
			m.log.Warn("waiting for the store", "error", err)
		}
	}
	if err != nil {
		return unavailable(err)
	}
	return nil
}

// fetch returns the changes to apply, or [store.ErrReplaced] for a store that must not be followed.
func (m *Mirror) fetch(ctx context.Context) (store.Changes, error) {
	health := m.Health()
	// Once replaced, a store stays suspect even if its revision catches up.
	if !errors.Is(health.Err, store.ErrReplaced) {
		// A copy is no base for partial changes: the store may have been rolled back, and overtaken it since.
		var since store.Revision
		if m.listed {
			since = health.Head.Revision
		}
		changes, err := m.store.Changes(ctx, since)
		if err != nil || changes.Head.Follows(health.Head) && !m.isImport(changes) {
			return changes, err
		}
	}
	accepted, err := m.store.Get(ctx, store.AcceptanceKey())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return store.Changes{}, err
	}
	if m.isNewAcceptance(accepted) {
		// The store may have been emptied once more between the two reads.
		if changes, err := m.store.Changes(ctx, 0); err != nil || m.hasNewAcceptance(changes) {
			return changes, err
		}
	}
	return store.Changes{}, fmt.Errorf(`%w, so revision %d is kept and nothing is written: restore it with "sluice store import", or run "sluice store accept" to take it as it is`,
		store.ErrReplaced, health.Head.Revision)
}

// isImport reports an acceptance among partial changes. The store may then have
// been rolled back and overtaken this mirror unseen, so all of it must be read.
func (m *Mirror) isImport(changes store.Changes) bool {
	return !changes.Complete && m.hasNewAcceptance(changes)
}

func (m *Mirror) hasNewAcceptance(changes store.Changes) bool {
	return slices.ContainsFunc(changes.Documents, func(d store.Document) bool {
		return d.Key == store.AcceptanceKey() && m.isNewAcceptance(d)
	})
}

func (m *Mirror) isNewAcceptance(d store.Document) bool {
	found, err := store.Acceptances().Decode(d)
	known, _ := store.Acceptances().Decode(m.Get(store.AcceptanceKey())) // none is the zero time
	return err == nil && found.At.After(known.At)
}

func (m *Mirror) apply(changes store.Changes) {
	if changes.Complete {
		clear(m.documents)
	}
	for _, key := range changes.Deleted {
		delete(m.documents[key.Kind], key.Name)
	}
	for _, d := range changes.Documents {
		if m.documents[d.Kind] == nil {
			m.documents[d.Kind] = map[string]store.Document{}
		}
		m.documents[d.Kind][d.Name] = d
	}
	m.health.Head = changes.Head
}

func (m *Mirror) contents() contents {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := contents{Head: m.health.Head}
	for _, documents := range m.documents {
		for _, d := range documents {
			c.Documents = append(c.Documents, d)
		}
	}
	return c
}
