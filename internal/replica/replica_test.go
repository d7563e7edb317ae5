package replica

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

var errDown = errors.New("connection refused")

// fickle is a store that can go down, lose its notifications, or be swapped for another.
type fickle struct {
	store.Store // for what no test disturbs
	current     atomic.Pointer[memory.Store]
	down, mute  atomic.Bool
}

func newFickle() *fickle {
	s := memory.New()
	f := &fickle{Store: s}
	f.current.Store(s)
	return f
}

func (f *fickle) Get(ctx context.Context, key store.Key) (store.Document, error) {
	if f.down.Load() {
		return store.Document{}, errDown
	}
	return f.current.Load().Get(ctx, key)
}

func (f *fickle) Changes(ctx context.Context, since store.Revision) (store.Changes, error) {
	if f.down.Load() {
		return store.Changes{}, errDown
	}
	return f.current.Load().Changes(ctx, since)
}

func (f *fickle) Commit(ctx context.Context, seen store.Head, writes []store.Write) (store.Head, error) {
	if f.down.Load() {
		return store.Head{}, errDown
	}
	return f.current.Load().Commit(ctx, seen, writes)
}

func (f *fickle) Acquire(ctx context.Context, lease, holder string, ttl time.Duration) (bool, error) {
	if f.down.Load() {
		return false, errDown
	}
	return f.Store.Acquire(ctx, lease, holder, ttl)
}

func (f *fickle) Watch(ctx context.Context, changed func()) error {
	return f.Store.Watch(ctx, func() {
		if !f.mute.Load() {
			changed()
		}
	})
}

// run starts tasks, and returns a function that ends them. The end of the test does too.
func run(t *testing.T, tasks ...func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	synctest.Wait()
	return stop
}

func newMirror(s store.Store, copyPath string) *Mirror {
	return NewMirror(s, "test", copyPath, slog.New(slog.DiscardHandler))
}

func follow(t *testing.T, s store.Store) *Mirror {
	m := newMirror(s, "")
	run(t, m.Run)
	return m
}

func put(t *testing.T, m *Mirror, name string) error {
	write, err := Hosts().Put(m.Get(Hosts().Key(name)), StoredHost{Text: name})
	require.NoError(t, err)
	_, err = m.Commit(t.Context(), write)
	synctest.Wait()
	return err
}

func hosts(m *Mirror) []string {
	names := []string{}
	documents, _ := m.List(Hosts().Name)
	for _, d := range documents {
		names = append(names, d.Name)
	}
	return names
}

func TestAWriteArrivesByNotificationOrElseByPolling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		a, b := follow(t, s), follow(t, s)
		require.NoError(t, put(t, a, "one"))
		assert.Equal(t, []string{"one"}, hosts(b))

		s.mute.Store(true)
		require.NoError(t, put(t, a, "two"))
		assert.Equal(t, []string{"one", "two"}, hosts(a), "a writer reads its own write")
		assert.Equal(t, []string{"one"}, hosts(b))
		time.Sleep(2 * pollEvery)
		assert.Equal(t, []string{"one", "two"}, hosts(b))
	})
}

func TestAnOutageKeepsTheDocumentsAndHeals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		m := follow(t, s)
		require.NoError(t, put(t, m, "kept"))
		s.down.Store(true)
		assert.ErrorIs(t, put(t, m, "refused"), ErrUnavailable)
		time.Sleep(2 * pollEvery)
		assert.ErrorIs(t, m.Health().Err, errDown)
		assert.Equal(t, []string{"kept"}, hosts(m))

		s.down.Store(false)
		time.Sleep(2 * retryEvery)
		assert.NoError(t, m.Health().Err)
	})
}

func TestAReplacedStoreIsNotFollowedUntilItIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		_, err := store.Accept(t.Context(), s)
		require.NoError(t, err)
		m := follow(t, s)
		require.NoError(t, put(t, m, "kept"))

		s.current.Store(memory.New())
		assert.ErrorIs(t, put(t, m, "refused"), store.ErrReplaced, "also before the mirror has noticed")
		time.Sleep(2 * pollEvery)
		// A replica that never saw the old store overtakes its revision.
		newcomer := follow(t, s)
		for _, name := range []string{"x", "y", "z"} {
			require.NoError(t, put(t, newcomer, name))
		}
		s.down.Store(true)
		time.Sleep(2 * pollEvery)
		s.down.Store(false)
		time.Sleep(2 * pollEvery)
		assert.ErrorIs(t, m.Health().Err, store.ErrReplaced)
		assert.Equal(t, []string{"kept"}, hosts(m))
		assert.ErrorIs(t, m.Hold(t.Context(), "work", func(context.Context) error { return nil }), store.ErrReplaced)

		_, err = store.Accept(t.Context(), s)
		require.NoError(t, err)
		time.Sleep(2 * retryEvery)
		assert.NoError(t, m.Health().Err)
		assert.Equal(t, []string{"x", "y", "z"}, hosts(m))
	})
}

