//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
)

func (r *requestRig) addBodies() {
	r.add("body-size", func(c caller) {
		for _, target := range []string{"/small", "/streamed"} {
			c.post(target, 2048).reaches("web")
			c.post(target, 2049).refused(413)
			c.begin(http.MethodPost, target, io.MultiReader(strings.NewReader(strings.Repeat("x", 2049)))).wait().is(413)
		}
		assert.Equal(c, "2097152", c.post("/large", 2<<20).is(200).body)
		assert.Equal(c, "2097152", c.post("/unlimited", 2<<20).is(200).body)
		c.post("/invalid", 1<<20).reaches("web")
		c.post("/invalid", 1<<20+1).refused(413)
	},
		under("/small", keyed{"proxy-body-size": "2k"}),
		under("/streamed", keyed{"proxy-body-size": "2K", "proxy-request-buffering": "off"}),
		under("/large", keyed{"proxy-body-size": "2m"}),
		under("/unlimited", keyed{"proxy-body-size": "0"}),
		under("/invalid", keyed{"proxy-body-size": "8MB"}))

	r.add("buffering", func(c caller) {
		whole := c.begin(http.MethodPost, "/on", io.MultiReader(strings.NewReader("unknown length"))).wait()
		assert.EqualValues(c, 14, whole.reaches("web").ContentLength, "the body was read before the pod was asked")

		rest, upload := io.Pipe()
		streamed := c.begin(http.MethodPost, "/off", io.MultiReader(strings.NewReader("first"), rest))
		streamed.arrivalAt("web")
		require.NoError(c, upload.Close())
		assert.Equal(c, "5", streamed.wait().is(200).body)
	}, under("/on", nil), under("/off", keyed{"proxy-request-buffering": "off"}))
}

// deafPod never accepts a connection. If full is set, its queue has no room, so that attempts to connect get no answer.
func (r *requestRig) deafPod(full bool) *testbed.Pod {
	pod, endpoint := r.barePod()
	raw, err := endpoint.Listen(r.t).(*net.TCPListener).SyscallConn()
	require.NoError(r.t, err)
	if full {
		require.NoError(r.t, raw.Control(func(fd uintptr) { require.NoError(r.t, syscall.Listen(int(fd), 0)) }))
		filler, err := new(net.Dialer).DialContext(r.t.Context(), "tcp", endpoint.Address)
		require.NoError(r.t, err)
		r.t.Cleanup(func() { _ = filler.Close() })
	}
	return pod
}

// timesOut asserts a 504 after a second or more. The default of a minute would outlast the caller's patience.
func (o *outcome) timesOut() {
	o.Helper()
	assert.Greater(o, o.wait().is(504).took, 900*time.Millisecond, o.what)
}

func (r *requestRig) addTimeouts() {
	r.service("unreachable", r.deafPod(true))
	r.service("deaf", r.deafPod(false))
	r.add("timeouts", func(c caller) {
		// The upload is larger than the buffers of the sockets on its way.
		upload := strings.NewReader(strings.Repeat("x", 16<<20))
		connect, read, send := c.begin(http.MethodGet, "/connect", nil), c.begin(http.MethodGet, "/read", nil, "Do: hang"), c.begin(http.MethodPost, "/send", upload)
		connect.timesOut()
		assert.Less(c, connect.took, 5*time.Second, "the default")
		read.timesOut()
		send.timesOut()
	},
		rule{notes: keyed{"proxy-connect-timeout": "1", "proxy-next-upstream": "off"}, paths: []string{path("Prefix", "/connect", "unreachable")}},
		under("/read", keyed{"proxy-read-timeout": "1", "proxy-next-upstream": "off"}),
		rule{
			notes: keyed{"proxy-send-timeout": "1", "proxy-read-timeout": "1", "proxy-body-size": "16m", "proxy-next-upstream": "off"},
			paths: []string{path("Prefix", "/send", "deaf")},
		})
}

