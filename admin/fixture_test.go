package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/bridge"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/ingressbuilder"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// filled returns a value in which no field is empty, so that its JSON has them all.
func filled[T any]() (value T) {
	fill(reflect.ValueOf(&value).Elem())
	return value
}

func fill(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(1, 0).UTC()))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case kind == reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"x": "x"}))
	case kind == reflect.String:
		v.SetString("x")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanFloat():
		v.SetFloat(1.5)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

type fakeProxy struct {
	unready bool
	status  route.Status
	hosts   []report.Host
}

func (p *fakeProxy) Ready() bool                      { return !p.unready }
func (p *fakeProxy) Status() route.Status             { return p.status }
func (p *fakeProxy) Hosts() []report.Host             { return slices.Clone(p.hosts) }
func (*fakeProxy) Certificates() []report.Certificate { return filled[[]report.Certificate]() }

func (*fakeProxy) Pods([]string) map[string]report.ServiceTraffic {
	return map[string]report.ServiceTraffic{"x": {Pods: map[string]report.PodTraffic{"x": {}}}}
}

func (*fakeProxy) Metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "up 1") })
}

func (*fakeProxy) Explain(method, url string, header http.Header) (report.Explanation, error) {
	e := filled[report.Explanation]()
	e.URL = fmt.Sprint(method, " ", url, " ", header)
	return e, nil
}

func (*fakeProxy) Stats(window time.Duration) (report.Stats, error) {
	if window > time.Hour {
		return report.Stats{}, errors.New("the window is too long")
	}
	stats := filled[report.Stats]()
	stats.WindowSeconds = window.Seconds()
	return stats, nil
}

func (*fakeProxy) Series(time.Duration, string) (report.Series, error) {
	return filled[report.Series](), nil
}

// faultyStore can hang, and can let another writer in before each commit.
type faultyStore struct {
	store.Store
	hangsOnRead, hangsOnCommit atomic.Bool
	beforeCommit               func()
}

func (s *faultyStore) Changes(ctx context.Context, since store.Revision) (store.Changes, error) {
	if s.hangsOnRead.Load() {
		<-ctx.Done()
		return store.Changes{}, ctx.Err()
	}
	return s.Store.Changes(ctx, since)
}

func (s *faultyStore) Commit(ctx context.Context, seen store.Head, writes []store.Write) (store.Head, error) {
	if s.hangsOnCommit.Load() {
		<-ctx.Done()
		return store.Head{}, ctx.Err()
	}
	if s.beforeCommit != nil {
		s.beforeCommit()
	}
	return s.Store.Commit(ctx, seen, writes)
}

type fixture struct {
	*Server
	t     *testing.T
	proxy *fakeProxy
	store *faultyStore
}

func newFixture(t *testing.T) *fixture { return newReplica(t, memory.New()) }

func newReplica(t *testing.T, shared store.Store) *fixture {
	t.Helper()
	f := &fixture{t: t, store: &faultyStore{Store: shared}, proxy: &fakeProxy{status: filled[route.Status](), hosts: filled[[]report.Host]()}}
	f.proxy.status.Listeners[0].Protocol = "http"
	log := slog.New(slog.DiscardHandler)
	mirror := replica.NewMirror(f.store, "test", "", log)
	require.NoError(t, mirror.Refresh(t.Context()))
	roster := replica.NewRoster(mirror, filled[report.Replica], false)
	builder := ingressbuilder.New(ingressbuilder.Options{Store: mirror, Log: log})
	rollouts, err := rollout.New(rollout.Options{Store: mirror, Log: log})
	require.NoError(t, err)
	f.Server = New(Options{Proxy: f.proxy, Rollouts: rollouts, Builder: builder, Services: bridge.NewRules(mirror, &config.Config{Hub: config.NewHub()}), Mirror: mirror, Roster: roster, Version: "v1", StoreURL: "memory:", Log: log})
	return f
}

// do sends a request such as "GET /path" from loopback, with fields such as "Name: value".
func (f *fixture) do(line, body string, fields ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	r := httptest.NewRequestWithContext(f.t.Context(), method, "http://localhost"+target, strings.NewReader(body))
	r.RemoteAddr = "127.0.0.1:1"
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		r.Header.Add(name, value)
	}
	return f.serve(r)
}

func (f *fixture) serve(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	f.http.Handler.ServeHTTP(w, r)
	return w
}

func (f *fixture) put(host, text string, fields ...string) *httptest.ResponseRecorder {
	return f.do("PUT /api/v1/routes/"+host, text, fields...)
}

// stored returns a host's text as the store has it, or "".
func (f *fixture) stored(host string) string {
	d, _ := f.store.Get(f.t.Context(), replica.Hosts().Key(host))
	body, _ := replica.Hosts().Decode(d)
	return body.Text
}

// listen serves on loopback, and returns a client.
func (f *fixture) listen(token string) *client.Client {
	listener, err := new(net.ListenConfig).Listen(f.t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(f.t, err)
	served := make(chan error, 1)
	go func() { served <- f.Serve(listener) }()
	f.t.Cleanup(func() {
		f.Close()
		assert.ErrorIs(f.t, <-served, http.ErrServerClosed)
	})
	c, err := client.New(listener.Addr().String(), token)
	require.NoError(f.t, err)
	return c
}

func assertReply(t *testing.T, w *httptest.ResponseRecorder, status int, parts ...string) {
	t.Helper()
	assert.Equal(t, status, w.Code, w.Body.String())
	for _, part := range parts {
		assert.Contains(t, w.Body.String(), part)
	}
}

func site(body string) string {
	return fmt.Sprintf("location \"/\" {\n  respond { body = %q }\n}\n", body)
}

func aliased(alias string) string { return fmt.Sprintf("aliases = [%q]\n", alias) + site("aliased") }

func routeManifest(name, text string) string {
	return fmt.Sprintf("---\napiVersion: sluice/v1\nkind: Route\nmetadata: {name: %q}\nspec: {hcl: %q}\n", name, text)
}

// unsized hides the length of a body.
func unsized(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }
