package ingressbuilder

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/config"
)

func TestABuilderThatCannotListIngressClassesSaysSo(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: test, cluster: {server: %q}}]
contexts: [{name: test, context: {cluster: test}}]
current-context: test`, server.URL), 0o600))

	b := emptyFixture(t, Options{Kubernetes: &config.Kubernetes{Kubeconfig: kubeconfig}})
	require.NoError(t, b.Connect())
	var running sync.WaitGroup
	running.Go(func() { b.Run(t.Context()) })
	t.Cleanup(running.Wait)

	require.Eventually(t, func() bool { return len(b.Warnings()) > 0 }, 15*time.Second, time.Millisecond)
	assert.Contains(t, b.Warnings()[0], "has not started, because the API server refuses to show ingressclasses")
}
