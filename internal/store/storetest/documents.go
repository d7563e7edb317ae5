package storetest

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/store"
)

func newStoreIsEmpty(f *fixture) {
	changes := f.changes(0)
	assert.True(f, changes.Complete)
	assert.Zero(f, changes.Head.Revision)
	assert.Empty(f, changes.Documents)
	_, err := f.a.Get(f.ctx, key("a"))
	assert.ErrorIs(f, err, store.ErrNotFound)

	head, err := f.a.Commit(f.ctx, changes.Head, []store.Write{put("a", 0, "1")})
	require.NoError(f, err)
	assert.Equal(f, store.Revision(1), head.Revision)
	assert.NotEmpty(f, head.Identity)
	assert.Contains(f, []string{"", head.Identity}, changes.Head.Identity, "an identity never changes")
}

func documentsAreShared(f *fixture) {
	binary := "\x00\xff\r\n\\'\"1:"
	other := store.Write{Key: store.Key{Kind: "other", Name: "a"}, Data: []byte("another kind")}
	first := f.commit(put("a", 0, binary), store.Write{Key: key("empty")}, other)
	clear(other.Data) // the store has its own copy
	assert.Equal(f, contents{key("a"): {1, binary}, key("empty"): {1, ""}, other.Key: {1, "another kind"}}, f.contents())
	d, err := f.b.Get(f.ctx, key("a"))
	require.NoError(f, err)
	assert.Equal(f, store.Document{Key: key("a"), Version: 1, Data: []byte(binary)}, d)
	empty, err := f.b.Get(f.ctx, key("empty"))
	require.NoError(f, err)
	assert.Empty(f, empty.Data)

	second := f.commit(put("a", 1, "2"), remove("empty", 1))
	assert.Equal(f, store.Head{Identity: first.Identity, Revision: 2}, second)
	assert.Equal(f, binary, string(d.Data), "data is never changed in place")
	_, err = f.b.Get(f.ctx, key("empty"))
	assert.ErrorIs(f, err, store.ErrNotFound)

	late, err := f.client().Changes(f.ctx, 0)
	require.NoError(f, err)
	assert.Equal(f, second, late.Head)
	assert.Equal(f, contents{key("a"): {2, "2"}, other.Key: {1, "another kind"}}, contents{}.after(late))
}

func commitIsAllOrNothing(f *fixture) {
	f.commit(put("a", 0, "1"), put("b", 0, "1"))
	head := f.commit(put("a", 1, "2"))
	before := f.contents()
	for what, failing := range map[string]store.Write{
		"creating what exists":     put("a", 0, "x"),
		"an old version":           put("a", 1, "x"),
		"a later version":          put("a", 3, "x"),
		"updating what is absent":  put("absent", 1, "x"),
		"deleting an old version":  remove("a", 1),
		"deleting without version": remove("a", 0),
		"deleting what is absent":  remove("absent", 2),
		"checking an old version":  check("a", 1),
		"checking for absence":     check("a", 0),
		"checking what is absent":  check("absent", 1),
	} {
		_, err := f.b.Commit(f.ctx, head, []store.Write{put("new", 0, "x"), failing, remove("b", 1)})
		assert.ErrorIs(f, err, store.ErrConflict, what)
	}
	assert.Equal(f, head, f.changes(0).Head)
	assert.Equal(f, before, f.contents())

	next := f.commit(check("a", 2), check("absent", 0), remove("never", 0))
	assert.Equal(f, head.Revision+1, next.Revision)
	assert.Equal(f, before, f.contents(), "a check writes nothing")
}

func versionIsNeverReused(f *fixture) {
	f.commit(put("a", 0, "1"))
	f.commit(remove("a", 1))
	for _, version := range []store.Revision{1, 2} {
		_, err := f.b.Commit(f.ctx, store.Head{}, []store.Write{put("a", version, "x")})
		assert.ErrorIs(f, err, store.ErrConflict)
	}
	f.commit(put("a", 0, "1"))
	_, err := f.b.Commit(f.ctx, store.Head{}, []store.Write{put("a", 1, "x")})
	assert.ErrorIs(f, err, store.ErrConflict)
	assert.Equal(f, contents{key("a"): {3, "1"}}, f.contents())
}

func anotherHeadIsRefused(f *fixture) {
	_, err := f.b.Commit(f.ctx, store.Head{Identity: "earlier", Revision: 1}, []store.Write{put("a", 0, "x")})
	assert.ErrorIs(f, err, store.ErrReplaced, "the store was emptied")

	first := f.commit(put("a", 0, "1"))
	head := f.commit(put("a", 1, "2"))
	for _, seen := range []store.Head{{Identity: "another", Revision: 1}, {Identity: head.Identity, Revision: 3}} {
		for _, write := range []store.Write{put("a", 2, "would do"), put("a", 7, "conflicts too")} {
			_, err := f.b.Commit(f.ctx, seen, []store.Write{write})
			assert.ErrorIs(f, err, store.ErrReplaced, "after %v", seen)
		}
	}
	assert.Equal(f, contents{key("a"): {2, "2"}}, f.contents())

	for i, seen := range []store.Head{head, first, {Identity: "another, but empty"}} {
		_, err := f.b.Commit(f.ctx, seen, []store.Write{put(strconv.Itoa(i), 0, "x")})
		assert.NoError(f, err, "after %v", seen)
	}
}

func numbered(n int) []store.Write {
	writes := make([]store.Write, n)
	for i := range writes {
		writes[i] = put(strconv.Itoa(i), 0, "x")
	}
	return writes
}

