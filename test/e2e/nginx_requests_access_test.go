//go:build e2e

package e2e

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
)

func (r *requestRig) addSourceRanges() {
	r.add("ranges", func(c caller) {
		for _, target := range []string{"/white", "/allow"} {
			c.from("127.0.1.5").get(target).reaches("web")
			c.from("127.0.2.1").get(target).reaches("web")
			c.from("127.0.2.2").get(target, "X-Forwarded-For: 127.0.1.5", "X-Real-IP: 127.0.1.5").refused(403)
		}
		c.from("127.0.1.5").get("/deny").refused(403)
		c.get("/deny").reaches("web")
		c.from("127.0.1.5").get("/both").refused(403)
		c.from("127.0.1.6").get("/both").reaches("web")
		c.get("/both").refused(403)
	},
		under("/white", keyed{"whitelist-source-range": "127.0.1.0/24,127.0.2.1"}),
		under("/allow", keyed{"allowlist-source-range": "127.0.1.0/24, 127.0.2.1"}),
		under("/deny", keyed{"denylist-source-range": "127.0.1.0/24"}),
		under("/both", keyed{"allowlist-source-range": "127.0.1.0/24", "denylist-source-range": "127.0.1.5"}))
}

const annsPassword = "Authorization: Basic YW5uOnNlY3JldA==" // ann:secret

func (r *requestRig) addBasicAuth(service string) {
	const hash = "$apr1$sluice01$g7e9.GrWkIlCx8/qqlHzJ0" // of "secret"
	wrong := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("ann:guess"))
	r.create(keyedSecret("default", "accounts", keyed{"auth": "ann:" + hash + "\n"}), keyedSecret("default", "users", keyed{"ann": hash}))

	r.add("basic", func(c caller) {
		assert.Contains(c, c.get("/file").fields.Get("WWW-Authenticate"), `Basic realm="Staff only"`)
		for _, target := range []string{"/file", "/map"} {
			c.get(target).refused(401)
			c.get(target, wrong).refused(401)
			c.get(target, annsPassword).reaches("web").with("Authorization:")
		}
		c.get("/.well-known/acme-challenge/token").reaches("web")
	},
		rule{
			notes: keyed{"auth-type": "basic", "auth-secret": "accounts", "auth-realm": "Staff only"},
			paths: []string{path("Prefix", "/file", "web"), path("ImplementationSpecific", "/.well-known/acme-challenge", "web")},
		},
		under("/map", keyed{"auth-type": "basic", "auth-secret": "default/users", "auth-secret-type": "auth-map"}))

	r.add("satisfy", func(c caller) {
		inside := c.from("127.0.1.5")
		inside.get("/any").reaches("web")
		c.get("/any", annsPassword).reaches("web")
		c.get("/any").refused(401)
		inside.get("/external", "X-User: forged").reaches("web").with("X-User:")
		c.get("/external", validToken).reaches("web").with("X-User: ann")
		c.get("/external").refused(401)
		inside.get("/all", annsPassword).reaches("web")
		inside.get("/all").refused(401)
		c.get("/all", annsPassword).refused(403)
	},
		under("/any", keyed{"auth-type": "basic", "auth-secret": "accounts", "whitelist-source-range": "127.0.1.0/24", "satisfy": "any"}),
		under("/external", keyed{"auth-url": service, "auth-response-headers": "X-User", "whitelist-source-range": "127.0.1.0/24", "satisfy": "any"}),
		under("/all", keyed{"auth-type": "basic", "auth-secret": "accounts", "whitelist-source-range": "127.0.1.0/24"}))

	r.create(keyedSecret("default", "rotated", keyed{"auth": "ann:" + hash}))
	r.add("rotated", func(c caller) {
		c.get("/", annsPassword).reaches("web")
		r.cluster.Apply(keyedSecret("default", "rotated", keyed{"auth": "ann:{PLAIN}guess"}))
		harness.Await(c, "the new password works", func() bool { return c.get("/", wrong).status == http.StatusOK })
		c.get("/", annsPassword).refused(401)
	}, rule{notes: keyed{"auth-type": "basic", "auth-secret": "rotated"}})
}

