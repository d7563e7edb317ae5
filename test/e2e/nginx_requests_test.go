//go:build e2e

package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

const requestRigRights = `
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: nginx}
spec: {controller: k8s.io/ingress-nginx}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: sluice-configmaps}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: sluice-configmaps}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice-configmaps}
subjects: [{kind: ServiceAccount, namespace: sluice, name: sluice}]`

// All cases share one cluster and one Sluice, as starting those takes longer than every request together.
func TestRequestsAreServedAsByIngressNginx(t *testing.T) {
	cluster, kubeconfig := startCluster(t)
	r := &requestRig{t: t, cluster: cluster, ca: testca.New(t), covered: map[string]bool{}, arrivals: map[string][]arrival{}}
	r.create(requestRigRights, keyedConfigMap("sluice", "settings", keyed{}), tlsSecret("sluice", "default", r.ca.Issue("default.test")))
	for _, name := range []string{"web", "other"} {
		r.service(name, r.pods(name)...)
	}
	for _, name := range []string{"pages", "default-backend"} {
		r.service(name, cluster.StartPod(r.record(name, answerWithCode)))
	}
	authURL := "http://" + cluster.StartPod(r.record("auth", judgeToken)).IP + ":8080"

	r.addDefaults()
	r.addPaths()
	r.addRedirects()
	r.addReplies()
	r.addCORS()
	r.addErrorPages()
	r.addClosedRoutes()
	r.addStreams()
	r.addSourceRanges()
	r.addBasicAuth(authURL)
	r.addExternalAuth(authURL)
	r.addClientCertificates()
	r.addLimits()
	r.addBodies()
	r.addTimeouts()
	r.addRetries()
	r.addBalancing()
	r.addAffinity()
	r.addCanaries()
	r.addUpstreams()
	r.addMirrors()
	changes := r.settingsChanges(authURL)

	cluster.Apply(r.manifests...)
	r.sluice = launchWith(t, harness.Server("public_https_port = 443")+harness.Block("logging", `format = "json"`, "access_log = true"), kubeconfig,
		`compatibility = "ingress-nginx"`, `nginx_configmap = "sluice/settings"`, `nginx_tcp_services = "sluice/tcp"`,
		`nginx_default_backend = "default/default-backend"`, `default_certificate = "sluice/default"`)
	r.sluice.awaitReady()

	t.Run("every annotation has a case", r.checkCoverage)
	t.Run("Ingresses", func(t *testing.T) {
		for _, c := range r.cases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				c.check(r.caller(t, c.name+".test"))
			})
		}
	})
	for _, change := range changes {
		t.Run("ConfigMap/"+change.name, func(t *testing.T) { change.run(r.caller(t, "settings.test")) })
	}
}

func (r *requestRig) checkCoverage(t *testing.T) {
	// Sluice does the same with any value of these.
	inert := []string{"proxy-http-version", "proxy-ssl-protocols", "proxy-ssl-verify-depth"}
	page, err := os.ReadFile("../../docs/ingress-nginx-annotations.md")
	require.NoError(t, err)
	annotations, _, _ := strings.Cut(string(page), "\n## The ConfigMap")
	rows := regexp.MustCompile("(?m)^\\| `([a-z0-9-]+)`[^|]*\\| (?:same|differs) \\|").FindAllStringSubmatch(annotations, -1)
	require.Greater(t, len(rows), 100, "the page's rows were not found")
	for _, row := range rows {
		assert.True(t, r.covered[row[1]] || slices.Contains(inert, row[1]), "no case has the annotation %s", row[1])
	}
}

const yearOfHSTS = "Strict-Transport-Security: max-age=31536000; includeSubDomains"

