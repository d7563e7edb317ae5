//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/kubernetes"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

// clusterStoreRBAC returns the manual's Role for a store in a namespace, bound to the account sluice/sluice.
func clusterStoreRBAC(t *testing.T, namespace string) string {
	page, err := os.ReadFile("../../docs/kubernetes.md")
	require.NoError(t, err)
	match := regexp.MustCompile("(?s)## The store.*?```yaml\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, match)
	return strings.ReplaceAll(string(match[1]), "metadata: {namespace: sluice,", "metadata: {namespace: "+namespace+",")
}

// clusterStore is a namespace of its own, which clients reach with the documented rights.
type clusterStore struct {
	t                     *testing.T
	cluster               *testbed.Cluster
	kubeconfig, namespace string
}

func TestTheClusterStore(t *testing.T) {
	cluster := testbed.Start(t)
	kubeconfig := cluster.NewAccount("sluice", "sluice")
	empty := func(t *testing.T) clusterStore {
		c := clusterStore{t, cluster, kubeconfig, strings.ToLower(rand.Text())}
		cluster.Apply("apiVersion: v1\nkind: Namespace\nmetadata: {name: \""+c.namespace+"\"}", clusterStoreRBAC(t, c.namespace))
		probe := c.open()
		harness.Await(t, "the Role is in force", func() bool {
			_, err := probe.Changes(t.Context(), 0)
			return err == nil
		})
		return c
	}
	t.Run("keeps the contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) func() store.Store { return empty(t).open })
	})
	for name, test := range map[string]func(clusterStore, *testing.T){
		"compacts under writers and readers":       clusterStore.compactsUnderLoad,
		"takes thousands of documents at once":     clusterStore.takesALargeCommit,
		"sweeps what a crashed writer left":        clusterStore.sweepsLeftovers,
		"lets a slow writer outlast a sweep":       clusterStore.fencesASlowWriter,
		"drops a compaction that was overtaken":    clusterStore.dropsAnOvertakenCompaction,
		"sweeps expired keys":                      clusterStore.sweepsExpiredKeys,
		"sweeps abandoned leases":                  clusterStore.sweepsAbandonedLeases,
		"needs few requests":                       clusterStore.needsFewRequests,
		"is a new one once its contents are gone":  clusterStore.isNewOnceEmptied,
		"reports a missing segment, and no subset": clusterStore.reportsAMissingSegment,
	} {
		t.Run(name, func(t *testing.T) { test(empty(t), t) })
	}
}

func (c clusterStore) open() store.Store {
	s, err := kubernetes.Open(c.namespace, c.kubeconfig)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { assert.NoError(c.t, s.Close()) })
	return s
}

// openThrough returns a client whose requests first go to pass, which may delay them or let them get lost.
func (c clusterStore) openThrough(pass func(*http.Request) bool) store.Store {
	config, err := clientcmd.BuildConfigFromFlags("", c.kubeconfig)
	require.NoError(c.t, err)
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: testbed.APIServer})
	forward.Transport, err = rest.TransportFor(config)
	require.NoError(c.t, err)
	forward.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) // a client that closes abandons its requests
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !pass(r) {
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	c.t.Cleanup(server.Close)
	c.kubeconfig = filepath.Join(c.t.TempDir(), "kubeconfig")
	require.NoError(c.t, os.WriteFile(c.kubeconfig, fmt.Appendf(nil,
		"clusters: [{name: t, cluster: {server: %q}}]\ncontexts: [{name: t, context: {cluster: t}}]\ncurrent-context: t", server.URL), 0o600))
	return c.open()
}

// openHeld returns a client whose nth update of the head waits for release.
func (c clusterStore) openHeld(nth int32) (s store.Store, awaitHeld, release func()) {
	var updates atomic.Int32
	awaitHeld = func() { harness.Await(c.t, "the update is held", func() bool { return updates.Load() >= nth }) }
	released, release := context.WithCancel(c.t.Context())
	return c.openThrough(func(r *http.Request) bool {
		if r.Method == http.MethodPut && updates.Add(1) == nth {
			<-released.Done()
		}
		return true
	}), awaitHeld, release
}

