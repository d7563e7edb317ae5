package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/store/memory"
)

func TestClientReadsAndWrites(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.SetTokens("full", "")
	c := f.listen("full")

	_, err := c.PutRoute(ctx, "*.app.test", site("one"), client.WriteOptions{})
	require.NoError(t, err)
	object, err := c.Get(ctx, "Route", "*.app.test")
	require.NoError(t, err)
	read := client.WriteOptions{IfMatch: object.Metadata.ResourceVersion}
	outcome, err := c.Apply(ctx, []byte(routeManifest("*.app.test", site("two"))), read)
	require.NoError(t, err)
	assert.Equal(t, []client.Result{{Kind: "Route", Name: "*.app.test", Action: "configured", ResourceVersion: "2"}}, outcome.Results)

	_, err = c.Delete(ctx, "Route", "*.app.test", read)
	var refusal *client.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, 412, refusal.StatusCode)
	assert.Equal(t, "route/*.app.test", refusal.Details.Object)

	status, err := c.Status(ctx)
	require.NoError(t, err)
	assert.EqualValues(t, 2, status.Store.Revision)
	hosts, err := c.Hosts(ctx)
	require.NoError(t, err)
	assert.Equal(t, f.proxy.Hosts(), hosts.Items)
	explanation, err := c.Explain(ctx, "POST", "http://a.test/?x=1&y", http.Header{"X-A": {"1", "2"}})
	require.NoError(t, err)
	assert.Equal(t, "POST http://a.test/?x=1&y map[X-A:[1 2]]", explanation.URL)
	stats, err := c.Stats(ctx, 30*time.Second)
	require.NoError(t, err)
	assert.InDelta(t, 30, stats.WindowSeconds, 0)
}

func TestClientDoesNotTakeAnotherServersAnswerForAWrite(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"ok": true}`) }))
	defer other.Close()
	c, err := client.New(other.URL, "")
	require.NoError(t, err)
	_, err = c.PutRoute(t.Context(), "a.test", site("a"), client.WriteOptions{})
	assert.ErrorContains(t, err, "UNEXPECTED_ANSWER")
}

func TestStreamEndsOnClose(t *testing.T) {
	f, events := newFixture(t), 0
	err := f.listen("").StreamStats(t.Context(), time.Minute, func(stats client.Stats) {
		assert.InDelta(t, 60, stats.WindowSeconds, 0)
		if events++; events == 2 {
			f.Close()
		}
	})
	assert.Error(t, err)
	assert.GreaterOrEqual(t, events, 2)
}

func TestStreamsAreBoundedAndEndWithTheirToken(t *testing.T) {
	f := newFixture(t)
	f.SetTokens("full", "read")
	c := f.listen("read")
	opened, ended := make(chan struct{}, maxStreams), make(chan error, maxStreams)
	for range maxStreams {
		go func() {
			first := true
			ended <- c.StreamStats(t.Context(), time.Minute, func(client.Stats) {
				if first {
					opened <- struct{}{}
				}
				first = false
			})
		}()
		<-opened
	}
	assert.ErrorContains(t, c.StreamStats(t.Context(), time.Minute, nil), "TOO_MANY_STREAMS")
	f.SetTokens("full", "")
	for range maxStreams {
		<-ended
	}
	assertReply(t, f.do("HEAD /api/v1/stats/stream", "", "Authorization: Bearer full"), 200)
}

func TestReplicaIsAskedWithoutTheAdminTokenButOnlyForItself(t *testing.T) {
	shared := memory.New()
	asker, asked := newReplica(t, shared), newReplica(t, shared)
	asked.SetTokens("full", "")
	var seen atomic.Value
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		seen.Store(r.Header.Get("Authorization"))
		asked.http.Handler.ServeHTTP(w, r)
	}))
	defer listener.Close()
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, f := range []*fixture{asker, asked} {
		f.options.Roster = replica.NewRoster(f.options.Mirror, func() report.Replica {
			if f == asked && seen.Load() == nil {
				return report.Replica{Address: listener.Listener.Addr().String()}
			}
			return report.Replica{Version: "asked"}
		}, true)
	}
	for _, f := range []*fixture{asker, asked} {
		running.Go(func() { f.options.Mirror.Run(ctx) })
		running.Go(func() { f.options.Roster.Run(ctx) })
	}
	require.Eventually(t, func() bool {
		return slices.ContainsFunc(asker.listReplicas(ctx).Items, func(r report.Replica) bool { return !r.Self && r.Version == "asked" })
	}, time.Minute, 10*time.Millisecond)
	assertReply(t, asked.do("GET /api/v1/routes", "", fmt.Sprint("Authorization: ", seen.Load())), 401)
}