func (r *requestRig) addRetries() {
	// Each has pods of its own, so that the failures of one leave the others' health alone.
	tries := func(name string, notes keyed, check func(c caller, tried func(o *outcome, status int) int)) {
		r.service(name, r.pods("try-a", "try-b", "try-c", "try-d")...)
		r.add(name, func(c caller) {
			check(c, func(o *outcome, status int) int { return len(o.is(status).arrivalsAt("try-")) })
		}, rule{notes: notes, service: name})
	}
	tries("retry-usual", nil, func(c caller, tried func(*outcome, int) int) {
		assert.Equal(c, 3, tried(c.get("/", "Do: break"), 502))
		assert.Equal(c, 1, tried(c.post("/", 1, "Do: break"), 502))
		assert.Equal(c, 1, tried(c.get("/", "Do-Status: 503"), 503))
	})
	tries("retry-statuses", keyed{"proxy-next-upstream": "error http_503", "proxy-next-upstream-tries": "2"}, func(c caller, tried func(*outcome, int) int) {
		assert.Equal(c, 2, tried(c.get("/", "Do-Status: 503"), 503))
		assert.Equal(c, 1, tried(c.get("/", "Do-Status: 500"), 500))
	})
	tries("retry-off", keyed{"proxy-next-upstream": "off"}, func(c caller, tried func(*outcome, int) int) {
		assert.Equal(c, 1, tried(c.get("/", "Do: break"), 502))
	})

	gone, _ := r.barePod()
	r.service("half-gone", append(r.pods("left"), gone)...)
	r.add("retry-refused", func(c caller) { c.always("left", "/") }, rule{service: "half-gone"})
}

func (r *requestRig) addBalancing() {
	r.service("turns", r.pods("turn-a", "turn-b")...)
	r.add("round-robin", func(c caller) {
		c.hold("turn-")
		assert.Equal(c, map[string]int{"turn-a": 3, "turn-b": 3}, c.tally(6, "/"))
	}, rule{notes: keyed{"load-balance": "round_robin"}, service: "turns"})

	r.service("loaded", r.pods("load-a", "load-b")...)
	r.add("ewma", func(c caller) {
		busy := c.hold("load-").arrivalAt("load-").pod
		assert.Less(c, c.tally(12, "/")[busy], 4)
	}, rule{notes: keyed{"load-balance": "ewma"}, service: "loaded"})

	r.service("hashed", r.pods("hash-a", "hash-b", "hash-c")...)
	r.add("hash", func(c caller) {
		byTarget, byUser := map[string]bool{}, map[string]bool{}
		for i := range 20 {
			target, user := fmt.Sprint("/?page=", i), fmt.Sprint("X-User: ", i)
			first := c.get(target).is(200).pod()
			c.from("127.0.0.7").get(target).reaches(first)
			byTarget[first], byUser[c.get("/", user).is(200).pod()] = true, true
		}
		assert.Greater(c, len(byTarget), 1)
		assert.Greater(c, len(byUser), 1)
		c.always(c.get("/", "X-User: ann").pod(), "/", "X-User: ann")
	}, rule{notes: keyed{"upstream-hash-by": "${request_uri}-text-$http_x_user", "load-balance": "round_robin"}, service: "hashed"})
}

func (r *requestRig) addAffinity() {
	r.service("trio", r.pods("trio-a", "trio-b", "trio-c")...)
	r.add("affinity", func(c caller) {
		first := c.get("/shop/a")
		cookie := first.cookie()
		assert.Equal(c, &http.Cookie{Name: "INGRESSCOOKIE", Value: cookie.Value, Path: "/shop", HttpOnly: true, Raw: cookie.Raw}, cookie)
		c.always(first.pod(), "/shop/b", first.session())
		assert.True(c, c.https().get("/shop").cookie().Secure)
		c.get("/shop", "Cookie: INGRESSCOOKIE=stale").is(200).cookie()
		c.get("/free").is(200, "Set-Cookie:")

		first = c.get("/own/a")
		cookie = first.cookie()
		assert.Equal(c, &http.Cookie{
			Name: "route", Value: cookie.Value, Path: "/", Domain: "affinity.test", MaxAge: 3600,
			Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode, Raw: cookie.Raw,
		}, cookie)
		c.always(first.pod(), "/own", first.session())
		assert.Equal(c, 7200, c.get("/expires").cookie().MaxAge)
	},
		rule{notes: keyed{"affinity": "cookie"}, paths: []string{path("Prefix", "/shop", "trio")}},
		rule{paths: []string{path("Prefix", "/free", "trio")}},
		rule{paths: []string{path("Prefix", "/own", "trio")}, notes: keyed{
			"affinity": "cookie", "session-cookie-name": "route", "session-cookie-path": "/", "session-cookie-domain": "affinity.test",
			"session-cookie-max-age": "3600", "session-cookie-secure": "true", "session-cookie-samesite": "Strict",
		}},
		under("/expires", keyed{"affinity": "cookie", "session-cookie-expires": "7200"}))

	pods := r.pods("old", "new-a", "new-b")
	r.service("growing", pods[0])
	r.add("persistent", func(c caller) {
		session := c.get("/").session()
		r.cluster.Apply(testbed.EndpointSlice("default", "growing", pods...))
		harness.Await(c, "new pods answer", func() bool { return c.get("/").pod() != "old" })
		c.always("old", "/", session)

		pods[0].Stop()
		moved := c.get("/", session).is(200)
		c.always(moved.pod(), "/", moved.session())
	}, rule{notes: keyed{"affinity": "cookie", "affinity-mode": "persistent", "session-cookie-change-on-failure": "true"}, service: "growing"})
}