// judgeToken is an authentication service. It answers with the status in X-Token, and with 401 if there is none.
func judgeToken(w http.ResponseWriter, r *http.Request) {
	status, err := strconv.Atoi(r.Header.Get("X-Token"))
	if err != nil {
		status = http.StatusUnauthorized
	}
	w.Header().Set("X-User", "ann")
	w.Header().Set("X-Unlisted", "1")
	w.Header().Set("WWW-Authenticate", "Token")
	if cookie := r.Header.Get("X-Renew"); cookie != "" {
		w.Header().Set("Set-Cookie", cookie)
	}
	w.WriteHeader(status)
}

const validToken = "X-Token: 200"

func (r *requestRig) addExternalAuth(service string) {
	r.add("external", func(c caller) {
		o := c.post("/a?b=c", 10, validToken, "Authorization: Bearer t", "X-User: forged", "X-Role: forged")
		o.reaches("web").as("POST /a?b=c").with("X-User: ann", "X-Role:", "X-Unlisted:", "Authorization: Bearer t")
		assert.Equal(c, "10", o.body)
		question := o.arrivalAt("auth").with(
			"Authorization: Bearer t", "X-Original-URL: http://external.test/a?b=c", "X-Original-Method: POST", "X-Auth-Request-Redirect: /a?b=c",
			"X-Real-IP: 127.0.0.1", "X-Request-ID: "+o.arrivalAt("web").Header.Get("X-Request-ID"))
		assert.Equal(c, "/check?site=external.test", question.RequestURI)
		assert.Zero(c, question.ContentLength)

		c.get("/", "X-Token: 204").reaches("web")
		c.get("/").refused(401, "WWW-Authenticate: Token")
		c.get("/", "X-Token: 403").refused(403)
		for _, status := range []string{"302", "404", "503"} {
			c.get("/", "X-Token: "+status).refused(500)
		}
		assert.Len(c, c.get("/", validToken).arrivalsAt("auth"), 1, "nothing is remembered without a key")
	}, rule{notes: keyed{"auth-url": service + "/check?site=$host", "auth-response-headers": "X-User, X-Role"}})

	r.create(keyedConfigMap("default", "auth-headers", keyed{"X-Tenant": "shop"}))
	r.add("question", func(c caller) {
		o := c.get("/a", validToken, "X-Tenant: forged")
		o.reaches("web").as("GET /a").with("X-Snippet:")
		o.arrivalAt("auth").as("POST /check").with("X-Auth-Request-Redirect: https://back.test/a", "X-Tenant: shop", "X-Snippet: 42")
	}, rule{notes: keyed{
		"auth-url": service + "/check", "auth-method": "POST", "auth-request-redirect": "https://back.test$request_uri",
		"auth-proxy-set-headers": "default/auth-headers", "auth-snippet": "proxy_set_header X-Snippet 42;",
	}})

	r.add("signin", func(c caller) {
		for target, parameter := range map[string]string{"/usual?a=1&b=2": "rd", "/named?a=1&b=2": "next"} {
			o := c.get(target)
			o.refused(302)
			to, err := url.Parse(o.fields.Get("Location"))
			require.NoError(c, err)
			assert.Equal(c, "login.test/start", to.Host+to.Path)
			assert.Equal(c, url.Values{parameter: {"http://signin.test" + target}}, to.Query())
		}
		c.get("/own?a=1").refused(302, "Location: https://signin.test/start?rd=%2Fown%3Fa%3D1")
		c.get("/usual", "X-Token: 403").refused(403)
		c.get("/usual", validToken).reaches("web")
	},
		under("/usual", keyed{"auth-url": service, "auth-signin": "https://login.test/start"}),
		under("/named", keyed{"auth-url": service, "auth-signin": "https://login.test/start", "auth-signin-redirect-param": "next"}),
		under("/own", keyed{"auth-url": service, "auth-signin": "https://$host/start?rd=$escaped_request_uri"}))

	r.add("auth-rewrite", func(c caller) {
		o := c.get("/shop/a?b", validToken)
		o.reaches("web").as("GET /a?b").with("Host: inner")
		o.arrivalAt("auth").with("X-Original-URL: http://auth-rewrite.test/shop/a?b")
	}, rule{notes: keyed{"auth-url": service, "rewrite-target": "/$1", "upstream-vhost": "inner"}, paths: []string{path("ImplementationSpecific", "/shop/(.*)", "web")}})

	_, down := r.barePod()
	r.add("auth-down", func(c caller) { c.get("/", validToken).refused(500) }, rule{notes: keyed{"auth-url": "http://" + down.Address}})

	r.add("auth-cookies", func(c caller) {
		const renew, set = "X-Renew: session=new", "Set-Cookie: session=new"
		c.get("/usual", validToken, renew).is(200, set)
		c.get("/usual", validToken, renew, "Do-Status: 404").is(404, "Set-Cookie:")
		c.get("/always", validToken, renew, "Do-Status: 404").is(404, set)
		c.get("/signin", renew).refused(302, set)
	},
		under("/usual", keyed{"auth-url": service}),
		under("/signin", keyed{"auth-url": service, "auth-signin": "https://login.test/"}),
		under("/always", keyed{"auth-url": service, "auth-always-set-cookie": "true"}))

	r.add("auth-cache", func(c caller) {
		asks := func(target, token string, status int) bool {
			return len(c.get(target, "X-Token: "+token).is(status).arrivalsAt("auth")) > 0
		}
		for _, step := range []struct {
			target, token string
			status        int
			remembered    bool
		}{{"/usual", "200", 200, true}, {"/usual", "401", 401, true}, {"/usual", "403", 403, false}, {"/brief", "403", 403, true}, {"/brief", "401", 401, false}} {
			assert.True(c, asks(step.target, step.token, step.status), "%v", step)
			assert.Equal(c, !step.remembered, asks(step.target, step.token, step.status), "%v", step)
		}
		c.get("/usual", validToken).reaches("web").with("X-User: ann")
		assert.True(c, asks("/brief", "200", 200))
		harness.Await(c, "the answer has expired", func() bool { return asks("/brief", "200", 200) })
	},
		under("/usual", keyed{"auth-url": service, "auth-cache-key": "$http_x_token", "auth-response-headers": "X-User"}),
		under("/brief", keyed{"auth-url": service, "auth-cache-key": "$http_x_token", "auth-cache-duration": "200 100ms, 403 10m"}))
}

