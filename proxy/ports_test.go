package proxy_test

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
)

func freeAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer l.Close()
	return l.Addr().String()
}

// portChange forwards an address to a pod.
func portChange(label, address, pod string) route.Change {
	host := hostFor(route.TCPHostName(label))
	host.Origin, host.Listen, host.TCP = label, []string{address}, &route.TCP{Mode: route.ByPort}
	return route.Change{Hosts: map[string]*route.Host{host.Name: host}, Backends: map[route.BackendID]*route.Backend{route.BackendID(host.Name): podsAt(pod)}}
}

func assertClosed(t *testing.T, address string) {
	t.Helper()
	_, err := net.Dial("tcp", address)
	assert.Error(t, err)
}

func TestAChangeOpensMovesAndClosesAPort(t *testing.T) {
	p, _, _ := start(t, fileState(), route.Kubernetes)
	first, pod := freeAddress(t), startPod(t, "a")
	p.Amend(route.Kubernetes, portChange("a", first, pod))
	assert.Equal(t, "a", fetch(t, first, "any", "/", nil).body)

	second := freeAddress(t)
	p.Amend(route.Kubernetes, portChange("a", second, pod))
	assert.Equal(t, "a", fetch(t, second, "any", "/", nil).body)
	assertClosed(t, first)

	renamed := portChange("b", second, startPod(t, "b"))
	renamed.Hosts["tcp/a"] = nil
	p.Amend(route.Kubernetes, renamed)
	assert.Equal(t, "b", fetch(t, second, "any", "/", nil).body)
	assert.Empty(t, p.Status().Sources[0].Problems)

	p.Amend(route.Kubernetes, route.Change{Hosts: map[string]*route.Host{"tcp/b": nil}})
	assertClosed(t, second)
	assert.Empty(t, p.Hosts())
}

func TestAPortOfTheFileIsNeverTakenByAChange(t *testing.T) {
	address, guest := freeAddress(t), startPod(t, "guest")
	p := proxy.New(proxy.Options{Log: slog.New(slog.DiscardHandler), Sources: []route.Source{route.Kubernetes, route.File}, AccessLog: io.Discard})
	defer p.Shutdown(t.Context())
	p.Amend(route.Kubernetes, portChange("guest", address, guest))
	assertClosed(t, address)

	for range 2 {
		require.NoError(t, p.Publish(route.File, fileState().With(portChange("own", address, startPod(t, "own")))))
		assert.Equal(t, "own", fetch(t, address, "any", "/", nil).body)
		problems := p.Status().Sources[0].Problems
		require.Len(t, problems, 1)
		assert.Equal(t, "guest", problems[0].Origin)

		require.NoError(t, p.Publish(route.File, fileState()))
		assert.Equal(t, "guest", fetch(t, address, "any", "/", nil).body)
		assert.Empty(t, p.Status().Sources[0].Problems)
	}

	own := p.Status().Listeners[0].Address
	p.Amend(route.Kubernetes, portChange("greedy", own, guest))
	assert.Equal(t, http.StatusNotFound, fetch(t, own, "any", "/", nil).status)
	assert.Len(t, p.Status().Sources[0].Problems, 1)
}

func TestAChangePassesTLSThroughAndRedirectsPlainHTTP(t *testing.T) {
	pod := httptest.NewTLSServer(http.NotFoundHandler())
	defer pod.Close()
	p, plain, secure := start(t, fileState(), route.Kubernetes)
	host := hostFor("app.test")
	host.TCP = &route.TCP{Mode: route.Passthrough}
	setHost(p, host)
	setPods(p, pod.Listener.Addr().String())

	conn, err := tls.Dial("tcp", secure, &tls.Config{ServerName: "app.test", InsecureSkipVerify: true})
	require.NoError(t, err)
	defer conn.Close()
	assert.True(t, pod.Certificate().Equal(conn.ConnectionState().PeerCertificates[0]))
	assert.Regexp(t, `^https://app.test:\d+/a\?b$`, fetch(t, plain, "app.test", "/a?b", nil).header.Get("Location"))

	p.Amend(route.Kubernetes, route.Change{Peers: &route.Peers{TrustedProxies: networks(t, "127.0.0.1")}})
	assert.Equal(t, http.StatusMisdirectedRequest, fetch(t, plain, "app.test", "/", http.Header{"X-Forwarded-Proto": {"https"}}).status)
}

func networks(t *testing.T, text string) route.Networks {
	t.Helper()
	all := make(route.Networks, 1)
	require.NoError(t, all[0].UnmarshalText([]byte(text)))
	return all
}

func TestPeersOfASourceFillInWhatTheFileLeavesEmpty(t *testing.T) {
	pod := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("X-Real-IP")) }))
	defer pod.Close()
	file := func() route.State { return withHost(t, fileState(), "app.test", pod.URL) }
	p, address, _ := start(t, file(), route.Kubernetes)
	client := func() string {
		return fetch(t, address, "app.test", "/", http.Header{"X-Client": {"192.0.2.1"}, "X-Own": {"192.0.2.2"}}).body
	}
	p.Amend(route.Kubernetes, route.Change{Peers: &route.Peers{TrustedProxies: networks(t, "127.0.0.1"), ClientIPHeader: "X-Client"}})
	assert.Equal(t, "192.0.2.1", client())
	setHost(p, hostFor("other.test"))
	assert.Equal(t, "192.0.2.1", client())

	own := file()
	own.Server.ClientIPHeader = "X-Own"
	require.NoError(t, p.Publish(route.File, own))
	assert.Equal(t, "192.0.2.2", client())
	p.Amend(route.Kubernetes, route.Change{Peers: &route.Peers{}})
	assert.Equal(t, "127.0.0.1", client())
}