func TestARestartDuringAnOutageServesThePrivateCopy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "copy.json")
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		before := newMirror(s, path)
		stop := run(t, before.Run)
		require.NoError(t, put(t, before, "kept"))
		stop()
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())

		s.down.Store(true)
		after, without := newMirror(s, path), follow(t, s)
		run(t, after.Run)
		time.Sleep(localcopy.Patience - time.Second)
		assert.False(t, after.Health().Synced)
		time.Sleep(2 * time.Second)
		assert.True(t, after.Health().Synced)
		assert.Error(t, after.Health().Err)
		assert.Equal(t, []string{"kept"}, hosts(after))
		assert.False(t, without.Health().Synced, "with no copy there is nothing to serve")

		s.current.Store(memory.New())
		s.down.Store(false)
		time.Sleep(2 * retryEvery)
		assert.ErrorIs(t, after.Health().Err, store.ErrReplaced, "the copy remembers which store it is of")
	})
}

func TestAHolderStopsBeforeAnotherCanStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cutOff := newFickle()
		a, b := follow(t, cutOff), follow(t, cutOff.Store)
		var stopped atomic.Pointer[time.Time]
		run(t, func(ctx context.Context) {
			err := a.Hold(ctx, "work", func(ctx context.Context) error {
				<-ctx.Done()
				stopped.Store(new(time.Now()))
				time.Sleep(time.Minute) // so that the lease lapses instead of being released
				return context.Cause(ctx)
			})
			assert.ErrorIs(t, err, ErrLeaseLost)
		})
		try := func() error { return b.Hold(t.Context(), "work", func(context.Context) error { return nil }) }
		time.Sleep(10 * leaseTTL)
		require.ErrorIs(t, try(), ErrHeld)
		require.Nil(t, stopped.Load())

		cutOff.down.Store(true)
		for try() != nil {
			time.Sleep(100 * time.Millisecond)
		}
		require.NotNil(t, stopped.Load())
		assert.GreaterOrEqual(t, time.Since(*stopped.Load()), leaseMargin)
	})
}

func TestASecretIsStoredWhenFirstNeededAndThenShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		m := follow(t, s)
		a, b := NewSecret(m, "key"), NewSecret(follow(t, s), "key")
		run(t, a.Run, b.Run)
		assert.Zero(t, m.Health().Head.Revision)

		first := a.Value()
		synctest.Wait()
		assert.Equal(t, first, a.Value())
		assert.Equal(t, first, b.Value())
		assert.NotEqual(t, first, NewSecret(m, "other").Value())
	})
}

func TestReplicasCountEachOtherAndAdmitOnlyEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memory.New()
		join := func(s store.Store) (*Roster, func()) {
			r := NewRoster(follow(t, s), func() report.Replica { return report.Replica{Revision: 7} }, true)
			return r, run(t, r.Run)
		}
		a, _ := join(s)
		b, leave := join(s)
		stranger, _ := join(memory.New())
		a.Count()
		time.Sleep(time.Second)
		assert.Equal(t, 2, a.Count())
		replicas, err := a.List(t.Context())
		require.NoError(t, err)
		assert.ElementsMatch(t, []report.Replica{{ID: a.mirror.ID, Revision: 7, Self: true}, {ID: b.mirror.ID, Revision: 7}}, replicas)

		assert.True(t, b.Admits(a.tokenFor(b.mirror.ID)))
		assert.False(t, b.Admits(a.tokenFor(a.mirror.ID)))
		assert.False(t, b.Admits(stranger.tokenFor(b.mirror.ID)))

		leave()
		time.Sleep(2 * heartbeatEvery)
		assert.Equal(t, 1, a.Count())
	})
}

func TestTheCountFollowsANewcomerSoonAndOutlastsAnEmptiedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		join := func() *Roster {
			r := NewRoster(follow(t, s), func() report.Replica { return report.Replica{} }, true)
			run(t, r.Run)
			return r
		}
		a := join()
		a.Count()
		time.Sleep(time.Second)
		b := join()
		time.Sleep(2 * countEvery)
		require.Equal(t, 2, a.Count())

		s.current.Store(memory.New())
		require.ErrorIs(t, a.mirror.Refresh(t.Context()), store.ErrReplaced)
		require.NoError(t, b.signOff(t.Context(), b.mirror.ID))
		time.Sleep(2 * countEvery)
		assert.Equal(t, 2, a.Count())
	})
}

func TestAddressesFollowTheOtherReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memory.New()
		join := func(address string) (*Roster, func()) {
			r := NewRoster(follow(t, s), func() report.Replica { return report.Replica{Address: address} }, true)
			return r, run(t, r.Run)
		}
		a, _ := join("192.0.2.1:7555")
		assert.Empty(t, a.Addresses())
		time.Sleep(time.Second)
		_, leave := join("192.0.2.2:7555")
		join("")
		time.Sleep(2 * locateEvery)
		assert.Equal(t, []netip.AddrPort{netip.MustParseAddrPort("192.0.2.2:7555")}, a.Addresses())
		leave()
		time.Sleep(2 * locateEvery)
		assert.Empty(t, a.Addresses())
	})
}

func TestOnlyAReplicaThatCannotBeAskedBeatsEarly(t *testing.T) {
	for address, early := range map[string]bool{"": true, "127.0.0.1:7555": true, "192.0.2.1:7555": false, "node.test:7555": false} {
		synctest.Test(t, func(t *testing.T) {
			s := memory.New()
			var revision atomic.Uint64
			r := NewRoster(follow(t, s), func() report.Replica { return report.Replica{Address: address, Revision: revision.Load()} }, true)
			run(t, r.Run)
			revision.Store(7)
			r.Changed()
			time.Sleep(time.Second)
			data, err := s.GetExpiring(t.Context(), store.Key{Kind: heartbeatKind, Name: r.mirror.ID})
			require.NoError(t, err)
			assert.Equal(t, early, strings.Contains(string(data), `"revision":7`), address)
		})
	}
}

func TestARestartedReplicaSignsOffForItsKilledSelf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := memory.New()
		for id, address := range map[string]string{"test-KILLED": "127.0.0.1:1", "test-BESIDE": "127.0.0.1:2", "test-far-REMOTE": "127.0.0.1:1"} {
			require.NoError(t, s.SetExpiring(t.Context(), store.Key{Kind: heartbeatKind, Name: id}, []byte(`{"address":"`+address+`"}`), heartbeatTTL))
		}
		r := NewRoster(follow(t, s), func() report.Replica { return report.Replica{Address: "127.0.0.1:1"} }, true)
		run(t, r.Run)
		heartbeats, err := s.ListExpiring(t.Context(), heartbeatKind)
		require.NoError(t, err)
		assert.ElementsMatch(t, []string{r.mirror.ID, "test-BESIDE", "test-far-REMOTE"}, slices.Collect(maps.Keys(heartbeats)))
	})
}

func TestALeaseExcludesItsOwnProcessAndEndsWithAReplacedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		m := follow(t, s)
		require.NoError(t, put(t, m, "kept"))
		ctx, cancel := context.WithTimeout(t.Context(), leaseTTL)
		defer cancel()
		err := m.Hold(ctx, "work", func(ctx context.Context) error {
			assert.ErrorIs(t, m.Hold(ctx, "work", func(context.Context) error { return nil }), ErrHeld)
			s.current.Store(memory.New())
			<-ctx.Done()
			return context.Cause(ctx)
		})
		assert.ErrorIs(t, err, ErrLeaseLost)
	})
}

func TestARefusedWriteMakesTheMirrorNoticeAReplacedStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newFickle()
		m := follow(t, s)
		require.NoError(t, put(t, m, "kept"))
		s.current.Store(memory.New())
		require.ErrorIs(t, put(t, m, "refused"), store.ErrReplaced)
		assert.ErrorIs(t, m.Health().Err, store.ErrReplaced)
	})
}

func TestACopyIsNeverMixedWithAStoreThatHasOvertakenIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "copy.json")
	synctest.Test(t, func(t *testing.T) {
		s := memory.New()
		writer := follow(t, s)
		require.NoError(t, put(t, writer, "after-rollback"))
		// The copy is of the same store and revision, but of the history that was rolled back.
		stale := localcopy.New[contents](path, writer.log)
		stale.Save(func() contents {
			return contents{writer.Health().Head, []store.Document{{Key: Hosts().Key("rolled-back"), Version: 1}}}
		})
		run(t, stale.Run)()

		m := newMirror(s, path)
		require.Equal(t, []string{"rolled-back"}, hosts(m))
		run(t, m.Run)
		assert.Equal(t, []string{"after-rollback"}, hosts(m))
	})
}