func (r *requestRig) addClientCertificates() {
	ca := testca.New(r.t)
	upper := ca.Intermediate()
	lower := upper.Intermediate()
	ann, bob, distant, stranger := ca.Issue("ann"), ca.Issue("bob"), lower.Issue("distant"), testca.New(r.t).Issue("ann")
	r.create(keyedSecret("default", "clients", keyed{"ca.crt": ca.PEM}))
	asking := func(notes keyed) rule {
		notes["auth-tls-secret"] = "default/clients"
		return rule{notes: notes, tls: true}
	}
	forged := []string{"ssl-client-verify: SUCCESS", "ssl-client-subject-dn: CN=root", "ssl-client-cert: forged"}

	r.add("mtls", func(c caller) {
		for _, target := range []string{"/", "/neighbour"} {
			c.as(ann).get(target, forged...).reaches("web").with(
				"ssl-client-verify: SUCCESS", "ssl-client-subject-dn: CN=ann", "ssl-client-issuer-dn: CN=Test root", "ssl-client-cert:")
			c.https().get(target, forged...).refused(400)
			c.as(stranger).get(target).refused(400)
			c.get(target).refused(308)
		}
		c.as(distant, lower, upper).get("/").refused(400)
	}, asking(keyed{}), under("/neighbour", nil))

	r.add("mtls-deep", func(c caller) {
		passed, err := url.PathUnescape(c.as(distant, lower, upper).get("/").reaches("web").Header.Get("ssl-client-cert"))
		require.NoError(c, err)
		assert.Equal(c, distant.PEM, passed)
	}, asking(keyed{"auth-tls-verify-depth": "3", "auth-tls-pass-certificate-to-upstream": "true"}))

	r.add("mtls-off", func(c caller) {
		c.as(stranger).get("/").reaches("web")
	}, asking(keyed{"auth-tls-verify-client": "off"}))

	r.add("mtls-optional", func(c caller) {
		c.https().get("/", forged...).reaches("web").with("ssl-client-verify: NONE", "ssl-client-subject-dn:")
		c.as(ann).get("/").reaches("web").with("ssl-client-verify: SUCCESS")
		c.as(stranger).get("/").refused(400)
	}, asking(keyed{"auth-tls-verify-client": "optional"}))

	r.add("mtls-no-ca", func(c caller) {
		assert.Regexp(c, "^FAILED:", c.as(stranger).get("/", forged...).reaches("web").Header.Get("ssl-client-verify"))
		c.as(ann).get("/").reaches("web").with("ssl-client-verify: SUCCESS")
	}, asking(keyed{"auth-tls-verify-client": "optional_no_ca"}))

	r.add("mtls-named", func(c caller) {
		c.as(ann).get("/").reaches("web")
		c.as(bob).get("/").refused(403)
	}, asking(keyed{"auth-tls-match-cn": "CN=(ann|eve)"}))

	r.add("mtls-page", func(c caller) {
		c.https().get("/").refused(302, "Location: https://help.test/certificates")
		c.as(stranger).get("/").refused(302, "Location: https://help.test/certificates")
		c.as(ann).get("/").reaches("web")
	}, asking(keyed{"auth-tls-error-page": "https://help.test/certificates"}))
}