func (r *requestRig) addCanaries() {
	canary := func(notes keyed) rule {
		notes["canary"] = "true"
		return rule{notes: notes, service: "other"}
	}

	r.add("canary-order", func(c caller) {
		assert.Equal(c, map[string]int{"web": 14, "other": 6}, c.tally(20, "/", "X-Canary: maybe", "Cookie: canary=maybe"))
		c.always("other", "/", "X-Canary: always", "Cookie: canary=never")
		c.always("web", "/", "X-Canary: never", "Cookie: canary=always")
		c.always("other", "/", "X-Canary: maybe", "Cookie: a=b; canary=always")
		c.always("web", "/", "Cookie: canary=never")
	}, rule{}, canary(keyed{"canary-by-header": "X-Canary", "canary-by-cookie": "canary", "canary-weight": "30"}))

	r.add("canary-value", func(c caller) {
		c.always("other", "/", "X-Region: eu")
		c.always("web", "/", "X-Region: europe")
		c.always("web", "/", "X-Region: always")
	}, rule{}, canary(keyed{"canary-by-header": "X-Region", "canary-by-header-value": "eu"}))

	r.add("canary-pattern", func(c caller) {
		c.always("other", "/", "X-Region: north-eu-1")
		c.always("web", "/", "X-Region: eu-west")
	}, rule{}, canary(keyed{"canary-by-header": "X-Region", "canary-by-header-pattern": "eu-[0-9]$"}))

	r.add("canary-total", func(c caller) {
		assert.Equal(c, map[string]int{"web": 18, "other": 2}, c.tally(20, "/"))
	}, rule{}, canary(keyed{"canary-weight": "100", "canary-weight-total": "1000"}))

	r.add("canary-inherits", func(c caller) {
		c.get("/").is(401, "X-Pod:")
		c.get("/", annsPassword).reaches("other").with("Host: inner")
	}, rule{notes: keyed{"auth-type": "basic", "auth-secret": "accounts", "upstream-vhost": "inner"}}, canary(keyed{"canary-weight": "100"}))

	r.add("canary-empty", func(c caller) {
		c.always("web", "/")
		c.always("web", "/", "X-Canary: always")
	}, rule{}, rule{notes: keyed{"canary": "true", "canary-weight": "100", "canary-by-header": "X-Canary"}, service: "empty"})

	r.add("canary-sticky", func(c caller) {
		sessions := map[string]string{}
		for range 4 {
			o := c.get("/")
			sessions[o.pod()] = o.session()
		}
		require.ElementsMatch(c, []string{"web", "other"}, slices.Collect(maps.Keys(sessions)))
		for pod, session := range sessions {
			c.always(pod, "/", session)
		}
	}, rule{notes: keyed{"affinity": "cookie"}}, canary(keyed{"canary-weight": "50", "affinity-canary-behavior": "sticky"}))
}