func (r *requestRig) addDefaults() {
	r.add("plain", func(c caller) {
		o := c.from("127.0.0.7").get("/a%20b?c=d", "X-Forwarded-For: 192.0.2.9", "X-Real-IP: 192.0.2.9", "X-Forwarded-Proto: https",
			"X-Forwarded-Host: forged.test", "X-Forwarded-Port: 1", "X-Scheme: https", "Under_Score: 1", "Proxy: http://forged.test",
			"X-Original-Forwarded-For: 192.0.2.9")
		got := o.is(200, "X-Request-ID:").reaches("web").as("GET /a%20b?c=d").with(
			"Host: plain.test", "X-Real-IP: 127.0.0.7", "X-Forwarded-For: 127.0.0.7", "X-Forwarded-Host: plain.test", "X-Forwarded-Port: 80",
			"X-Forwarded-Proto: http", "X-Forwarded-Scheme: http", "X-Scheme: http", "Under_Score:", "Proxy:", "X-Original-Forwarded-For:")
		assert.Regexp(c, "^[0-9a-f]{32}$", got.Header.Get("X-Request-ID"))
		c.get("/", "X-Request-ID: mine").reaches("web").with("X-Request-ID: mine")
		c.get("/", "Accept-Encoding: gzip, br", "Do-Size: 4000").is(200, "Content-Encoding:")

		c.post("/", 1<<20).reaches("web")
		c.post("/", 1<<20+1).refused(413)

		o = c.https().get("/").is(200, "Strict-Transport-Security:")
		assert.Equal(c, []string{"default.test"}, o.certificate.DNSNames)
	}, rule{})

	r.add("certified", func(c caller) {
		c.get("/a?b=c").refused(308, "Location: https://certified.test/a?b=c", "Strict-Transport-Security:")
		c.get("/a/").refused(308, "Location: https://certified.test/a")
		c.get("/more").is(308, "Location: https://certified.test/more")
		c.get("/.well-known/acme-challenge/token").reaches("other")

		o := c.https().get("/").is(200, yearOfHSTS)
		o.reaches("web").with("X-Forwarded-Port: 443", "X-Forwarded-Proto: https", "X-Forwarded-Scheme: https", "X-Scheme: https")
		assert.Equal(c, []string{"certified.test"}, o.certificate.DNSNames)
		c.https().get("/more").is(200, yearOfHSTS).reaches("other")
	}, rule{tls: true}, rule{paths: []string{path("Prefix", "/more", "other"), path("ImplementationSpecific", "/.well-known/acme-challenge", "other")}})

	r.publish("unlisted", rule{})
	r.manifests[len(r.manifests)-1] += "\n  tls: [{secretName: unlisted}]"
	r.create(tlsSecret("default", "unlisted", r.ca.Issue("unlisted.test")))
	r.add("unlisted", func(c caller) {
		assert.Equal(c, []string{"unlisted.test"}, c.https().get("/").is(200).certificate.DNSNames)
	})

	r.add("unknown", func(c caller) {
		c.get("/a").is(404, "X-Pod: default-backend")
		assert.Equal(c, []string{"default.test"}, c.https().get("/").is(404, "X-Pod: default-backend").certificate.DNSNames)
	})

	r.add("upgraded", func(c caller) {
		client := c.rig.sluice.Dial(c, wire.HTTP1, c.host)
		assert.Equal(c, 101, client.Send(wire.Message{Fields: wire.Fields{
			"Connection: Upgrade", "Upgrade: websocket", "Do-Status: 101", "Do-Field: Connection: Upgrade", "Do-Field: Upgrade: websocket",
		}}).Head().Status)
	}, rule{})
}

