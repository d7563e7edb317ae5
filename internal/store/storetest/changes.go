package storetest

import (
	"context"
	"maps"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
)

func changesReplay(f *fixture) {
	random := rand.New(rand.NewPCG(1, 2))
	history, follower := []contents{{}}, contents{} // by revision
	var head store.Head
	for range 20 {
		next := maps.Clone(history[head.Revision])
		var writes []store.Write
		for _, i := range random.Perm(6)[:1+random.IntN(3)] {
			name, data := strconv.Itoa(i), strconv.Itoa(random.IntN(3))
			if version := next[key(name)].version; random.IntN(3) == 0 {
				writes = append(writes, remove(name, version))
				delete(next, key(name))
			} else {
				writes = append(writes, put(name, version, data))
				next[key(name)] = entry{head.Revision + 1, data}
			}
		}
		head, history = f.commit(writes...), append(history, next)
		require.Equal(f, next, follower.after(f.changes(head.Revision-1)))
	}

	for since, known := range history {
		changes := f.changes(store.Revision(since))
		assert.Equal(f, head, changes.Head)
		assert.Equal(f, follower, known.after(changes), "since revision %d", since)
		assert.Len(f, changes.Documents, len(contents{}.after(changes)), "no document is listed twice")
		for _, deleted := range changes.Deleted {
			assert.NotContains(f, follower, deleted, "what exists is not listed as deleted")
		}
	}
	current := f.changes(head.Revision)
	assert.False(f, current.Complete)
	assert.Empty(f, current.Documents)
	assert.Empty(f, current.Deleted)
	for _, since := range []store.Revision{0, head.Revision + 1, 1<<64 - 1} {
		changes := f.changes(since)
		assert.True(f, changes.Complete, "since revision %d", since)
		assert.Equal(f, follower, contents{}.after(changes))
	}
}

func recentChangesArePartial(f *fixture) {
	f.commit(numbered(100)...)
	f.commit(remove("1", 1), check("2", 1))
	head := f.commit(put("3", 1, "new"))
	changes := f.changes(1)
	assert.Equal(f, store.Changes{
		Head:      head,
		Documents: []store.Document{{Key: key("3"), Version: 3, Data: []byte("new")}},
		Deleted:   []store.Key{key("1")},
	}, changes)
	assert.Empty(f, f.changes(2).Deleted)
}

func historyIsBounded(f *fixture, commits int) {
	f.commit(put("kept", 0, "x"), put("gone", 0, "x"))
	f.commit(remove("gone", 1))
	for range commits - 1 {
		f.commit(check("kept", 1))
	}
	oldest := f.changes(1)
	assert.False(f, oldest.Complete)
	assert.Equal(f, []store.Key{key("gone")}, oldest.Deleted)

	f.commit(check("kept", 1))
	forgotten := f.changes(1)
	assert.True(f, forgotten.Complete)
	assert.Equal(f, contents{key("kept"): {1, "x"}}, contents{}.after(forgotten))
	assert.False(f, f.changes(2).Complete)
}

// watch counts the calls of a watch, and returns after the first. Stop waits until the watch has ended.
func (f *fixture) watch(s store.Store, changed func()) (calls *atomic.Int64, stop func()) {
	f.Helper()
	calls = new(atomic.Int64)
	ctx, cancel := context.WithCancel(f.ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := s.Watch(ctx, func() {
			changed()
			calls.Add(1)
		})
		assert.Error(f, ctx.Err(), "the watch ended by itself: %v", err)
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		select {
		case <-ended:
		case <-time.After(patience):
			assert.Fail(f, "a watch outlives its context")
		}
	})
	f.Cleanup(stop)
	f.await("the watch listens", func() bool { return calls.Load() > 0 })
	return calls, stop
}

func watchSeesCommits(f *fixture) {
	var seen [2]atomic.Uint64
	for i, s := range []store.Store{f.a, f.b} {
		f.watch(s, func() {
			if changes, err := s.Changes(f.ctx, 0); err == nil {
				seen[i].Store(uint64(changes.Head.Revision))
			}
		})
	}
	awaitHead := func(head store.Head) {
		f.await("both watches have seen the commit", func() bool {
			return seen[0].Load() == uint64(head.Revision) && seen[1].Load() == uint64(head.Revision)
		})
	}
	awaitHead(f.commit(put("a", 0, "1")))
	awaitHead(f.commit(remove("a", 1)))
	var head store.Head
	for _, write := range numbered(10) {
		head = f.commit(write)
	}
	awaitHead(head)
}

// A backend that never waits may finish a call in spite of its context.
func cancellationBreaksNothing(f *fixture) {
	f.commit(put("a", 0, "1"))
	_, stop := f.watch(f.a, func() {})
	stop()

	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	_, getErr := f.a.Get(ctx, key("a"))
	_, changesErr := f.a.Changes(ctx, 0)
	_, commitErr := f.a.Commit(ctx, store.Head{}, []store.Write{put("b", 0, "2"), put("c", 0, "2")})
	_, acquireErr := f.a.Acquire(ctx, "lease", "a", brief)
	_, listErr := f.a.ListExpiring(ctx, "test")
	for i, err := range []error{
		getErr, changesErr, commitErr, acquireErr, listErr,
		f.a.Release(ctx, "lease", "a"), f.a.SetExpiring(ctx, key("a"), []byte("x"), brief), f.a.Watch(ctx, func() {}),
	} {
		if err != nil {
			assert.ErrorIs(f, err, context.Canceled, "call %d", i)
		}
	}
	want := contents{key("a"): {1, "1"}}
	if commitErr == nil {
		want[key("b")], want[key("c")] = entry{2, "2"}, entry{2, "2"}
	}
	assert.Equal(f, want, f.contents())
	f.commit(put("a", 1, "later"))
}
