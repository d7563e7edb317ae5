package proxy_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy"
)

func podsAt(addresses ...string) *route.Backend {
	backend := route.NewBackend()
	for _, address := range addresses {
		backend.Upstreams = append(backend.Upstreams, route.Upstream{Address: address, Weight: 1})
	}
	return backend
}

// hostFor leads to the backend that has its name.
func hostFor(name string) *route.Host {
	return &route.Host{Name: name, Locations: []route.Location{{Path: route.Path{Text: "/"}, Backend: route.BackendID(name)}}}
}

// setPods changes the backend of app.test.
func setPods(p *proxy.Proxy, addresses ...string) {
	p.Amend(route.Kubernetes, route.Change{Backends: map[route.BackendID]*route.Backend{"app.test": podsAt(addresses...)}})
}

func TestAStickySessionStaysWhileItsPodServes(t *testing.T) {
	first, second := startPod(t, "first"), startPod(t, "second")
	p, address, _ := start(t, fileState(), route.Kubernetes)
	host := hostFor("app.test")
	host.Locations[0].Sticky = new(route.Sticky)
	host.Locations[0].Sticky.SetDefaults()
	setHost(p, host)
	setPods(p, first)
	cookie, _, _ := strings.Cut(fetch(t, address, "app.test", "/", nil).header.Get("Set-Cookie"), ";")
	session := http.Header{"Cookie": {cookie}}

	setPods(p, second, first)
	changed := *host
	changed.Origin = "changed"
	setHost(p, &changed)
	for range 4 {
		assert.Equal(t, "first", fetch(t, address, "app.test", "/", session).body)
	}
	terminating := podsAt(first, second)
	terminating.Upstreams[0].Draining = true
	p.Amend(route.Kubernetes, route.Change{Backends: map[route.BackendID]*route.Backend{"app.test": terminating}})
	for range 4 {
		assert.Equal(t, "first", fetch(t, address, "app.test", "/", session).body)
		assert.Equal(t, "second", fetch(t, address, "app.test", "/", nil).body)
	}
	setPods(p, second)
	moved := fetch(t, address, "app.test", "/", session)
	assert.Equal(t, "second", moved.body)
	assert.NotEmpty(t, moved.header.Get("Set-Cookie"))
}

func TestARemovedPodFinishesItsRequestsAndGetsNoMore(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	leaving := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		_, _ = io.WriteString(w, "leaving")
	}))
	defer leaving.Close()
	defer func() { <-release }()
	p, address, _ := start(t, fileState(), route.Kubernetes)
	setHost(p, hostFor("app.test"))
	setPods(p, leaving.Listener.Addr().String())

	client, next := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, startPod(t, "next")
	go func() {
		defer close(release)
		<-arrived
		setPods(p, next)
		_, body, err := echo(client, address, "app.test", "")
		assert.NoError(t, err)
		assert.Equal(t, "next", body)
		p.Amend(route.Kubernetes, route.Change{Hosts: map[string]*route.Host{"app.test": nil}})
	}()
	assert.Equal(t, "leaving", fetch(t, address, "app.test", "/", nil).body)
}

func TestAWebSocketSurvivesEveryKindOfAmendment(t *testing.T) {
	origin := echoOrigin()
	defer origin.Close()
	p, address, _ := start(t, fileState(), route.Kubernetes)
	setHost(p, hostFor("app.test"))
	setPods(p, origin.Listener.Addr().String())
	ws, _, err := websocket.Dial(t.Context(), "ws://"+address, &websocket.DialOptions{Host: "app.test"}) //nolint:bodyclose // Dial owns it
	require.NoError(t, err)
	defer ws.CloseNow() //nolint:errcheck // the test is over

	for i, change := range []route.Change{
		{Hosts: map[string]*route.Host{"other.test": hostFor("other.test")}},
		{Backends: map[route.BackendID]*route.Backend{"app.test": podsAt("127.0.0.1:1")}},
		{Hosts: map[string]*route.Host{"app.test": {Name: "app.test", Fault: "broken"}}},
		{Hosts: map[string]*route.Host{"app.test": nil}, Backends: map[route.BackendID]*route.Backend{"app.test": nil}},
	} {
		p.Amend(route.Kubernetes, change)
		require.NoError(t, ws.Write(t.Context(), websocket.MessageText, []byte("ping")), i)
		_, message, err := ws.Read(t.Context())
		require.NoError(t, err, i)
		assert.Equal(t, "ping", string(message))
	}
}

