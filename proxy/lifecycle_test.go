package proxy_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
)

func newProxy(sources ...route.Source) *proxy.Proxy {
	return proxy.New(proxy.Options{Log: slog.New(slog.DiscardHandler), Sources: sources, AccessLog: io.Discard})
}

func TestASourceThatComesBeforeTheFileHasBudgets(t *testing.T) {
	p := newProxy(route.File, route.Kubernetes)
	defer p.Shutdown(t.Context())
	metrics := func() string {
		recorder := httptest.NewRecorder()
		p.Metrics().ServeHTTP(recorder, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		return recorder.Body.String()
	}
	setHost(p, hostFor("app.test"))
	assert.Regexp(t, `sluice_budget_limit_bytes\{budget="providers"\} [1-9]`, metrics())

	state := fileState()
	state.Server.Budgets.Providers = 1234
	require.NoError(t, p.Publish(route.File, state))
	setHost(p, hostFor("other.test"))
	assert.Contains(t, metrics(), `sluice_budget_limit_bytes{budget="providers"} 1234`+"\n")
}

func TestTheServerIsNotMovedToAnAddressThatAHostWaitsFor(t *testing.T) {
	squatter, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer squatter.Close()
	taken := squatter.Addr().String()
	p, address, _ := start(t, fileState(), route.Kubernetes)
	setHost(p, hostFor("app.test"))
	state := withHost(t, withHost(t, fileState(), "app.test", startPod(t, "app")), "other.test", startPod(t, "other"))
	state.Hosts[0].Listen = []string{taken}
	require.NoError(t, p.Publish(route.File, state))
	p.Amend(route.Kubernetes, route.Change{Hosts: map[string]*route.Host{"app.test": nil}})

	state.Server = fileState().Server
	state.Server.HTTPAddress = taken
	require.ErrorContains(t, p.Publish(route.File, state), "stop what listens there")
	assert.Equal(t, "other", fetch(t, address, "other.test", "/", nil).body)

	squatter.Close()
	require.NoError(t, p.Publish(route.File, state))
	assert.Equal(t, "other", fetch(t, taken, "other.test", "/", nil).body)
	assert.Empty(t, p.Status().Sources[1].Problems)
}

func TestAListenerOpenedDuringTheShutdownDelayAsksClientsToReconnect(t *testing.T) {
	state := fileState()
	state.Server.ShutdownDelay = time.Hour
	p := newProxy(route.File)
	require.NoError(t, p.Publish(route.File, state))
	patience, giveUp := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		p.Shutdown(patience)
	}()
	defer func() {
		giveUp()
		<-ended
	}()
	require.Eventually(t, func() bool { return !p.Ready() }, time.Minute, time.Millisecond)

	moved := fileState()
	moved.Server.HTTPAddress = "127.0.0.1:00" // a free port, but another binding
	require.NoError(t, p.Publish(route.File, moved))
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	response, err := (&http.Client{Transport: transport}).Get("http://" + p.Status().Listeners[0].Address)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.True(t, response.Close)
}
