//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/open"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// backendHistory is how many commits Redis and PostgreSQL remember.
const backendHistory = 1000

func openBackend(t *testing.T, url string) store.Store {
	t.Helper()
	s, err := open.Store(url, open.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func backendWrite(name string) []store.Write {
	return []store.Write{{Key: store.Key{Kind: "test", Name: name}, Data: []byte(name)}}
}

func commitToBackend(t *testing.T, s store.Store, name string) store.Head {
	t.Helper()
	head, err := s.Commit(t.Context(), store.Head{}, backendWrite(name))
	require.NoError(t, err)
	return head
}

// awaitBackend returns all that a store holds, once it answers.
func awaitBackend(t *testing.T, s store.Store) (changes store.Changes) {
	t.Helper()
	harness.Await(t, "the store answers", func() bool {
		var err error
		changes, err = s.Changes(t.Context(), 0)
		return err == nil
	})
	return changes
}

// watchBackend returns once a watch listens.
func watchBackend(t *testing.T, s store.Store) (calls *atomic.Int64, ended <-chan error) {
	t.Helper()
	calls = new(atomic.Int64)
	result := make(chan error, 1)
	go func() { result <- s.Watch(t.Context(), func() { calls.Add(1) }) }()
	harness.Await(t, "the watch listens", func() bool { return calls.Load() > 0 })
	return calls, result
}

func runBackendContract(t *testing.T, newURL func() string) {
	backend := func(t *testing.T) func() store.Store {
		url := newURL()
		return func() store.Store {
			s, err := open.Store(url, open.Options{})
			require.NoError(t, err)
			return s
		}
	}
	storetest.Run(t, backend)
	storetest.RunHistory(t, backend, backendHistory)
}

func TestBackendRedisKeepsTheContract(t *testing.T) {
	t.Parallel()
	// A cluster refuses a script whose keys are in several slots.
	_, bus, err := net.SplitHostPort(harness.ReserveAddress(t))
	require.NoError(t, err)
	db := testbed.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", bus)
	db.Exec("CLUSTER", "ADDSLOTSRANGE", "0", "16383")
	harness.Await(t, "the cluster is up", func() bool { return strings.Contains(db.Exec("CLUSTER", "INFO"), "cluster_state:ok") })
	runBackendContract(t, func() string { return db.URL() + "?prefix=" + rand.Text() })
}

func TestBackendPostgresKeepsTheContract(t *testing.T) {
	t.Parallel()
	db := testbed.StartPostgres(t, "--default_transaction_isolation=serializable")
	runBackendContract(t, func() string {
		name := "test_" + strings.ToLower(rand.Text())
		db.Exec("CREATE DATABASE " + name)
		return db.URL() + "&dbname=" + name
	})
}

func TestBackendHealsAfterARestart(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		s := openBackend(t, db.URL())
		head := commitToBackend(t, s, "a")
		_, ended := watchBackend(t, s)
		db.Stop()
		assert.Error(t, <-ended)
		for range 10 {
			_, err := s.Commit(t.Context(), head, backendWrite("b"))
			require.ErrorContains(t, err, db.Address)
		}

		db.Start()
		assert.Equal(t, head, awaitBackend(t, s).Head)
		calls, _ := watchBackend(t, s)
		commitToBackend(t, s, "b")
		harness.Await(t, "the watch sees the commit", func() bool { return calls.Load() > 1 })

		db.Wipe()
		assert.NotEqual(t, head.Identity, awaitBackend(t, s).Head.Identity)
		commitToBackend(t, s, "c")
		_, err := s.Commit(t.Context(), head, backendWrite("d"))
		assert.ErrorIs(t, err, store.ErrReplaced)
	})
}

func TestBackendThatHangsHoldsNoCaller(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		s, closing := openBackend(t, db.URL()), openBackend(t, db.URL())
		head := commitToBackend(t, s, "a")
		awaitBackend(t, closing)
		_, ended := watchBackend(t, s)
		db.Freeze()

		// A cancellation without a deadline is the harder case for a client library.
		ctx, cancel := context.WithCancel(t.Context())
		defer time.AfterFunc(200*time.Millisecond, cancel).Stop()
		start := time.Now()
		var calls sync.WaitGroup
		for _, client := range []store.Store{s, s, closing, openBackend(t, db.URL())} {
			calls.Go(func() {
				_, err := client.Changes(ctx, 0)
				assert.ErrorIs(t, err, context.Canceled)
			})
			calls.Go(func() { assert.ErrorIs(t, client.Watch(ctx, func() {}), context.Canceled) })
		}
		calls.Wait()
		assert.NoError(t, closing.Close())
		assert.Less(t, time.Since(start), wire.Patience)

		assert.Error(t, <-ended, "a watch notices the silence")
		db.Thaw()
		assert.Equal(t, head, awaitBackend(t, s).Head)
	})
}