func (r *requestRig) addUpstreams() {
	r.add("vhost", func(c caller) {
		c.get("/").reaches("web").with("Host: web.default.svc:8080", "X-Forwarded-Host: vhost.test")
	}, rule{notes: keyed{"upstream-vhost": "$service_name.$namespace.svc:8080"}})

	// Nothing routes to a Service here, so the test takes its address for as long as it runs.
	const clusterIP = "10.96.0.77"
	require.NoError(r.t, exec.CommandContext(r.t.Context(), "ip", "address", "add", clusterIP+"/32", "dev", "lo").Run())
	r.t.Cleanup(func() {
		assert.NoError(r.t, exec.Command("ip", "address", "delete", clusterIP+"/32", "dev", "lo").Run())
	})
	(&harness.Endpoint{Address: clusterIP + ":80"}).Serve(r.t, r.record("cluster-ip", obey))
	r.create(testbed.Service("default", "virtual", "http")+"\n  clusterIP: "+clusterIP, testbed.EndpointSlice("default", "virtual", r.pods("behind")...))
	r.add("service-upstream", func(c caller) {
		c.always("cluster-ip", "/service")
		c.always("behind", "/")
	}, rule{notes: keyed{"service-upstream": "true"}, paths: []string{path("Prefix", "/service", "virtual")}}, rule{service: "virtual"})

	ca := testca.New(r.t)
	r.service("secure", r.tlsPod("secure", ca.Issue("inner.test")))
	secure := func(prefix string, notes keyed) rule {
		return rule{notes: notes, paths: []string{path("Prefix", prefix, "secure")}}
	}
	r.add("protocols", func(c caller) {
		spoken := func(a arrival) string { return fmt.Sprint(a.Proto, " ", a.TLS != nil) }
		assert.Equal(c, "HTTP/1.1 false", spoken(c.https().get("/http").reaches("web")))
		assert.Equal(c, "HTTP/1.1 true", spoken(c.get("/https").reaches("secure")))
		assert.Equal(c, "HTTP/2.0 false", spoken(c.https().get("/grpc").reaches("web")))
		assert.Equal(c, "HTTP/2.0 true", spoken(c.https().get("/grpcs").reaches("secure")))
		rest, upload := io.Pipe()
		call := c.https().begin(http.MethodPost, "/grpc", rest, "Content-Type: application/grpc")
		call.arrivalAt("web") // a stream is not held back until it ends
		require.NoError(c, upload.Close())
		call.wait().is(200)
		assert.Equal(c, "HTTP/1.1 false", spoken(c.get("/auto-plain", "X-Forwarded-Proto: https").reaches("web")))
		assert.Equal(c, "HTTP/1.1 true", spoken(c.https().get("/auto-secure").reaches("secure")))
	},
		under("/http", keyed{"backend-protocol": "HTTP"}), secure("/https", keyed{"backend-protocol": "https"}),
		under("/grpc", keyed{"backend-protocol": "GRPC"}), secure("/grpcs", keyed{"backend-protocol": "GRPCS"}),
		under("/auto-plain", keyed{"backend-protocol": "AUTO_HTTP"}), secure("/auto-secure", keyed{"backend-protocol": "AUTO_HTTP"}))

	identity := ca.Issue("sluice")
	r.create(
		keyedSecret("default", "upstream", keyed{"ca.crt": ca.PEM, "tls.crt": identity.PEM, "tls.key": identity.Key}),
		keyedSecret("default", "upstream-other-ca", keyed{"ca.crt": r.ca.PEM}))
	verified := func(prefix, secret, verify, name string) rule {
		return secure(prefix, keyed{
			"backend-protocol": "HTTPS", "proxy-ssl-secret": "default/" + secret, "proxy-ssl-verify": verify, "proxy-ssl-name": name, "proxy-ssl-server-name": "on",
		})
	}
	r.add("proxy-ssl", func(c caller) {
		state := c.get("/good").reaches("secure").TLS
		assert.Equal(c, "inner.test", state.ServerName)
		require.Len(c, state.PeerCertificates, 1)
		assert.Equal(c, "sluice", state.PeerCertificates[0].Subject.CommonName)
		assert.Empty(c, c.get("/unverified").reaches("secure").TLS.PeerCertificates)
		c.get("/wrong-name").is(502)
		c.get("/wrong-ca").is(502)
	},
		verified("/good", "upstream", "on", "inner.test"), verified("/unverified", "upstream-other-ca", "off", "inner.test"),
		verified("/wrong-name", "upstream", "on", "else.test"), verified("/wrong-ca", "upstream-other-ca", "on", "inner.test"))
}

func (r *requestRig) addMirrors() {
	address := r.cluster.StartPod(r.record("copy", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })).IP + ":8080"
	r.add("mirror", func(c caller) {
		o := c.post("/whole/a?b", 10)
		o.reaches("web")
		assert.EqualValues(c, 10, o.arrivalAt("copy").as("POST /whole/a?b").ContentLength)

		o = c.post("/head", 10)
		assert.Equal(c, "10", o.is(200).body)
		assert.Zero(c, o.arrivalAt("copy").as("POST /fixed").with("Host: copy.test").ContentLength)
	},
		under("/whole", keyed{"mirror-target": "http://" + address + "$request_uri"}),
		under("/head", keyed{"mirror-target": "http://" + address + "/fixed", "mirror-host": "copy.test", "mirror-request-body": "off"}))
}
