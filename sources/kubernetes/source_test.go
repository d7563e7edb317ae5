package kubernetes_test

import (
	"context"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
	"github.com/sluice/sluice/sources"
	"github.com/sluice/sluice/sources/kubernetes"
)

const patience = 20 * time.Second

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// run is a running source. Each change waits until the test takes the state.
type run struct {
	t      *testing.T
	source *kubernetes.Source
	store  *replica.Mirror
	stop   func()
	states chan route.State
	lines  logLines
}

// logLines drops the lines that no test waits for.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func start(t *testing.T, cfg config.Kubernetes) *run { return startWithCopy(t, cfg, "", time.Hour) }

// startWithCopy starts a source that serves the copy at copyPath if it has not synced after wait.
func startWithCopy(t *testing.T, cfg config.Kubernetes, copyPath string, wait time.Duration) *run {
	return startWithStore(t, cfg, memory.New(), copyPath, wait)
}

func startWithStore(t *testing.T, cfg config.Kubernetes, shared store.Store, copyPath string, wait time.Duration) *run {
	r := &run{t: t, states: make(chan route.State), lines: make(logLines, 100)}
	cfg.IngressClass = "sluice"
	r.store = replica.NewMirror(shared, "test", "", slog.New(slog.DiscardHandler))
	source, err := kubernetes.New(kubernetes.Options{Kubernetes: cfg, Store: r.store, CopyPath: copyPath, Log: slog.New(slog.NewTextHandler(r.lines, nil))})
	require.NoError(t, err)
	source.SetPatience(wait)
	source.SetNamedLimits(3, 2)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		var state route.State
		var mirroring sync.WaitGroup
		mirroring.Go(func() { r.store.Run(ctx) })
		err := source.Run(ctx, sources.Sink{Amend: func(change route.Change) {
			state = state.With(change)
			select {
			case r.states <- state:
			case <-ctx.Done():
			}
		}})
		mirroring.Wait()
		ended <- err
	}()
	r.source, r.stop = source, sync.OnceFunc(func() {
		cancel()
		assert.NoError(t, receive(t, ended))
	})
	t.Cleanup(r.stop)
	return r
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
	}
	return value
}

func (r *run) next() route.State {
	r.t.Helper()
	return receive(r.t, r.states)
}

func (r *run) awaitLog(part string) {
	r.t.Helper()
	for start := time.Now(); !strings.Contains(receive(r.t, r.lines), part); {
		require.Less(r.t, time.Since(start), patience, "the log lacks %q", part)
	}
}

func hostNames(state route.State) (names []string) {
	for _, host := range state.Hosts {
		names = append(names, host.Name)
	}
	return names
}

func TestAnEmptyClusterIsPublished(t *testing.T) {
	state := start(t, config.Kubernetes{Kubeconfig: newAPIServer(t).kubeconfig(t)}).next()
	assert.Empty(t, state.Hosts)
	assert.Empty(t, state.Problems)
}

func TestTheFirstStateWaitsForEveryKind(t *testing.T) {
	server := newAPIServer(t)
	server.send(watch.Added, app("shop", "web")...)
	server.refuse("endpointslices", http.StatusForbidden)
	r := start(t, config.Kubernetes{Kubeconfig: server.kubeconfig(t)})
	r.awaitLog("refuses to show endpointslices")

	server.refuse("endpointslices", 0)
	state := r.next()
	assert.Equal(t, []string{"web.test"}, hostNames(state))
	assert.Equal(t, map[route.BackendID]*route.Backend{
		"kubernetes:shop/web:80": route.NewBackend(route.Upstream{Address: "10.0.0.1:8080", Weight: 1, Tenant: true}),
	}, state.Backends)
	assert.Empty(t, state.Problems)
}

func TestRunEndsWhileTheServerIsDown(t *testing.T) {
	server := newAPIServer(t)
	server.Close()
	start(t, config.Kubernetes{Kubeconfig: server.kubeconfig(t)}).awaitLog("cannot be reached")
}

func TestWhatDidNotChangeKeepsItsPointer(t *testing.T) {
	const api, web = "kubernetes:shop/api:80", "kubernetes:shop/web:80"
	server := newAPIServer(t)
	server.send(watch.Added, append(app("shop", "api"), app("shop", "web")...)...)
	r := start(t, config.Kubernetes{Kubeconfig: server.kubeconfig(t)})
	first := r.next()
	require.Equal(t, []string{"api.test", "web.test"}, hostNames(first))

	server.send(watch.Modified, slice("shop", "web", "10.0.0.2"))
	moved := r.next()
	assert.Same(t, first.Hosts[0], moved.Hosts[0])
	assert.Same(t, first.Hosts[1], moved.Hosts[1])
	assert.Same(t, first.Backends[api], moved.Backends[api])
	assert.Equal(t, "10.0.0.2:8080", moved.Backends[web].Upstreams[0].Address)
	assert.Equal(t, "10.0.0.1:8080", first.Backends[web].Upstreams[0].Address, "a published value never changes")

	server.send(watch.Modified, ingress("shop", "web", "/v2"))
	edited := r.next()
	assert.Same(t, first.Hosts[0], edited.Hosts[0])
	assert.Equal(t, "/v2", edited.Hosts[1].Locations[0].Path.Text)
	assert.Same(t, moved.Backends[web], edited.Backends[web])

	server.send(watch.Deleted, ingress("shop", "web", "/v2"))
	deleted := r.next()
	assert.Equal(t, []string{"api.test"}, hostNames(deleted))
	assert.NotContains(t, deleted.Backends, route.BackendID(web))
}