func (r *requestRig) addPaths() {
	loose := func(text string) string { return path("ImplementationSpecific", text, "web") }

	r.add("paths", func(c caller) {
		c.get("/string-and-more").reaches("web")
		c.get("/prefix/more").reaches("web")
		c.get("/exact").reaches("other")
		for _, target := range []string{"/", "/prefixed", "/exact/more", "/STRING"} {
			c.get(target).is(404, "X-Pod: default-backend")
		}
	}, rule{paths: []string{loose("/string"), path("Prefix", "/prefix", "web"), path("Exact", "/exact", "other")}})

	r.add("regex", func(c caller) {
		c.get("/ITEMS/42/more").reaches("web").as("GET /ITEMS/42/more")
		c.get("/api/public").reaches("web")
		c.get("/Exact/more").reaches("other")
		for _, target := range []string{"/items/new", "/api/internal", "/shop/items/42"} {
			c.get(target).is(404, "X-Pod: default-backend")
		}
	},
		rule{notes: keyed{"use-regex": "true"}, paths: []string{loose("/items/[0-9]+"), loose("/api/(?!internal)")}},
		rule{paths: []string{path("Exact", "/exact", "other")}})

	r.add("rewrite", func(c caller) {
		c.get("/shop").reaches("web").as("GET /")
		c.get("/shop/a/b?c=d").reaches("web").as("GET /a/b?c=d").with("X-Forwarded-Prefix: /shop")
		c.get("/shop/a%20b").reaches("web").as("GET /a%20b")
		c.get("/whole/a/b?c").reaches("web").as("GET /fixed?c").with("X-Forwarded-Prefix:")
		c.get("/away/a?b=c").refused(302, "Location: https://elsewhere.test/a?b=c")
	},
		rule{notes: keyed{"rewrite-target": "/$2", "x-forwarded-prefix": "/shop"}, paths: []string{loose("/shop(/|$)(.*)")}},
		rule{notes: keyed{"rewrite-target": "/fixed"}, paths: []string{loose("/whole")}},
		rule{notes: keyed{"rewrite-target": "https://elsewhere.test/$1"}, paths: []string{loose("/away/(.*)")}})

	r.add("alias", func(c caller) {
		c.at("second.alias.test").get("/").reaches("web").with("Host: second.alias.test")
		c.at("any.wild.alias.test").get("/").reaches("web")
		c.at("taken.alias.test").get("/").reaches("other")
	},
		rule{notes: keyed{"server-alias": "second.alias.test, *.wild.alias.test,taken.alias.test"}},
		rule{host: "taken.alias.test", service: "other"})
}

func (r *requestRig) addRedirects() {
	r.add("app-root", func(c caller) {
		c.get("/").refused(302, "Location: http://app-root.test/app")
		c.get("/app").reaches("web")
		c.at("relative.test").get("/").refused(302, "Location: /app")
	},
		rule{notes: keyed{"app-root": "/app"}},
		rule{notes: keyed{"app-root": "/app", "relative-redirects": "true"}, host: "relative.test"})

	r.add("www", func(c caller) {
		c.at("www.www-less.test").get("/a?b").refused(308, "Location: http://www-less.test/a?b")
		c.at("www-more.test").get("/a").refused(308, "Location: http://www.www-more.test/a")
		c.at("www.www-more.test").get("/a").reaches("web")
		c.at("www.www-taken.test").get("/").reaches("other")
	},
		rule{notes: keyed{"from-to-www-redirect": "true"}, host: "www-less.test"},
		rule{notes: keyed{"from-to-www-redirect": "true"}, host: "www.www-more.test"},
		rule{notes: keyed{"from-to-www-redirect": "true"}, host: "www-taken.test"},
		rule{host: "www.www-taken.test", service: "other"})

	const away = "https://elsewhere.test/landing"
	r.add("moved", func(c caller) {
		c.get("/permanent/a?b").refused(301, "Location: "+away)
		c.get("/308/a?b").refused(308, "Location: https://elsewhere.test/308/a?b")
		c.get("/temporal/a").refused(302, "Location: "+away)
		c.get("/307").refused(307, "Location: "+away)
	},
		under("/permanent", keyed{"permanent-redirect": away}),
		under("/308", keyed{"permanent-redirect": "https://elsewhere.test$request_uri", "permanent-redirect-code": "308"}),
		under("/temporal", keyed{"temporal-redirect": away, "permanent-redirect": "https://loses.test"}),
		under("/307", keyed{"temporal-redirect": away, "temporal-redirect-code": "307"}))

	r.add("to-https", func(c caller) {
		c.get("/").reaches("web")
		c.https().get("/").is(200, yearOfHSTS)
		c.get("/slash/").refused(308, "Location: https://to-https.test/slash/")
		c.at("forced.test").get("/a", "X-Forwarded-Proto: https").refused(308, "Location: https://forced.test/a")
		c.at("forced.test").https().get("/a").reaches("web")
	},
		rule{notes: keyed{"ssl-redirect": "false"}, tls: true},
		under("/slash", keyed{"preserve-trailing-slash": "true"}),
		rule{notes: keyed{"force-ssl-redirect": "true"}, host: "forced.test"})
}

// under returns an Ingress that leads one prefix to "web".
func under(prefix string, notes keyed) rule {
	return rule{notes: notes, paths: []string{path("Prefix", prefix, "web")}}
}

func (r *requestRig) addReplies() {
	r.add("proxy-redirect", func(c caller) {
		const inner = "Do-Field: Location: http://inner:8080/a?b"
		c.get("/on", "Do-Status: 302", inner).is(302, "Location: https://proxy-redirect.test/on/a?b")
		c.get("/on", "Do-Field: Refresh: 5; url=http://inner:8080/a").is(200, "Refresh: 5; url=https://proxy-redirect.test/on/a")
		c.get("/on", "Do-Status: 302", "Do-Field: Location: http://else/a").is(302, "Location: http://else/a")
		c.get("/off", "Do-Status: 302", inner).is(302, "Location: http://inner:8080/a?b")
		c.get("/scheme", "Do-Status: 302", inner).is(302, "Location: https://inner:8080/a?b")
	},
		under("/on", keyed{"proxy-redirect-from": "http://inner:8080/", "proxy-redirect-to": "https://$host/on/"}),
		under("/off", keyed{"proxy-redirect-from": "off", "proxy-redirect-to": "https://$host/"}),
		under("/scheme", keyed{"proxy-redirect-from": "http://", "proxy-redirect-to": "https://"}))

	r.add("proxy-cookie", func(c caller) {
		c.get("/", "Do-Field: Set-Cookie: a=b; Domain=inner; Path=/app/cart").is(200, "Set-Cookie: a=b; Domain=proxy-cookie.test; Path=/cart")
		c.get("/", "Do-Field: Set-Cookie: a=b; Domain=else; Path=/else").is(200, "Set-Cookie: a=b; Domain=else; Path=/else")
	}, rule{notes: keyed{"proxy-cookie-domain": "inner proxy-cookie.test", "proxy-cookie-path": "/app/ /"}})

	r.create(keyedConfigMap("default", "custom-headers", keyed{"X-Frame-Options": "DENY"}))
	r.add("custom-headers", func(c caller) {
		c.get("/", "Do-Field: X-Frame-Options: SAMEORIGIN").is(200, "X-Frame-Options: DENY")
		c.get("/", "Do-Status: 404").is(404, "X-Frame-Options: DENY")
	}, rule{notes: keyed{"custom-headers": "default/custom-headers"}})

	r.add("snippets", func(c caller) {
		c.get("/", "X-Request-ID: mine").is(200, "Request-Id: mine").reaches("web").with("X-Team: shop")
		c.get("/private/a").refused(403)
	}, rule{notes: keyed{
		"configuration-snippet": "more_set_headers \"Request-Id: $req_id\";\nproxy_set_header X-Team shop;",
		"server-snippet":        "location /private { deny all; }",
	}})

	r.add("access-log", func(c caller) {
		logged := func(target string) bool {
			return slices.ContainsFunc(c.rig.sluice.AccessLog(), func(line string) bool { return strings.Contains(line, `"target":"`+target+`"`) })
		}
		c.get("/unlogged").reaches("web")
		c.get("/logged").reaches("web")
		harness.Await(c, "the second request is logged", func() bool { return logged("/logged") })
		assert.False(c, logged("/unlogged"))
	}, under("/unlogged", keyed{"enable-access-log": "false"}), under("/logged", nil))
}