func limitsHold(f *fixture) {
	largest := make([]byte, store.MaxDocumentSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(largest) // it cannot fail
	for what, writes := range map[string][]store.Write{
		"no writes":        nil,
		"too many writes":  numbered(store.MaxWrites + 1),
		"one key twice":    {put("a", 0, "1"), check("a", 0)},
		"a large document": {put("a", 0, "1"), put("b", 0, string(largest)+"x")},
		"no name":          {put("", 0, "x")},
		"a long name":      {put(strings.Repeat("n", store.MaxNameLength+1), 0, "x")},
		"a name with NUL":  {put("a\x00b", 0, "x")},
		"not UTF-8":        {put("\xff", 0, "x")},
		"no kind":          {{Key: store.Key{Name: "a"}}},
		"a kind with /":    {{Key: store.Key{Kind: "a/b", Name: "c"}}},
	} {
		_, err := f.a.Commit(f.ctx, store.Head{}, writes)
		assert.ErrorIs(f, err, store.ErrInvalid, what)
	}
	assert.Zero(f, f.changes(0).Head.Revision)

	f.commit(append(numbered(50), store.Write{Key: key("large"), Data: largest})...)
	d, err := f.b.Get(f.ctx, key("large"))
	require.NoError(f, err)
	assert.True(f, bytes.Equal(largest, d.Data), "the largest document comes back whole")
	assert.Len(f, f.changes(0).Documents, 51)
}

func oddNames() []string {
	return []string{
		"a", "A", "a ", "a/b", "a/b/", "a:b", "a%2Fb", "*.example.com", "_.example.com", "*", "..", "-", "{tag}", "%", `'; --`, `"\`, "NULL",
		"line\nbreak", "b\u00fccher", "bu\u0308cher", "\U0001f30a", "revision",
		strings.Repeat("n", store.MaxNameLength), strings.Repeat("n", store.MaxNameLength-1) + "m",
	}
}

func oddNamesStayApart(f *fixture) {
	f.commit(put("first", 0, ""))
	var writes []store.Write
	want, wantExpiring := contents{key("first"): {1, ""}}, map[string][]byte{}
	for _, name := range oddNames() {
		writes = append(writes, put(name, 0, name))
		want[key(name)], wantExpiring[name] = entry{2, name}, []byte(name)
		require.NoError(f, f.a.SetExpiring(f.ctx, key(name), []byte(name), 10*patience))
		assert.True(f, f.acquire(f.a, name, "holder of "+name, 10*patience), "the lease %q", name)
	}
	f.commit(writes...)
	assert.Equal(f, want, f.contents())
	assert.Equal(f, want, contents{key("first"): {1, ""}}.after(f.changes(1)))
	assert.Equal(f, wantExpiring, f.listExpiring("test"))
	for _, name := range oddNames() {
		d, err := f.b.Get(f.ctx, key(name))
		assert.NoError(f, err)
		assert.Equal(f, name, string(d.Data))
	}

	// A client's request may name what is read.
	for _, name := range []string{"", "a\x00", "\xff", strings.Repeat("n", 40_000)} {
		_, err := f.b.Get(f.ctx, key(name))
		assert.ErrorIs(f, err, store.ErrNotFound)
		_, err = f.b.GetExpiring(f.ctx, key(name))
		assert.ErrorIs(f, err, store.ErrNotFound)
	}
}

// Writers count up in two documents from the store's first moment on, while a reader follows.
func concurrentCommitsAreSerial(f *fixture) {
	const writers, each = 4, 8
	group, ctx := errgroup.WithContext(f.ctx)
	for writer := range writers {
		s := f.a
		if writer >= 2 {
			s = f.client()
		}
		group.Go(func() error {
			for done := 0; done < each; {
				d, err := s.Get(ctx, key("left"))
				if err != nil && !errors.Is(err, store.ErrNotFound) {
					return err
				}
				count := string(d.Data) + "x"
				_, err = s.Commit(ctx, store.Head{}, []store.Write{put("left", d.Version, count), put("right", d.Version, count)})
				if err == nil {
					done++
				} else if !errors.Is(err, store.ErrConflict) {
					return err
				}
			}
			return nil
		})
	}
	group.Go(func() error {
		known := contents{}
		for at := store.Revision(0); at < writers*each; {
			changes, err := f.b.Changes(ctx, at)
			if err != nil {
				return err
			}
			at = changes.Head.Revision
			want := entry{at, strings.Repeat("x", int(at))}
			if known.after(changes); !assert.Equal(f, []entry{want, want}, []entry{known[key("left")], known[key("right")]}) {
				return errors.New("the changes are not of one head")
			}
		}
		return nil
	})
	require.NoError(f, group.Wait())

	// Commits to different documents never conflict, and each has a revision of its own.
	var (
		apart     errgroup.Group
		revisions [writers]store.Revision
	)
	for i, s := range []store.Store{f.a, f.a, f.b, f.client()} {
		apart.Go(func() error {
			head, err := s.Commit(f.ctx, store.Head{}, []store.Write{put(strconv.Itoa(i), 0, "x")})
			revisions[i] = head.Revision - writers*each
			return err
		})
	}
	require.NoError(f, apart.Wait())
	assert.ElementsMatch(f, []store.Revision{1, 2, 3, 4}, revisions)
}

func largestCommitFits(f *fixture) {
	writes := numbered(store.MaxWrites)
	f.commit(writes...)
	assert.Len(f, f.contents(), store.MaxWrites)
	for i := range writes {
		writes[i] = remove(writes[i].Name, 1)
	}
	f.commit(writes...)
	assert.Len(f, f.changes(1).Deleted, store.MaxWrites)
	assert.Empty(f, f.contents())
}
