package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func protocols(http2 bool) *http.Protocols {
	var p http.Protocols
	p.SetHTTP1(!http2)
	p.SetUnencryptedHTTP2(http2)
	return &p
}

// echoOrigin returns each body, and each WebSocket message.
func echoOrigin() *httptest.Server {
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
			return
		}
		if ws, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), ws, websocket.MessageText)
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	}))
	origin.Config.Protocols = protocols(true)
	origin.Config.Protocols.SetHTTP1(true)
	origin.Start()
	return origin
}

func echo(client *http.Client, address, host, text string) (status int, body string, err error) {
	request, err := http.NewRequest(http.MethodPost, "http://"+address, strings.NewReader(text))
	if err != nil {
		return 0, "", err
	}
	request.Host = host
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

func openDescriptors(t *testing.T) int {
	t.Helper()
	dir, err := os.Open("/dev/fd")
	require.NoError(t, err)
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	require.NoError(t, err)
	return len(names)
}

func TestAThousandSwapsLoseNoRequestAndNoWebSocket(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close what has leaked
	origins := []*httptest.Server{echoOrigin(), echoOrigin(), echoOrigin()}
	for _, origin := range origins {
		defer origin.Close()
	}
	// Each state drops an endpoint, and changes hosts, backends and protocols in turn.
	state := func(i int) route.State {
		a, b := origins[i%3].Listener.Addr().String(), origins[(i+1)%3].Listener.Addr().String()
		s := withHost(t, fileState(), "app", a, []string{"http://", "h2c://"}[i/3%2]+b)
		s.Hosts[0].Aliases = []string{fmt.Sprint("alias", i/2)}
		s.Backends["app"].HealthCheck = &route.HealthCheck{}
		s.Backends["app"].HealthCheck.SetDefaults()
		return withHost(t, s, fmt.Sprint("other", i), a)
	}
	before := openDescriptors(t)
	p, address, _ := start(t, state(0))

	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	var served atomic.Int64
	repeat := func(once func(text string) (string, error)) {
		for i := 0; ctx.Err() == nil; i++ {
			text := strings.Repeat(fmt.Sprint(served.Load(), " "), 1+i%400)
			if got, err := once(text); !assert.NoError(t, err) || !assert.Equal(t, text, got) {
				stop()
			}
			served.Add(1)
		}
	}
	for i := range 6 {
		load.Go(func() {
			client := &http.Client{Transport: &http.Transport{Protocols: protocols(i%3 == 0)}}
			defer client.CloseIdleConnections()
			repeat(func(text string) (string, error) {
				_, body, err := echo(client, address, "app", text)
				return body, err
			})
		})
	}
	for range 2 {
		ws, _, err := websocket.Dial(t.Context(), "ws://"+address, &websocket.DialOptions{Host: "app"}) //nolint:bodyclose // Dial owns it
		require.NoError(t, err)
		load.Go(func() {
			defer ws.CloseNow() //nolint:errcheck // the test is over
			repeat(func(text string) (string, error) {
				if err := ws.Write(t.Context(), websocket.MessageText, []byte(text)); err != nil {
					return "", err
				}
				_, message, err := ws.Read(t.Context())
				return string(message), err
			})
		})
	}
	for i := 1; i <= 1000 && ctx.Err() == nil; i++ {
		for seen := served.Load(); served.Load() < seen+3 && ctx.Err() == nil; {
			time.Sleep(50 * time.Microsecond)
		}
		assert.NoError(t, p.Publish(route.File, state(i)))
	}
	stop()
	load.Wait()

	p.Shutdown(t.Context())
	assert.Eventually(t, func() bool { return openDescriptors(t) <= before }, 3*time.Second, 10*time.Millisecond, "descriptors leaked")
}

func TestUnknownHostsGet503UntilEverySourceHasSynced(t *testing.T) {
	p, address, _ := start(t, fileState(), route.Kubernetes)
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	status, _, err := echo(client, address, "app", "")
	require.NoError(t, err)
	assert.Equal(t, http.StatusServiceUnavailable, status)
	assert.False(t, p.Ready())

	require.NoError(t, p.Publish(route.Kubernetes, route.State{}))
	status, _, err = echo(client, address, "app", "")
	require.NoError(t, err)
	assert.Equal(t, http.StatusNotFound, status)
	assert.True(t, p.Ready())
}

func TestAHostThatCannotBeServedNeverFallsToAnother(t *testing.T) {
	origin := echoOrigin()
	defer origin.Close()
	upstream := origin.Listener.Addr().String()
	state := withHost(t, fileState(), "*", upstream)
	damage := map[string]func(*route.Host){
		"fault":          func(h *route.Host) { h.Fault = "broken" },
		"location-fault": func(h *route.Host) { h.Locations[0].Fault = "broken" },
		"bad-path":       func(h *route.Host) { h.Locations[0].Path.Text = "^(" },
		"no-backend":     func(h *route.Host) { h.Locations[0].Backend = "missing" },
		"unknown-block":  func(h *route.Host) { h.Blocks = []route.Block{{Name: "unknown"}} },
	}
	for name, apply := range damage {
		state = withHost(t, state, name, upstream)
		state.Hosts[len(state.Hosts)-1].FallsBack = true
		apply(state.Hosts[len(state.Hosts)-1])
	}
	state.Hosts = append(state.Hosts, &route.Host{Name: "falls-back", FallsBack: true}, &route.Host{Name: "stands-alone"})
	_, address, _ := start(t, state)

	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	want := map[string]int{"falls-back": http.StatusOK, "stands-alone": http.StatusNotFound}
	for name := range damage {
		want[name] = http.StatusServiceUnavailable
	}
	for name, wantStatus := range want {
		status, _, err := echo(client, address, name, "")
		require.NoError(t, err)
		assert.Equal(t, wantStatus, status, name)
	}
}