func (r *requestRig) addLimits() {
	r.add("rps", func(c caller) {
		start := time.Now()
		counts := c.tally(30, "/")
		assert.Equal(c, 30, counts["web"]+counts["503"], counts)
		assert.GreaterOrEqual(c, counts["web"], 10, "the burst is five times the limit")
		assert.LessOrEqual(c, counts["web"], 11+int(2*time.Since(start).Seconds()))
		c.from("127.0.0.7").get("/").reaches("web")
		harness.Await(c, "another request is earned", func() bool { return c.get("/").status == http.StatusOK })
	}, rule{notes: keyed{"limit-rps": "2"}})

	r.add("rpm", func(c caller) {
		// One request is due, and the burst comes on top of it.
		assert.Equal(c, map[string]int{"web": 3, "503": 3}, c.tally(6, "/one"))
		c.get("/two").refused(503)
		assert.Equal(c, map[string]int{"web": 6, "503": 2}, c.tally(8, "/allow"))
		c.from("127.0.1.5").always("web", "/one")
		assert.Equal(c, map[string]int{"web": 8}, c.from("127.0.1.5").tally(8, "/allow"))
	},
		rule{
			notes: keyed{"limit-rpm": "1", "limit-burst-multiplier": "2", "limit-whitelist": "127.0.1.0/24"},
			paths: []string{path("Prefix", "/one", "web"), path("Prefix", "/two", "web")},
		},
		under("/allow", keyed{"limit-rpm": "1", "limit-allowlist": "127.0.1.0/24"}))

	r.add("connections", func(c caller) {
		held := c.hold("web")
		c.get("/").refused(503)
		c.from("127.0.0.7").get("/").reaches("web")
		held.cancel()
		harness.Await(c, "the place is free", func() bool { return c.get("/").status == http.StatusOK })
	}, rule{notes: keyed{"limit-connections": "1"}})

	r.add("rate", func(c caller) {
		start := time.Now()
		assert.Len(c, c.get("/slow", "Do-Size: 98304").is(200).body, 96<<10)
		assert.Greater(c, time.Since(start), 400*time.Millisecond, "a second's worth may go at once, and the rest takes half a second")
		// At 1 KiB a second, these would outlast the caller's patience.
		assert.Len(c, c.get("/after", "Do-Size: 98304").is(200).body, 96<<10)
		assert.Len(c, c.get("/unbuffered", "Do-Size: 98304").is(200).body, 96<<10)
	},
		under("/slow", keyed{"limit-rate": "64", "proxy-buffering": "on"}),
		under("/after", keyed{"limit-rate": "1", "limit-rate-after": "100", "proxy-buffering": "on"}),
		under("/unbuffered", keyed{"limit-rate": "1"}))
}

// hold returns a request that a pod has, and keeps until it is cancelled.
func (c caller) hold(pod string) *outcome {
	c.Helper()
	o := c.begin(http.MethodGet, "/", nil, "Do: hang")
	o.arrivalAt(pod)
	return o
}