func (r *requestRig) addCORS() {
	const allow, origin = "Access-Control-Allow-", "Origin: https://app.test"

	r.add("cors", func(c caller) {
		o := c.options(origin, "Access-Control-Request-Method: PUT")
		o.refused(204, allow+"Origin: *", allow+"Credentials: true", allow+"Methods: GET, PUT, POST, DELETE, PATCH, OPTIONS", "Access-Control-Max-Age: 1728000")
		assert.Contains(c, o.fields.Get(allow+"Headers"), "Authorization")
		c.options().refused(204)
		c.get("/", origin, "Do-Field: "+allow+"Origin: https://pod.test").is(200, allow+"Origin: *", allow+"Credentials: true", "Access-Control-Expose-Headers:")
		c.get("/", origin, "Do-Status: 404").is(404, allow+"Origin: *")
	}, rule{notes: keyed{"enable-cors": "true"}})

	r.add("cors-listed", func(c caller) {
		c.options(origin, "Access-Control-Request-Method: PUT").refused(204,
			allow+"Origin: https://app.test", allow+"Credentials:", allow+"Methods: PUT, GET", allow+"Headers: X-One, X-Two", "Access-Control-Max-Age: 600")
		c.get("/", "Origin: https://eu.shop.test:8443").is(200, allow+"Origin: https://eu.shop.test:8443", "Access-Control-Expose-Headers: *, X-Total")
		for _, stranger := range []string{"http://app.test", "https://app.test.else.test", "https://a.eu.shop.test:8443", "https://eu.shop.test"} {
			c.get("/", "Origin: "+stranger).is(200, allow+"Origin:")
		}
	}, rule{notes: keyed{
		"enable-cors": "true", "cors-allow-origin": "https://app.test, https://*.shop.test:8443", "cors-allow-methods": "PUT, GET",
		"cors-allow-headers": "X-One, X-Two", "cors-expose-headers": "*, X-Total", "cors-allow-credentials": "false", "cors-max-age": "600",
	}})

	r.add("cors-guarded", func(c caller) {
		c.options(origin, "Access-Control-Request-Method: PUT").refused(204, allow+"Origin: *")
		c.get("/", origin).refused(401, allow+"Origin: *")
	}, rule{notes: keyed{"enable-cors": "true", "auth-type": "basic", "auth-secret": "accounts"}})
}

// answerWithCode is a server of error pages.
func answerWithCode(w http.ResponseWriter, r *http.Request) {
	w.WriteHeader(map[string]int{"": 404, "403": 403, "404": 404, "503": 503}[r.Header.Get("X-Code")])
}

func (r *requestRig) addErrorPages() {
	r.service("empty")
	r.add("errors", func(c caller) {
		c.get("/own/a?b", "Do-Status: 503", "Accept: application/json", "X-Request-ID: mine").is(503, "X-Pod: pages").arrivalAt("pages").with(
			"X-Code: 503", "X-Format: application/json", "X-Original-URI: /own/a?b", "X-Namespace: default", "X-Ingress-Name: errors-0",
			"X-Service-Name: web", "X-Request-ID: mine")
		c.get("/own", "Do-Status: 403").is(403, "X-Pod: web")
		c.get("/own").reaches("web")
		c.get("/global", "Do-Status: 404").is(404, "X-Pod: default-backend")
		c.get("/denied").refused(403, "X-Pod: pages")
		c.get("/disabled", "Do-Status: 404").is(404, "X-Pod: web")
	},
		under("/own", keyed{"custom-http-errors": "404,503", "default-backend": "pages"}),
		under("/global", keyed{"custom-http-errors": "404"}),
		under("/denied", keyed{"custom-http-errors": "403", "default-backend": "pages", "whitelist-source-range": "192.0.2.0/24"}),
		under("/disabled", keyed{"custom-http-errors": "404", "disable-proxy-intercept-errors": "true"}))

	r.add("no-pods", func(c caller) {
		c.get("/a").reaches("other").as("GET /a")
		c.get("/bare").is(503)
		c.always("web", "/served")
	},
		rule{notes: keyed{"default-backend": "other"}, service: "empty"},
		rule{paths: []string{path("Prefix", "/bare", "empty")}},
		under("/served", keyed{"default-backend": "other"}))
}

