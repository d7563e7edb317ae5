package storetest

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
)

func (f *fixture) acquire(s store.Store, lease, holder string, ttl time.Duration) bool {
	f.Helper()
	held, err := s.Acquire(f.ctx, lease, holder, ttl)
	require.NoError(f, err)
	return held
}

func (f *fixture) listExpiring(kind string) map[string][]byte {
	f.Helper()
	values, err := f.b.ListExpiring(f.ctx, kind)
	require.NoError(f, err)
	return values
}

func leaseHasOneHolder(f *fixture) {
	require.NoError(f, f.a.Release(f.ctx, "lease", "a"), "releasing what nobody holds")
	assert.True(f, f.acquire(f.a, "lease", "a", time.Hour))
	assert.True(f, f.acquire(f.a, "lease", "a", time.Hour), "the holder renews")
	assert.False(f, f.acquire(f.b, "lease", "b", time.Hour))
	assert.False(f, f.acquire(f.a, "lease", "b", time.Hour), "the holder counts, not the client")
	assert.True(f, f.acquire(f.b, "another", "b", time.Hour))

	require.NoError(f, f.b.Release(f.ctx, "lease", "b"))
	assert.False(f, f.acquire(f.b, "lease", "b", time.Hour), "only the holder releases")
	require.NoError(f, f.a.Release(f.ctx, "lease", "a"))
	assert.True(f, f.acquire(f.b, "lease", "b", time.Hour))
	assert.False(f, f.acquire(f.a, "lease", "a", time.Hour))

	var (
		racing  sync.WaitGroup
		winners atomic.Int64
	)
	for i, s := range []store.Store{f.a, f.a, f.b, f.b, f.client(), f.client()} {
		racing.Go(func() {
			if held, err := s.Acquire(f.ctx, "raced", strconv.Itoa(i), time.Hour); assert.NoError(f, err) && held {
				winners.Add(1)
			}
		})
	}
	racing.Wait()
	assert.Equal(f, int64(1), winners.Load())
	assert.Zero(f, f.changes(0).Head.Revision)
}

func lapsedLeaseIsTakenOver(f *fixture) {
	require.True(f, f.acquire(f.a, "renewed", "a", brief))
	require.True(f, f.acquire(f.a, "renewed", "a", time.Hour))
	require.False(f, f.acquire(f.b, "renewed", "b", time.Hour))

	asked := time.Now()
	require.True(f, f.acquire(f.a, "lease", "a", brief))
	f.await("the lease is taken over", func() bool { return f.acquire(f.b, "lease", "b", time.Hour) })
	assert.GreaterOrEqual(f, time.Since(asked), brief-10*time.Millisecond, "a lease never lapses early")

	require.NoError(f, f.a.Release(f.ctx, "lease", "a"))
	assert.False(f, f.acquire(f.a, "lease", "a", time.Hour), "the old holder can neither release nor renew")
	assert.False(f, f.acquire(f.b, "renewed", "b", time.Hour), "a renewal sets the ttl anew")
}

func expiringKeysAreApart(f *fixture) {
	assert.Empty(f, f.listExpiring("test"))
	require.NoError(f, f.a.SetExpiring(f.ctx, key("absent"), nil, 0))
	head := f.commit(put("a", 0, "document"))
	_, err := f.b.GetExpiring(f.ctx, key("a"))
	assert.ErrorIs(f, err, store.ErrNotFound)

	require.NoError(f, f.a.SetExpiring(f.ctx, key("a"), []byte("old"), time.Hour))
	require.NoError(f, f.a.SetExpiring(f.ctx, key("b"), []byte("b"), time.Hour))
	require.NoError(f, f.a.SetExpiring(f.ctx, store.Key{Kind: "tests", Name: "c"}, nil, time.Hour))
	require.NoError(f, f.b.SetExpiring(f.ctx, key("a"), []byte("\x00\xff"), time.Hour))
	require.True(f, f.acquire(f.a, "test/a", "a", time.Hour))
	value, err := f.a.GetExpiring(f.ctx, key("a"))
	require.NoError(f, err)
	assert.Equal(f, "\x00\xff", string(value))
	value, err = f.b.GetExpiring(f.ctx, store.Key{Kind: "tests", Name: "c"})
	assert.NoError(f, err, "an empty value is a value")
	assert.Empty(f, value)
	assert.Equal(f, map[string][]byte{"a": []byte("\x00\xff"), "b": []byte("b")}, f.listExpiring("test"))
	assert.Empty(f, f.listExpiring("lease"))

	require.NoError(f, f.a.SetExpiring(f.ctx, key("a"), nil, 0))
	_, err = f.b.GetExpiring(f.ctx, key("a"))
	assert.ErrorIs(f, err, store.ErrNotFound)
	assert.Equal(f, map[string][]byte{"b": []byte("b")}, f.listExpiring("test"))
	assert.Equal(f, head, f.changes(0).Head)
	assert.Equal(f, contents{key("a"): {1, "document"}}, f.contents())
}

func expiringKeysExpire(f *fixture) {
	f.commit(put("a", 0, "1"))
	calls, stop := f.watch(f.b, func() {})
	require.True(f, f.acquire(f.a, "lease", "a", brief))
	require.NoError(f, f.a.SetExpiring(f.ctx, key("renewed"), []byte("x"), brief))
	require.NoError(f, f.a.SetExpiring(f.ctx, key("renewed"), []byte("x"), time.Hour))
	set := time.Now()
	require.NoError(f, f.a.SetExpiring(f.ctx, key("brief"), []byte("x"), brief))
	f.await("the key has expired", func() bool {
		_, err := f.b.GetExpiring(f.ctx, key("brief"))
		return errors.Is(err, store.ErrNotFound)
	})
	assert.GreaterOrEqual(f, time.Since(set), brief-time.Second)
	f.await("the key is not listed", func() bool { return f.listExpiring("test")["brief"] == nil })
	assert.Equal(f, map[string][]byte{"renewed": []byte("x")}, f.listExpiring("test"))

	// A watch may report the commit before it apart from its start, but nothing since.
	stop()
	assert.LessOrEqual(f, calls.Load(), int64(2), "expiring keys and leases wake no watch")
}