func TestBackendWatchOutlastsSilence(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		s := openBackend(t, db.URL())
		calls, ended := watchBackend(t, s)
		harness.Await(t, "the watch has pinged", func() bool {
			time.Sleep(250 * time.Millisecond) // each look starts a process
			if strings.HasPrefix(db.URL(), "redis") {
				return strings.Contains(db.Exec("CLIENT", "LIST"), "cmd=ping")
			}
			return db.Exec("SELECT count(*) FROM pg_stat_activity WHERE query = '-- ping'") == "1"
		})
		assert.Equal(t, int64(1), calls.Load())
		commitToBackend(t, s, "a")
		harness.Await(t, "the watch sees the commit", func() bool { return calls.Load() == 2 })
		assert.Empty(t, ended)
	})
}

// startBackendRelay passes bytes to and from a server. While lose is set, it hangs up in place of the next reply.
func startBackendRelay(t *testing.T, server string, lose *atomic.Bool) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn, drop func() bool) {
		defer to.Close()
		buffer := make([]byte, 64<<10)
		for n, err := from.Read(buffer); err == nil && !drop(); n, err = from.Read(buffer) {
			_, _ = to.Write(buffer[:n]) // the other direction notices
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := net.Dial("tcp", server); err == nil {
				go pass(upstream, client, func() bool { return false })
				go pass(client, upstream, func() bool { return lose.Swap(false) })
			}
		}
	}()
	return listener.Addr().String()
}

func TestBackendNeverRepeatsACommitWhoseReplyIsLost(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		var lose atomic.Bool
		url := strings.Replace(db.URL(), db.Address, startBackendRelay(t, db.Address, &lose), 1)
		s, direct := openBackend(t, url), openBackend(t, db.URL())
		// On a slow machine the reply that is lost may be to a check of the connection.
		harness.Await(t, "a commit has lost its reply", func() bool {
			awaitBackend(t, s)
			before := commitToBackend(t, s, rand.Text())
			lose.Store(true)
			repeatable := []store.Write{{Key: store.Key{Kind: "test", Name: "absent"}, Op: store.Check}}
			_, err := s.Commit(t.Context(), before, repeatable)
			applied := awaitBackend(t, direct).Head.Revision - before.Revision
			require.LessOrEqual(t, applied, store.Revision(1))
			return err != nil && applied == 1
		})
	})
}

func TestBackendOfANewerFormatIsLeftAlone(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		s := openBackend(t, db.URL())
		head := commitToBackend(t, s, "a")
		setFormat := func(format string) {
			if strings.HasPrefix(db.URL(), "redis") {
				db.Exec("HSET", "{sluice}:documents", "format", format)
			} else {
				db.Exec("UPDATE sluice_head SET format = " + format)
			}
		}
		setFormat("2")
		_, err := s.Changes(t.Context(), 0)
		assert.ErrorContains(t, err, "upgrade")
		_, err = s.Commit(t.Context(), head, backendWrite("b"))
		assert.ErrorContains(t, err, "upgrade")
		setFormat("1")
		assert.Equal(t, head, awaitBackend(t, s).Head)
	})
}

func TestBackendThatLagsAsAStandbyIsNotTakenForRolledBack(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *testbed.Database) {
		head := commitToBackend(t, openBackend(t, db.URL()), "a")
		db.Demote()
		_, err := openBackend(t, db.URL()).Changes(t.Context(), head.Revision+1)
		require.Error(t, err)
		assert.Regexp(t, "is a replica|standby", err.Error())
	})
}

func TestBackendRedisListsEverythingPastADamagedJournal(t *testing.T) {
	t.Parallel()
	db := testbed.StartRedis(t)
	s := openBackend(t, db.URL())
	head := commitToBackend(t, s, "a")
	commitToBackend(t, s, "b")
	for _, damage := range [][]string{{"HSET", "{sluice}:documents", "#2", "["}, {"HDEL", "{sluice}:documents", "#2"}} {
		db.Exec(damage...)
		changes, err := s.Changes(t.Context(), head.Revision)
		require.NoError(t, err)
		assert.True(t, changes.Complete)
		assert.Len(t, changes.Documents, 2)
	}
}

func TestBackendPostgresFlushesEachCommit(t *testing.T) {
	t.Parallel()
	db := testbed.StartPostgres(t, "--synchronous_commit=off")
	s := openBackend(t, db.URL())
	awaitBackend(t, s)
	db.Exec("ALTER TABLE sluice_documents ADD written_under text DEFAULT current_setting('synchronous_commit')")
	commitToBackend(t, s, "a")
	assert.Equal(t, "on", db.Exec("SELECT written_under FROM sluice_documents"))
}

