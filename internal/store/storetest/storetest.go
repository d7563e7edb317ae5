// Package storetest is the suite that every backend of the store passes.
package storetest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
)

const (
	// patience is how long a condition is waited for, on a busy machine.
	patience = 30 * time.Second
	// brief is a ttl that a test outlasts. Kubernetes counts in whole seconds.
	brief = 2 * time.Second
)

// Backend makes a new, empty store. Each call of open returns one more client of it, which the suite closes.
type Backend func(t *testing.T) (open func() store.Store)

// Run checks the contract of [store.Store], in parallel subtests.
func Run(t *testing.T, backend Backend) {
	run(t, backend, map[string]func(*fixture){
		"a new store is empty":               newStoreIsEmpty,
		"documents are shared":               documentsAreShared,
		"a commit is all or nothing":         commitIsAllOrNothing,
		"a version is never used again":      versionIsNeverReused,
		"another head is refused":            anotherHeadIsRefused,
		"limits":                             limitsHold,
		"odd names":                          oddNamesStayApart,
		"concurrent commits":                 concurrentCommitsAreSerial,
		"changes replay from any revision":   changesReplay,
		"a watch sees every commit":          watchSeesCommits,
		"a lease has one holder":             leaseHasOneHolder,
		"a lapsed lease is taken over":       lapsedLeaseIsTakenOver,
		"expiring keys":                      expiringKeysAreApart,
		"expiring keys expire":               expiringKeysExpire,
		"a cancelled context breaks nothing": cancellationBreaksNothing,
	})
}

// RunHistory checks a backend that remembers exactly which documents its last commits touched.
func RunHistory(t *testing.T, backend Backend, commits int) {
	run(t, backend, map[string]func(*fixture){
		"recent changes are partial": recentChangesArePartial,
		"history is bounded":         func(f *fixture) { historyIsBounded(f, commits) },
		"the largest commit":         largestCommitFits,
	})
}

func run(t *testing.T, backend Backend, tests map[string]func(*fixture)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{T: t, ctx: t.Context(), open: backend(t)}
			f.a, f.b = f.client(), f.client()
			test(f)
		})
	}
}

// fixture is one store with two clients. Its methods write through a, and read through b.
type fixture struct {
	*testing.T
	ctx  context.Context
	open func() store.Store
	a, b store.Store
}

func (f *fixture) client() store.Store {
	s := f.open()
	f.Cleanup(func() { assert.NoError(f, s.Close()) })
	return s
}

func (f *fixture) commit(writes ...store.Write) store.Head {
	f.Helper()
	head, err := f.a.Commit(f.ctx, store.Head{}, writes)
	require.NoError(f, err)
	return head
}

func (f *fixture) changes(since store.Revision) store.Changes {
	f.Helper()
	changes, err := f.b.Changes(f.ctx, since)
	require.NoError(f, err)
	return changes
}

func (f *fixture) contents() contents { return contents{}.after(f.changes(0)) }

// await polls on the test's goroutine, so that the condition may fail the test.
func (f *fixture) await(what string, condition func() bool) {
	f.Helper()
	for start := time.Now(); !condition(); time.Sleep(50 * time.Millisecond) {
		require.Less(f, time.Since(start), patience, "waiting until %s", what)
	}
}

// contents is what a reader of a store knows.
type contents map[store.Key]entry

type entry struct {
	version store.Revision
	data    string
}

// after applies changes in place.
func (c contents) after(changes store.Changes) contents {
	if changes.Complete {
		clear(c)
	}
	for _, key := range changes.Deleted {
		delete(c, key)
	}
	for _, d := range changes.Documents {
		c[d.Key] = entry{d.Version, string(d.Data)}
	}
	return c
}

func key(name string) store.Key { return store.Key{Kind: "test", Name: name} }

func put(name string, version store.Revision, data string) store.Write {
	return store.Write{Key: key(name), Version: version, Data: []byte(data)}
}

func remove(name string, version store.Revision) store.Write {
	return store.Write{Key: key(name), Version: version, Op: store.Delete}
}

func check(name string, version store.Revision) store.Write {
	return store.Write{Key: key(name), Version: version, Op: store.Check}
}
