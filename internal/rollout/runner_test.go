package rollout

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

// abandoned returns a manager whose API server is away, and an operation that another replica began an hour ago.
func abandoned(t *testing.T, step plan.Step) (*Manager, record) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	require.NoError(t, os.WriteFile(kubeconfig, []byte(text), 0o600))
	log := slog.New(slog.DiscardHandler)
	mirror := replica.NewMirror(memory.New(), "successor", "", log)
	require.NoError(t, mirror.Refresh(t.Context()))
	m, err := New(Options{Accounts: []config.Account{{Name: "default", Kubeconfig: kubeconfig, Namespaces: []string{"default"}}}, Store: mirror, Log: log})
	require.NoError(t, err)

	r := record{Operation: servergroup.Operation{ID: "one", Runner: "dead"}}
	r.schedule([]plan.Step{step})
	r.advance(time.Now().Add(-time.Hour))
	write, err := records().Put(store.Document{Key: records().Key(r.ID)}, r)
	require.NoError(t, err)
	_, err = mirror.Commit(t.Context(), write)
	require.NoError(t, err)
	return m, r
}

func TestTheTimeWithoutARunnerDoesNotCount(t *testing.T) {
	m, r := abandoned(t, plan.Step{Action: plan.Disable, Target: "shop-v000"})
	a := m.begin(t.Context(), r, 0)
	require.NotNil(t, a)
	seen, err := m.work(t.Context(), r, a)
	require.NoError(t, err)
	assert.Contains(t, seen.waitingFor, "Kubernetes")

	a.began = a.began.Add(-patience)
	_, err = m.work(t.Context(), r, a)
	assert.ErrorContains(t, err, "it has waited 2m0s")
}

func TestACancelDoesNotCutAStepOfWritesInTwo(t *testing.T) {
	m, r := abandoned(t, plan.Step{Action: plan.Disable, Target: "shop-v000"})
	r.Cancelled = true
	cancels := func(looks int) bool {
		_, err := m.work(t.Context(), r, &attempt{looks: looks, began: time.Now()})
		return errors.Is(err, errCancelled)
	}
	assert.True(t, cancels(1), "it has written nothing yet")
	assert.False(t, cancels(2))
	r.Work[0] = plan.Step{Action: plan.Drain, Target: "shop-v000", Timeout: servergroup.Duration(time.Minute)}
	assert.True(t, cancels(2), "it only waits")
}
