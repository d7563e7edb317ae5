package bolt

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/sluice/sluice/internal/store"
)

func host(name string) store.Key { return store.Key{Kind: "host", Name: name} }

func create(ctx context.Context, s *Store) error {
	_, err := s.Commit(ctx, store.Head{}, []store.Write{{Key: host("a"), Data: []byte("a")}})
	return err
}

func storeOf(t *testing.T, data []byte) *Store {
	s := New(filepath.Join(t.TempDir(), "sluice.db"))
	require.NoError(t, os.WriteFile(s.path, data, 0o600))
	return s
}

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func mode(t *testing.T, path string) fs.FileMode {
	info, err := os.Stat(path)
	require.NoError(t, err)
	return info.Mode().Perm()
}

// edited returns the file of format 1 after a change behind the store's back.
func edited(t *testing.T, edit func(*bbolt.Tx) error) []byte {
	path := storeOf(t, read(t, "testdata/format1.db")).path
	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(edit))
	require.NoError(t, db.Close())
	return read(t, path)
}

func TestAFileOfFormat1Opens(t *testing.T) {
	s := storeOf(t, read(t, "testdata/format1.db"))
	app := store.Document{Key: host("app.test"), Version: 1, Data: []byte(`{"schema":1,"body":{"text":"location \"/\" {\n  upstream \"app:3000\" {}\n}\n"}}`)}
	future := store.Document{Key: host("future.test"), Version: 2, Data: []byte(`{"schema":99,"body":{}}`)}
	head := store.Head{Identity: "YSYS6UBJC3XKTF5LV5JEKA2KOH", Revision: 2}
	for since, want := range []store.Changes{
		{Head: head, Complete: true, Documents: []store.Document{app, future}},
		{Head: head, Documents: []store.Document{future}, Deleted: []store.Key{host("gone.test")}},
	} {
		changes, err := s.Changes(t.Context(), store.Revision(since))
		require.NoError(t, err)
		assert.Equal(t, want, changes)
	}
	// These two were written to last for two centuries.
	values, err := s.ListExpiring(t.Context(), "replica")
	require.NoError(t, err)
	assert.Equal(t, map[string][]byte{"one": []byte("{}")}, values)
	held, err := s.Acquire(t.Context(), "order", "two", time.Minute)
	require.NoError(t, err)
	assert.False(t, held)

	next, err := s.Commit(t.Context(), head, []store.Write{{Key: app.Key, Version: 1, Op: store.Delete}})
	require.NoError(t, err)
	assert.Equal(t, store.Head{Identity: head.Identity, Revision: 3}, next)
}

func TestTheFirstWriteMakesAPrivateFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	s := New(filepath.Join(dir, "sluice.db"))
	changes, err := s.Changes(t.Context(), 5)
	require.NoError(t, err)
	assert.Equal(t, store.Changes{Complete: true}, changes)
	require.NoError(t, s.Release(t.Context(), "lease", "a"))
	require.NoError(t, s.SetExpiring(t.Context(), host("a"), nil, 0))
	assert.NoDirExists(t, dir)

	require.NoError(t, create(t.Context(), s))
	assert.Equal(t, fs.FileMode(0o700), mode(t, dir))
	assert.Equal(t, fs.FileMode(0o600), mode(t, s.path))

	require.NoError(t, os.Chmod(s.path, 0o664))
	_, err = s.Get(t.Context(), host("a"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), mode(t, s.path))

	touched := storeOf(t, nil)
	require.NoError(t, os.Chmod(touched.path, 0o644))
	require.NoError(t, create(t.Context(), touched))
	assert.Equal(t, fs.FileMode(0o600), mode(t, touched.path))
}

func TestAFileThatCannotBeReadIsLeftAlone(t *testing.T) {
	const page = 4096
	sound := read(t, "testdata/format1.db")
	for name, c := range map[string]struct {
		data   []byte
		reason string
	}{
		"a short text":     {[]byte("host {}"), "damaged"},
		"a long text":      {bytes.Repeat([]byte("host {}\n"), 5000), "damaged"},
		"cut short":        {sound[:3*page], "damaged"},
		"no head pages":    {slices.Concat(make([]byte, 2*page), sound[2*page:]), "damaged"},
		"only head pages":  {slices.Concat(sound[:2*page], make([]byte, len(sound)-2*page)), "damaged"},
		"another database": {edited(t, func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte(headBucket)) }), "not a store"},
		"a newer format":   {edited(t, func(tx *bbolt.Tx) error { return tx.Bucket([]byte(headBucket)).Put([]byte("format"), []byte("2")) }), "upgrade"},
	} {
		s := storeOf(t, c.data)
		_, err := s.Changes(t.Context(), 0)
		for _, err := range []error{err, create(t.Context(), s), s.SetExpiring(t.Context(), host("a"), nil, time.Hour), s.Watch(t.Context(), func() {})} {
			assert.ErrorContains(t, err, c.reason, name)
			assert.ErrorContains(t, err, s.path, name)
		}
		assert.True(t, bytes.Equal(c.data, read(t, s.path)), name)
	}
	assert.ErrorContains(t, create(t.Context(), New(t.TempDir())), "not a regular file")
}

func TestADamagedPageKeepsNoLock(t *testing.T) {
	const page = 4096
	sound, failures := read(t, "testdata/format1.db"), 0
	for start := 2 * page; start < len(sound); start += page {
		damaged := bytes.Clone(sound)
		clear(damaged[start : start+page])
		s := storeOf(t, damaged)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		if err := create(ctx, s); err != nil {
			failures++
			assert.ErrorIs(t, err, errDamaged)
			assert.True(t, bytes.Equal(damaged, read(t, s.path)))
			require.NoError(t, os.WriteFile(s.path, sound, 0o600))
			assert.NoError(t, create(ctx, s), "once it is repaired in place")
		}
		cancel()
	}
	assert.GreaterOrEqual(t, failures, 2, "the root and the list of free pages")
}

func TestWaitingForTheLockEndsWithTheContext(t *testing.T) {
	s := storeOf(t, read(t, "testdata/format1.db"))
	other, err := bbolt.Open(s.path, 0o600, nil)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	assert.ErrorIs(t, create(ctx, s), context.DeadlineExceeded)
	time.AfterFunc(20*time.Millisecond, func() { other.Close() })
	assert.NoError(t, create(t.Context(), s))
}

func TestAWatchSeesAnOldFileChange(t *testing.T) {
	s := storeOf(t, read(t, "testdata/format1.db"))
	require.NoError(t, os.Chtimes(s.path, time.Time{}, time.Now().Add(-time.Hour)))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	steps := []func(){
		func() { assert.NoError(t, create(ctx, New(s.path))) },
		func() { assert.NoError(t, os.Remove(s.path)) },
		cancel,
	}
	err := s.Watch(ctx, func() {
		steps[0]()
		steps = steps[1:]
	})
	assert.ErrorIs(t, err, context.Canceled)
}

func TestExpiredKeysLeaveTheFile(t *testing.T) {
	s := storeOf(t, edited(t, func(tx *bbolt.Tx) (err error) {
		for i := 0; i < 500 && err == nil; i++ {
			err = tx.Bucket([]byte(expiringBucket)).Put([]byte("old/"+strconv.Itoa(i)), record(int64(1), nil))
		}
		return err
	}))
	require.NoError(t, s.SetExpiring(t.Context(), host("a"), nil, time.Hour))
	require.NoError(t, s.view(t.Context(), func(tx transaction) error {
		assert.Equal(t, 2, tx.bucket(expiringBucket).Stats().KeyN)
		return nil
	}))
}