func (r *requestRig) addClosedRoutes() {
	r.create(keyedSecret("sluice", "accounts", keyed{"auth": "ann:{PLAIN}secret"}))
	rules, closed := []rule{{notes: keyed{"ssl-ciphers": "HIGH", "no-such-annotation": "1", "proxy-read-timeout": "50s"}}}, map[string]keyed{
		"/firewall": {"enable-modsecurity": "true"},
		"/digest":   {"auth-type": "digest", "auth-secret": "accounts"},
		"/missing":  {"auth-type": "basic", "auth-secret": "missing"},
		"/foreign":  {"auth-type": "basic", "auth-secret": "sluice/accounts"},
		"/range":    {"whitelist-source-range": "127.0.0.0/33"},
		"/url":      {"auth-url": "no-url"},
		"/lua":      {"configuration-snippet": "access_by_lua_block { ngx.exit(403) }"},
	}
	for prefix, notes := range closed {
		rules = append(rules, under(prefix, notes))
	}
	// An annotation that only closes a route is not thereby tested.
	covered := r.covered
	r.covered = map[string]bool{}
	defer func() { r.covered = covered }()

	r.add("closed", func(c caller) {
		c.get("/").reaches("web")
		for prefix := range closed {
			c.get(prefix+"/a", annsPassword).refused(503)
		}
	}, rules...)

	r.add("closed-host", func(c caller) {
		c.https().get("/a").refused(503)
		c.https().get("/b").refused(503)
	}, under("/a", keyed{"auth-tls-secret": "default/missing"}), under("/b", nil))
}

func (r *requestRig) addStreams() {
	r.service("vault", r.tlsPod("vault", r.ca.Issue("vault.pod")))
	r.add("passthrough", func(c caller) {
		o := c.as(r.ca.Issue("ann")).get("/a")
		got := o.reaches("vault").as("GET /a").with("X-Forwarded-For:")
		assert.Equal(c, []string{"vault.pod"}, o.certificate.DNSNames)
		assert.Len(c, got.TLS.PeerCertificates, 1)
		c.get("/a").is(308, "Location: https://passthrough.test/a")

		o = c.https().from("127.0.0.9").begin(http.MethodGet, "/", nil)
		<-o.ended
		assert.Error(c, o.err)
		assert.Empty(c, o.arrivalsAt("vault"))
	}, rule{notes: keyed{"ssl-passthrough": "true", "rewrite-target": "/ignored", "denylist-source-range": "127.0.0.9"}, service: "vault"})

	r.service("lines-plain", r.linePod())
	r.service("lines-proxied", r.linePod())
	ports := keyed{
		"19001": "default/lines-plain:80", "19002": "default/lines-plain:http:PROXY",
		"19003": "default/lines-proxied:80::PROXY", "19004": "default/lines-proxied:80:PROXY:PROXY",
	}
	r.create(keyedConfigMap("sluice", "tcp", ports))
	r.add("tcp-services", func(c caller) {
		firstLine := func(c caller, port string) string {
			conn, err := c.dial(c.Context(), "127.0.0.1:"+port)
			if err != nil {
				return "refused"
			}
			defer conn.Close()
			require.NoError(c, conn.SetDeadline(time.Now().Add(wire.Patience)))
			_, _ = io.WriteString(conn, "hello\n") // a failure shows in what is read
			line, _ := bufio.NewReader(conn).ReadString('\n')
			return line
		}
		assert.Equal(c, "hello\n", firstLine(c, "19001"))
		assert.Equal(c, "hello\n", firstLine(c.behind("192.0.2.9", 5432), "19002"))
		assert.Regexp(c, `^PROXY TCP4 127\.0\.0\.7 127\.0\.0\.1 \d+ 19003\r\n$`, firstLine(c.from("127.0.0.7"), "19003"))
		assert.Equal(c, "PROXY TCP4 192.0.2.9 192.0.2.1 40000 5432\r\n", firstLine(c.behind("192.0.2.9", 5432), "19004"))

		r.cluster.Apply(keyedConfigMap("sluice", "tcp", keyed{"19005": ports["19001"]}))
		harness.Await(c, "the port has moved", func() bool { return firstLine(c, "19005") == "hello\n" && firstLine(c, "19001") == "refused" })
	})
}
