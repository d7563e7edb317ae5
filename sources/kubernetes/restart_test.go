package kubernetes_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
)

// stopped is what a source that served web.test has left behind.
type stopped struct {
	server   *apiServer
	cfg      config.Kubernetes
	copyPath string
	state    route.State
}

func runAndStop(t *testing.T) stopped {
	s := stopped{server: newAPIServer(t), copyPath: filepath.Join(t.TempDir(), "kubernetes.json")}
	s.cfg.Kubeconfig = s.server.kubeconfig(t)
	s.server.send(watch.Added, app("shop", "web")...)
	r := startWithCopy(t, s.cfg, s.copyPath, time.Hour)
	s.state = r.next()
	r.stop()
	return s
}

func TestARestartDuringAnOutageServesTheCopyUntilItHasSynced(t *testing.T) {
	s := runAndStop(t)
	restarted := time.Now()
	s.server.send(watch.Added, app("shop", "api")...)
	s.server.refuse("endpointslices", hangUp)

	r := startWithCopy(t, s.cfg, s.copyPath, 50*time.Millisecond)
	state := r.next()
	assert.WithinRange(t, r.source.LastContact(), restarted.Add(-patience), restarted)
	s.server.refuse("endpointslices", 0)
	require.True(t, state.Degraded)
	for ; state.Degraded; state = r.next() {
		assert.Equal(t, s.state.Hosts, state.Hosts, "the kinds that were listed are not mixed in")
		assert.Equal(t, s.state.Backends, state.Backends)
		require.NotEmpty(t, state.Problems)
		assert.Contains(t, state.Problems[0].Message, "the last known routes stay in use")
	}
	assert.Equal(t, []string{"api.test", "web.test"}, hostNames(state))
	assert.Empty(t, state.Problems)
	assert.True(t, r.source.LastContact().After(restarted))
}

func TestTheCopyIsNotServedWhileThereIsPatience(t *testing.T) {
	s := runAndStop(t)
	s.server.refuse("services", http.StatusForbidden)
	r := startWithCopy(t, s.cfg, s.copyPath, time.Hour)
	r.awaitLog("refuses to show services")
	s.server.refuse("services", 0)
	assert.False(t, r.next().Degraded)
}

func TestWithoutAFittingCopyTheSourceGoesOnWaiting(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *stopped){
		"none":             func(t *testing.T, s *stopped) { require.NoError(t, os.Remove(s.copyPath)) },
		"damaged":          func(t *testing.T, s *stopped) { require.NoError(t, os.Truncate(s.copyPath, 100)) },
		"other namespaces": func(_ *testing.T, s *stopped) { s.cfg.Namespaces = []string{"bank"} },
		"another cluster": func(t *testing.T, s *stopped) {
			s.server = newAPIServer(t)
			s.cfg.Kubeconfig = s.server.kubeconfig(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := runAndStop(t)
			spoil(t, &s)
			s.server.refuse("services", http.StatusForbidden)
			r := startWithCopy(t, s.cfg, s.copyPath, 0)
			r.awaitLog("refuses to show services")
			assert.Zero(t, r.source.LastContact())
			s.server.refuse("services", 0)
			assert.False(t, r.next().Degraded)
		})
	}
}

func TestAPartialOrDegradedStateIsNotSaved(t *testing.T) {
	s := runAndStop(t)
	r := startWithCopy(t, s.cfg, s.copyPath, time.Hour)
	r.next()
	// A reflector pauses after a watch that ended at once with no event.
	s.server.send(watch.Modified, slice("shop", "web", "10.0.0.2"))
	r.next()
	s.server.refuse("endpointslices", hangUp)
	require.True(t, r.next().Degraded)
	s.server.send(watch.Added, ingress("shop", "api", "/"))
	for len(r.next().Hosts) < 2 {
		continue
	}
	r.stop()

	for range 2 {
		r = startWithCopy(t, s.cfg, s.copyPath, 0)
		state := r.next()
		assert.Equal(t, []string{"web.test"}, hostNames(state))
		assert.Equal(t, "10.0.0.2:8080", state.Backends["kubernetes:shop/web:80"].Upstreams[0].Address)
		r.stop()
	}
}