func TestBackendRedisUnderLimits(t *testing.T) {
	t.Parallel()
	db := testbed.StartRedis(t)
	db.Exec("ACL", "SETUSER", "app", "on", ">hunter@2", "~{sluice}:*", "resetchannels", "+@all", "-@dangerous")
	_, err := openBackend(t, "redis://app:hunter3@"+db.Address).Changes(t.Context(), 0)
	require.ErrorContains(t, err, "WRONGPASS")
	assert.NotContains(t, err.Error(), "hunter")

	s := openBackend(t, "redis://app:hunter%402@"+db.Address)
	head := commitToBackend(t, s, "a")
	assert.ErrorContains(t, s.Watch(t.Context(), func() {}), "NOPERM")
	assert.Empty(t, awaitBackend(t, openBackend(t, db.URL()+"/1")).Documents, "another database")
	assert.Empty(t, awaitBackend(t, openBackend(t, db.URL()+"?prefix=other")).Documents, "another prefix")

	db.Exec("CONFIG", "SET", "maxmemory", "1")
	_, err = s.Commit(t.Context(), head, append([]store.Write{{Key: backendWrite("a")[0].Key, Version: 1, Op: store.Delete}}, backendWrite("b")...))
	assert.ErrorContains(t, err, "OOM")
	assert.Equal(t, []store.Document{{Key: backendWrite("a")[0].Key, Version: 1, Data: []byte("a")}}, awaitBackend(t, s).Documents)
	db.Exec("CONFIG", "SET", "maxmemory", "0")

	db.Exec("HSET", "{sluice}:documents", "test/a", "edited by hand")
	damaged := awaitBackend(t, s).Documents[0]
	_, err = s.Commit(t.Context(), head, []store.Write{{Key: damaged.Key, Version: damaged.Version, Op: store.Delete}})
	assert.NoError(t, err, "a damaged value can be deleted")
}

func TestBackendPostgresMakesItsTablesAgain(t *testing.T) {
	t.Parallel()
	db := testbed.StartPostgres(t)
	clients := []store.Store{openBackend(t, db.URL()), openBackend(t, db.URL()), openBackend(t, db.URL())}
	head := commitToBackend(t, clients[0], "a")
	for _, loss := range []string{
		"DROP TABLE sluice_head, sluice_documents, sluice_expiring", "DROP TABLE sluice_documents",
		"TRUNCATE sluice_head, sluice_documents", "DROP TABLE sluice_head",
	} {
		db.Exec(loss)
		var writing sync.WaitGroup
		for _, s := range clients {
			writing.Go(func() {
				_, err := s.Commit(t.Context(), store.Head{}, backendWrite(rand.Text()))
				assert.NoError(t, err, loss)
			})
		}
		writing.Wait()
		_, err := clients[0].Commit(t.Context(), head, backendWrite("b"))
		assert.ErrorIs(t, err, store.ErrReplaced, loss)
		head = awaitBackend(t, clients[0]).Head
	}

	db.Exec("DROP TABLE sluice_expiring")
	require.NoError(t, clients[0].SetExpiring(t.Context(), store.Key{Kind: "test", Name: "a"}, nil, time.Hour))
	assert.Equal(t, head, awaitBackend(t, clients[0]).Head, "no document was lost")
}

func TestBackendPostgresReadsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	const documents, commits = 10_000, 20
	db := testbed.StartPostgres(t)
	// A session reports its counts when it ends.
	rowsReadAfter := func(session func(store.Store)) int {
		s := openBackend(t, db.URL())
		session(s)
		require.NoError(t, s.Close())
		harness.Await(t, "the sessions have ended", func() bool {
			return db.Exec("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'sluice'") == "0"
		})
		rows, err := strconv.Atoi(db.Exec("SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'sluice_documents'"))
		require.NoError(t, err)
		return rows
	}
	var writes []store.Write
	for i := range documents {
		writes = append(writes, backendWrite(fmt.Sprint(i))...)
	}
	before := rowsReadAfter(func(s store.Store) {
		_, err := s.Commit(t.Context(), store.Head{}, writes)
		require.NoError(t, err)
	})
	for round, statistics := range []string{"SELECT 'none yet'", "ANALYZE"} {
		db.Exec(statistics)
		after := rowsReadAfter(func(s store.Store) {
			for _, w := range writes[round*commits:][:commits] {
				head, err := s.Commit(t.Context(), store.Head{}, []store.Write{{Key: w.Key, Version: 1, Op: store.Delete}})
				require.NoError(t, err)
				changes, err := s.Changes(t.Context(), head.Revision-1)
				require.NoError(t, err)
				require.Equal(t, []store.Key{w.Key}, changes.Deleted)
			}
		})
		assert.Less(t, after-before, documents/2, statistics)
		before = after
	}
}