func (c clusterStore) kubectl(args ...string) string {
	return c.cluster.Kubectl(append(args, "--namespace", c.namespace)...)
}

func (c clusterStore) secrets(role string) []string {
	return strings.Fields(c.kubectl("get", "secrets", "--selector=sluice.ingress/store="+role, "--output=name"))
}

// headSize counts in base64.
func (c clusterStore) headSize() int {
	return len(c.kubectl("get", "secret", "sluice-head", "--output=jsonpath={.data.data}"))
}

// sweepOldSegments ages every segment, and has a new client sweep until only so many Secrets of segments are left.
func (c clusterStore) sweepOldSegments(left int) {
	c.kubectl("annotate", "secrets", "--selector=sluice.ingress/store=segment", "--overwrite", "sluice.ingress/expires=2000-01-01T00:00:00Z")
	require.NoError(c.t, c.open().SetExpiring(c.t.Context(), store.Key{Kind: "replica", Name: "sweeper"}, nil, time.Hour))
	harness.Await(c.t, "the leftovers are swept", func() bool { return len(c.secrets("segment")) == left })
}

// puts returns the writes that create documents, with data that does not compress.
func (clusterStore) puts(prefix string, count, size int) (writes []store.Write) {
	for i := range count {
		data := make([]byte, size)
		rand.Read(data)
		writes = append(writes, store.Write{Key: store.Key{Kind: "host", Name: fmt.Sprint(prefix, i)}, Data: data})
	}
	return writes
}

func (c clusterStore) commit(s store.Store, writes []store.Write) store.Head {
	c.t.Helper()
	head, err := s.Commit(c.t.Context(), store.Head{}, writes)
	require.NoError(c.t, err)
	return head
}

// requireHolds has a new client read everything.
func (c clusterStore) requireHolds(writes ...[]store.Write) {
	c.t.Helper()
	changes, err := c.open().Changes(c.t.Context(), 0)
	require.NoError(c.t, err)
	want, got := map[store.Key]string{}, map[store.Key]string{}
	for _, w := range slices.Concat(writes...) {
		want[w.Key] = string(w.Data)
	}
	for _, d := range changes.Documents {
		got[d.Key] = string(d.Data)
	}
	equal := maps.Equal(want, got) // a diff would run to megabytes
	require.True(c.t, equal, "%d documents are stored, which are not the %d written", len(got), len(want))
}

func (c clusterStore) compactsUnderLoad(t *testing.T) {
	const writers, rounds, keys = 3, 50, 7
	var writing sync.WaitGroup
	left := make([][]store.Write, writers)
	for writer := range writers {
		s := c.open()
		writing.Go(func() {
			live := map[store.Key]store.Write{}
			for round := range rounds {
				w := c.puts(fmt.Sprint(writer, "-", round%keys, "-"), 1, []int{100, 6000, 3000, 20_000}[round%4])[0]
				if w.Version = live[w.Key].Version; round%3 == 0 {
					w.Op = store.Delete
				}
				head, err := s.Commit(t.Context(), store.Head{}, []store.Write{w})
				if !assert.NoError(t, err) {
					return
				}
				w.Version = head.Revision
				if live[w.Key] = w; w.Op == store.Delete {
					delete(live, w.Key)
				}
			}
			left[writer] = slices.Collect(maps.Values(live))
		})
	}
	defer writing.Wait()

	reader, followed := c.open(), map[store.Key]store.Write{}
	for at := store.Revision(0); at < writers*rounds && !t.Failed(); {
		changes, err := reader.Changes(t.Context(), at)
		require.NoError(t, err)
		if changes.Complete {
			clear(followed)
		}
		for _, key := range changes.Deleted {
			delete(followed, key)
		}
		for _, d := range changes.Documents {
			followed[d.Key] = store.Write{Key: d.Key, Data: d.Data}
		}
		at = changes.Head.Revision
	}
	writing.Wait()
	c.requireHolds(slices.Collect(maps.Values(followed)))
	// Dozens were written. Each that stays weighs over twice all lighter ones, and all weigh about 1 MB at most.
	harness.Await(t, "few segments are left", func() bool { return len(c.secrets("segment")) <= 6 })
	c.requireHolds(left...)
	assert.Less(t, c.headSize(), 40<<10)
}