func TestAnEventThatChangesNothingIsNotPublished(t *testing.T) {
	server := newAPIServer(t)
	server.send(watch.Added, app("shop", "web")...)
	r := start(t, config.Kubernetes{Kubeconfig: server.kubeconfig(t)})
	r.next()
	server.send(watch.Modified, ingress("shop", "web", "/"))
	server.send(watch.Modified, ingress("shop", "web", "/v2"))
	assert.Equal(t, "/v2", r.next().Hosts[0].Locations[0].Path.Text)
}

func TestAReservedHostStaysWithItsNamespaceAcrossRestarts(t *testing.T) {
	server, shared := newAPIServer(t), memory.New()
	cfg := config.Kubernetes{Kubeconfig: server.kubeconfig(t), ReserveHosts: true}
	awaitRecord := func(r *run, namespace string) {
		require.Eventually(t, func() bool {
			data := string(r.store.Get(store.Key{Kind: "reservation", Name: "sluice/web.test"}).Data)
			return strings.Contains(data, namespace) && (data == "") == (namespace == "")
		}, patience, time.Millisecond)
	}
	server.send(watch.Added, app("shop", "web")...)
	r := startWithStore(t, cfg, shared, "", time.Hour)
	r.next()
	awaitRecord(r, "shop")
	r.stop()

	server.send(watch.Added, app("earlier", "web")...) // by name, as their ages are equal
	r = startWithStore(t, cfg, shared, "", time.Hour)
	assert.Equal(t, "Ingress shop/web", r.next().Hosts[0].Origin)

	server.send(watch.Deleted, ingress("shop", "web", "/"))
	assert.Equal(t, "Ingress earlier/web", r.next().Hosts[0].Origin)
	awaitRecord(r, "earlier")
	server.send(watch.Deleted, ingress("earlier", "web", "/"))
	assert.Empty(t, r.next().Hosts)
	awaitRecord(r, "")
}

func TestOnlyListedNamespacesAreServed(t *testing.T) {
	server := newAPIServer(t)
	for _, namespace := range []string{"a", "b", "c"} {
		server.send(watch.Added, app(namespace, namespace)...)
	}
	state := start(t, config.Kubernetes{Kubeconfig: server.kubeconfig(t), Namespaces: []string{"a", "c", "c"}}).next()
	assert.Equal(t, []string{"a.test", "c.test"}, hostNames(state))
	assert.Empty(t, state.Problems)
}

func TestAnOutageKeepsTheRoutesAndHeals(t *testing.T) {
	for status, reason := range map[int]string{
		hangUp:                         "cannot be reached",
		http.StatusUnauthorized:        "does not accept Sluice's credentials",
		http.StatusInternalServerError: "fails to show ingresses",
	} {
		t.Run(reason, func(t *testing.T) {
			server := newAPIServer(t)
			server.send(watch.Added, app("shop", "web")...)
			r := start(t, config.Kubernetes{Kubeconfig: server.kubeconfig(t)})
			r.next()
			// A reflector pauses after a watch that ended at once with no event.
			server.send(watch.Modified, ingress("shop", "web", "/before"))
			before := r.next()

			server.refuse("ingresses", status)
			during := r.next()
			assert.Same(t, before.Hosts[0], during.Hosts[0])
			assert.Equal(t, before.Backends, during.Backends)
			require.Len(t, during.Problems, 1)
			assert.Equal(t, "API server "+server.Listener.Addr().String(), during.Problems[0].Origin)
			assert.Contains(t, during.Problems[0].Message, reason)

			server.send(watch.Modified, ingress("shop", "web", "/after"))
			server.refuse("ingresses", 0)
			for state := during; len(state.Problems) > 0 || state.Hosts[0].Locations[0].Path.Text != "/after"; {
				state = r.next()
			}
			assert.Empty(t, r.lines, "whoever receives a problem logs it")
		})
	}
}

func TestTheClusterIsFound(t *testing.T) {
	named, inEnvironment := newAPIServer(t), newAPIServer(t)
	named.send(watch.Added, app("shop", "named")...)
	inEnvironment.send(watch.Added, app("shop", "environment")...)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", inEnvironment.kubeconfig(t))
	for host, kubeconfig := range map[string]string{"named.test": named.kubeconfig(t), "environment.test": ""} {
		t.Run(host, func(t *testing.T) {
			assert.Equal(t, []string{host}, hostNames(start(t, config.Kubernetes{Kubeconfig: kubeconfig}).next()))
		})
	}
}

func TestNoClusterIsAClearError(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", missing)
	for kubeconfig, want := range map[string]string{
		"":                           "this is not a pod, and no cluster is selected in " + missing + "; set kubeconfig",
		missing:                      "kubeconfig " + missing + " cannot be used",
		writeFile(t, ""):             "selects no cluster",
		writeFile(t, "clusters: [{"): "cannot be used",
	} {
		_, err := kubernetes.New(kubernetes.Options{Kubernetes: config.Kubernetes{Kubeconfig: kubeconfig}, Log: slog.New(slog.DiscardHandler)})
		assert.ErrorContains(t, err, want)
	}
}