func TestAnAmendmentAppliesThoughAnAddressThatItBringsBackIsTaken(t *testing.T) {
	squatter, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer squatter.Close()
	own := squatter.Addr().String()
	p, address, _ := start(t, fileState(), route.Kubernetes)
	setHost(p, hostFor("app.test"))
	file := withHost(t, fileState(), "app.test", startPod(t, "file"))
	file.Hosts[0].Listen = []string{own}
	require.NoError(t, p.Publish(route.File, file))

	p.Amend(route.Kubernetes, route.Change{Hosts: map[string]*route.Host{"app.test": nil}})
	assert.Equal(t, http.StatusNotFound, fetch(t, address, "app.test", "/", nil).status)
	problems := p.Status().Sources[1].Problems
	require.Len(t, problems, 1)
	assert.Contains(t, problems[0].Message, "stop what listens there")
	require.NoError(t, p.Publish(route.File, file), "it holds up no other change")

	squatter.Close()
	setHost(p, hostFor("other.test"))
	assert.Equal(t, "file", fetch(t, own, "app.test", "/", nil).body)
	assert.Empty(t, p.Status().Sources[1].Problems)
}

// cluster has hosts with a stand-in certificate, three pods and a problem each.
func cluster(size int) route.Change {
	all := route.Change{Hosts: map[string]*route.Host{}, Backends: map[route.BackendID]*route.Backend{}, Problems: map[string][]route.Problem{}}
	for i := range size {
		name, pod := fmt.Sprintf("app-%d.example.com", i), fmt.Sprintf("127.%d.%d.", i/256, i%256)
		all.Hosts[name] = hostFor(name)
		all.Hosts[name].Certificate = &route.Certificate{Automatic: true}
		all.Backends[route.BackendID(name)] = podsAt(pod+"1:1", pod+"2:1", pod+"3:1")
		all.Problems[name] = []route.Problem{{Origin: name, Message: "wrong"}}
	}
	return all
}

// amendments has, for each kind, two that undo each other in a cluster.
func amendments() map[string][2]route.Change {
	const name = "app-1.example.com"
	return map[string][2]route.Change{
		"host":    {{Hosts: map[string]*route.Host{name: nil}}, {Hosts: map[string]*route.Host{name: cluster(2).Hosts[name]}}},
		"backend": {{Backends: map[route.BackendID]*route.Backend{name: podsAt("127.0.0.1:2")}}, {Backends: map[route.BackendID]*route.Backend{name: podsAt("127.0.0.1:3")}}},
		"problem": {{Problems: map[string][]route.Problem{name: nil}}, {Problems: map[string][]route.Problem{name: {{Origin: name, Message: "wrong"}}}}},
	}
}

func TestAnAmendmentAllocatesAboutAsMuchAmongTenTimesTheHosts(t *testing.T) {
	allocated := func(size int) map[string]uint64 {
		p, _, _ := start(t, fileState(), route.Kubernetes)
		p.Amend(route.Kubernetes, cluster(size))
		bytes := map[string]uint64{}
		for kind, changes := range amendments() {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for i := range 200 {
				p.Amend(route.Kubernetes, changes[i%2])
			}
			runtime.ReadMemStats(&after)
			bytes[kind] = after.TotalAlloc - before.TotalAlloc
		}
		return bytes
	}
	few, many := allocated(500), allocated(5000)
	for kind := range few {
		assert.Less(t, many[kind], 3*few[kind], kind)
	}
}

func BenchmarkAmend(b *testing.B) {
	for _, kind := range []string{"host", "backend", "problem"} {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%d", kind, size), func(b *testing.B) {
				p, _, _ := start(b, fileState(), route.Kubernetes)
				p.Amend(route.Kubernetes, cluster(size))
				changes := amendments()[kind]
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					p.Amend(route.Kubernetes, changes[i%2])
				}
			})
		}
	}
}

// BenchmarkFirstAmend reports the heap that a host of a cluster keeps, with its part of the model.
func BenchmarkFirstAmend(b *testing.B) {
	const size = 5000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for range b.N {
		b.StopTimer()
		p, _, _ := start(b, fileState(), route.Kubernetes)
		before, all := heap(), cluster(size)
		b.StartTimer()
		p.Amend(route.Kubernetes, all)
		b.StopTimer()
		b.ReportMetric((heap()-before)/size, "B/host")
	}
}