func (c clusterStore) takesALargeCommit(t *testing.T) {
	// Another writer commits before each of the first attempts.
	other, small := c.open(), c.puts("small", 4, 10)
	c.commit(other, small[:1])
	var attempts, uploads atomic.Int32
	s := c.openThrough(func(r *http.Request) bool {
		if r.Method == http.MethodPost {
			uploads.Add(1)
		} else if r.Method == http.MethodPut && attempts.Add(1) <= 3 {
			_, err := other.Commit(t.Context(), store.Head{}, small[attempts.Load():][:1])
			assert.NoError(t, err)
		}
		return true
	})
	large := c.puts("large", store.MaxWrites, 150)
	head := c.commit(s, large)
	assert.Equal(t, store.Revision(5), head.Revision)
	assert.Greater(t, uploads.Load(), int32(1), "it does not fit one Secret")
	assert.Len(t, c.secrets("segment"), int(uploads.Load()), "a lost race costs no upload")
	assert.Less(t, c.headSize(), 2<<10)
	c.requireHolds(small, large)
	d, err := other.Get(t.Context(), large[0].Key)
	require.NoError(t, err)
	assert.Equal(t, head.Revision, d.Version)

	for i := range large {
		large[i] = store.Write{Key: large[i].Key, Version: head.Revision, Op: store.Delete}
	}
	c.commit(other, large)
	harness.Await(t, "the deleted documents take no room", func() bool { return len(c.secrets("segment")) == 1 })
	c.requireHolds(small)
	changes, err := s.Changes(t.Context(), head.Revision)
	require.NoError(t, err)
	assert.True(t, changes.Complete || len(changes.Deleted) == len(large), "a reader that lags hears of the deletions")
}

func (c clusterStore) sweepsLeftovers(t *testing.T) {
	s, kept := c.open(), c.puts("kept", 100, 1000)
	c.commit(s, kept)
	named := c.secrets("segment")
	crashing := c.openThrough(func(r *http.Request) bool { return r.Method != http.MethodPut })
	_, err := crashing.Commit(t.Context(), store.Head{}, c.puts("lost", 100, 1000))
	require.Error(t, err)
	require.Len(t, c.secrets("segment"), 2)
	c.requireHolds(kept)

	again := c.puts("lost", 1, 10)
	assert.Equal(t, store.Revision(2), c.commit(s, again).Revision)
	c.sweepOldSegments(1)
	assert.Equal(t, named, c.secrets("segment"))
	c.requireHolds(kept, again)
}

func (c clusterStore) fencesASlowWriter(t *testing.T) {
	first, late := c.puts("first", 1, 10), c.puts("late", 100, 1000)
	c.commit(c.open(), first)
	slow, awaitHeld, release := c.openHeld(1)
	done := make(chan error, 1)
	go func() {
		_, err := slow.Commit(t.Context(), store.Head{}, late)
		done <- err
	}()
	awaitHeld()
	c.sweepOldSegments(0)
	release()
	require.NoError(t, <-done)
	c.requireHolds(first, late)
}

func (c clusterStore) dropsAnOvertakenCompaction(t *testing.T) {
	first, doomed := c.open(), c.puts("doomed", 1, 10_000)
	version := c.commit(first, doomed).Revision
	require.NoError(t, first.Close()) // so that it does not compact
	slow, awaitHeld, release := c.openHeld(2)
	kept := c.puts("kept", 2, 10_000)
	c.commit(slow, kept[:1])
	awaitHeld()

	// This compaction forgets the deletion, and the slow one still has the document.
	c.commit(c.open(), []store.Write{kept[1], {Key: doomed[0].Key, Version: version, Op: store.Delete}})
	harness.Await(t, "the head is compacted", func() bool { return c.headSize() < 2<<10 })
	release()
	harness.Await(t, "one segment is left", func() bool { return len(c.secrets("segment")) == 1 })
	c.requireHolds(kept)
}

func (c clusterStore) sweepsExpiredKeys(t *testing.T) {
	s, live := c.open(), store.Key{Kind: "replica", Name: "live"}
	require.NoError(t, s.SetExpiring(t.Context(), live, []byte("here"), time.Hour))
	require.NoError(t, s.SetExpiring(t.Context(), store.Key{Kind: "replica", Name: "dead"}, nil, time.Nanosecond))
	require.NoError(t, c.open().SetExpiring(t.Context(), live, []byte("here"), time.Hour))
	harness.Await(t, "the expired key is swept", func() bool { return len(c.secrets("expiring")) == 1 })
	value, err := s.GetExpiring(t.Context(), live)
	require.NoError(t, err)
	assert.Equal(t, "here", string(value))
}

func (c clusterStore) sweepsAbandonedLeases(t *testing.T) {
	acquire := func(s store.Store, lease, holder string, ttl time.Duration) bool {
		held, err := s.Acquire(t.Context(), lease, holder, ttl)
		require.NoError(t, err)
		return held
	}
	dead, s := c.open(), c.open()
	require.True(t, acquire(dead, "lasting", "dead", time.Hour))
	for _, lease := range []string{"abandoned", "wanted"} {
		require.True(t, acquire(dead, lease, "dead", time.Second))
	}
	require.NoError(t, dead.Close())
	require.False(t, acquire(s, "abandoned", "live", time.Hour))
	harness.Await(t, "a takeover sets off a sweep", func() bool { return acquire(s, "wanted", "live", time.Hour) })
	harness.Await(t, "the abandoned lease is swept", func() bool {
		left := strings.Fields(c.kubectl("get", "leases", `--output=jsonpath={.items[*].metadata.annotations.sluice\.ingress/lease}`))
		return slices.Equal([]string{"lasting", "wanted"}, slices.Sorted(slices.Values(left)))
	})
}

func (c clusterStore) needsFewRequests(t *testing.T) {
	var reads, writes atomic.Int32
	s, other := c.openThrough(func(r *http.Request) bool {
		if r.Method == http.MethodGet {
			reads.Add(1)
		} else {
			writes.Add(1)
		}
		return true
	}), c.open()
	before := c.commit(other, c.puts("old", 1000, 100))
	c.commit(other, c.puts("new", 1, 1000))
	changes, err := s.Changes(t.Context(), before.Revision)
	require.NoError(t, err)
	assert.Len(t, changes.Documents, 1)
	assert.Equal(t, int32(1), reads.Load(), "to read a recent change")

	c.commit(s, c.puts("own", 1, 1000))
	assert.Equal(t, int32(1), writes.Swap(0), "for a small commit")
	heartbeat := store.Key{Kind: "replica", Name: "one"}
	require.NoError(t, other.SetExpiring(t.Context(), heartbeat, []byte("1"), time.Hour))
	require.NoError(t, s.SetExpiring(t.Context(), heartbeat, []byte("2"), time.Hour))
	assert.Equal(t, int32(1), writes.Load(), "for a heartbeat")
}

func (c clusterStore) isNewOnceEmptied(t *testing.T) {
	s := c.open()
	old := c.commit(s, c.puts("old", 100, 1000))
	c.requireHoldsAs(s, 100)
	c.kubectl("delete", "secrets", "--all")

	fresh := c.puts("old", 1, 10)
	_, err := s.Commit(t.Context(), old, fresh)
	assert.ErrorIs(t, err, store.ErrReplaced)
	assert.NotEqual(t, old.Identity, c.commit(s, fresh).Identity)
	c.requireHoldsAs(s, 1)
}

// requireHoldsAs asks a client that may remember earlier contents.
func (c clusterStore) requireHoldsAs(s store.Store, count int) {
	c.t.Helper()
	changes, err := s.Changes(c.t.Context(), 0)
	require.NoError(c.t, err)
	require.Len(c.t, changes.Documents, count)
}

func (c clusterStore) reportsAMissingSegment(t *testing.T) {
	c.commit(c.open(), c.puts("host", 100, 1000))
	part := c.secrets("segment")[0]
	c.kubectl("delete", part)
	_, err := c.open().Changes(t.Context(), 0)
	assert.ErrorContains(t, err, "restore the Secret "+strings.TrimPrefix(part, "secret/"))
}
