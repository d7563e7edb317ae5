//go:build e2e

package e2e

import (
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
)

// settingsChange is the whole of the controller's ConfigMap, and what must hold once it is in force.
type settingsChange struct {
	name  string
	data  keyed
	check func(c caller)
}

func (s settingsChange) run(c caller) {
	// A field of every reply tells which ConfigMap is in force.
	s.data["server-snippet"] = fmt.Sprintf(`more_set_headers "X-Settings: %s";`, s.name)
	c.rig.cluster.Apply(keyedConfigMap("sluice", "settings", s.data))
	harness.Await(c, "the ConfigMap is in force", func() bool { return c.get("/").fields.Get("X-Settings") == s.name })
	s.check(c)
}

func (r *requestRig) settingsChanges(authURL string) []settingsChange {
	r.create(
		keyedConfigMap("sluice", "added", keyed{"X-Frame-Options": "DENY"}),
		keyedConfigMap("sluice", "sent", keyed{"X-Cluster": "blue", "X-Asked-For": "$host"}))
	r.publish("settings", rule{},
		under("/own", keyed{"proxy-body-size": "4k", "whitelist-source-range": "127.0.0.0/24", "enable-global-auth": "false"}),
		under("/office", keyed{"whitelist-source-range": "198.51.100.0/24"}),
		under("/forced", keyed{"force-ssl-redirect": "true"}),
		under("/limited", keyed{"limit-rpm": "1", "limit-burst-multiplier": "1"}),
		under("/own-auth", keyed{"auth-url": authURL + "/own"}),
		under("/public", nil))
	const visitor, balancer = "198.51.100.7", "127.0.1.5"

	return []settingsChange{
		{"defaults of annotations", keyed{
			"proxy-body-size": "2k", "proxy-read-timeout": "1", "proxy-next-upstream": "off", "ssl-redirect": "false",
			"custom-http-errors": "404", "limit-req-status-code": "429",
		}, func(c caller) {
			slow := c.begin(http.MethodGet, "/", nil, "Do: hang")
			c.post("/", 2048).reaches("web")
			c.post("/", 2049).refused(413)
			c.post("/own", 4096).reaches("web")
			c.at("certified.test").get("/").reaches("web")
			c.get("/", "Do-Status: 404").is(404, "X-Pod: default-backend")
			assert.Equal(c, map[string]int{"web": 2, "429": 1}, c.tally(3, "/limited"))
			slow.timesOut()
		}},

		{"TLS and redirects", keyed{
			"hsts-max-age": "600", "hsts-include-subdomains": "false", "hsts-preload": "true", "http-redirect-code": "301", "ssl-protocols": "TLSv1.3",
		}, func(c caller) {
			c.at("www.www-less.test").get("/a").refused(301, "Location: http://www-less.test/a")
			c = c.at("certified.test")
			c.get("/a").refused(301, "Location: https://certified.test/a")
			c.https().get("/").is(200, "Strict-Transport-Security: max-age=600; preload")
			c.newest = tls.VersionTLS12
			o := c.https().begin(http.MethodGet, "/", nil)
			<-o.ended
			assert.ErrorContains(c, o.err, "protocol version")
		}},

		{"headers and compression", keyed{
			"hsts": "false", "add-headers": "sluice/added", "proxy-set-headers": "sluice/sent", "hide-headers": "X-Powered-By",
			"enable-underscores-in-headers": "true", "use-gzip": "true", "gzip-types": "application/json", "gzip-min-length": "1000",
		}, func(c caller) {
			c.at("certified.test").https().get("/").is(200, "Strict-Transport-Security:")
			c.get("/", "Do-Field: X-Powered-By: PHP", "Under_Score: 1", "X-Cluster: forged").is(200, "X-Frame-Options: DENY", "X-Powered-By:").
				reaches("web").with("X-Cluster: blue", "X-Asked-For: settings.test", "Under_Score: 1")

			fetch := func(mediaType, size string) *outcome {
				return c.get("/", "Accept-Encoding: gzip, br", "Do-Field: Content-Type: "+mediaType, "Do-Size: "+size)
			}
			packed, err := gzip.NewReader(strings.NewReader(fetch("application/json", "1000").is(200, "Content-Encoding: gzip").body))
			require.NoError(c, err)
			text, err := io.ReadAll(packed)
			require.NoError(c, err)
			assert.Len(c, text, 1000)
			fetch("text/html", "1000").is(200, "Content-Encoding: gzip")
			fetch("application/json", "999").is(200, "Content-Encoding:")
			fetch("text/css", "1000").is(200, "Content-Encoding:")
		}},

		{"forwarded headers", keyed{"use-forwarded-headers": "true", "proxy-real-ip-cidr": "127.0.1.0/24"}, func(c caller) {
			told := []string{"X-Forwarded-For: 203.0.113.1, " + visitor, "X-Forwarded-Proto: https", "X-Forwarded-Host: public.test", "X-Forwarded-Port: 8443"}
			c.from(balancer).get("/office", told...).reaches("web").with(
				"X-Real-IP: "+visitor, "X-Forwarded-For: "+visitor, "X-Forwarded-Proto: https", "X-Forwarded-Scheme: https", "X-Scheme: https",
				"X-Forwarded-Host: public.test", "X-Forwarded-Port: 8443")
			c.from(balancer).get("/").reaches("web").with("X-Forwarded-For: "+balancer, "X-Forwarded-Port: 80")
			c.get("/office", told...).refused(403)
			c.get("/", told...).reaches("web").with("X-Forwarded-For: 127.0.0.1", "X-Forwarded-Port: 80", "X-Scheme: http")
			c.from(balancer).get("/forced", "X-Forwarded-Proto: https").reaches("web")
			c.from(balancer).get("/forced", "X-Forwarded-Proto: http").refused(308)
		}},

		{"the whole chain", keyed{"use-forwarded-headers": "true", "compute-full-forwarded-for": "true"}, func(c caller) {
			c.from(balancer).get("/office", "X-Forwarded-For: "+visitor+", 203.0.113.1").reaches("web").with(
				"X-Real-IP: "+visitor, "X-Forwarded-For: "+visitor+", 203.0.113.1, "+balancer)
		}},

		{"the real address", keyed{"enable-real-ip": "true", "forwarded-for-header": "CF-Connecting-IP", "proxy-real-ip-cidr": "127.0.1.0/24"}, func(c caller) {
			c.from(balancer).get("/office", "CF-Connecting-IP: "+visitor, "X-Forwarded-For: 203.0.113.1").reaches("web").with(
				"X-Real-IP: "+visitor, "X-Forwarded-For: "+visitor)
			c.from(balancer).get("/office", "CF-Connecting-IP: 203.0.113.1", "X-Forwarded-For: "+visitor).refused(403)
			c.from(balancer).get("/", "X-Forwarded-For: "+visitor).reaches("web").with("X-Real-IP: " + visitor) // here it differs
			c.get("/office", "CF-Connecting-IP: "+visitor).refused(403)
		}},

		{"the PROXY protocol", keyed{"use-proxy-protocol": "true"}, func(c caller) {
			c.behind(visitor, 80).get("/office").reaches("web").with("X-Real-IP: "+visitor, "X-Forwarded-For: "+visitor)
			c.behind(visitor, 443).https().get("/office").reaches("web").with("X-Real-IP: " + visitor)
			c.behind("203.0.113.1", 80).get("/office", "X-Forwarded-For: "+visitor).refused(403)
		}},

		{"source ranges", keyed{
			"whitelist-source-range": "127.0.1.0/24", "block-cidrs": "127.0.1.9", "block-user-agents": "~*badbot", "block-referers": "https://spam.test/",
		}, func(c caller) {
			c.get("/").refused(403)
			c.get("/own").reaches("web")
			c.from("127.0.1.9").get("/").refused(403)
			c = c.from("127.0.1.5")
			c.get("/").reaches("web")
			c.get("/own").refused(403)
			c.get("/", "User-Agent: a BadBot/1").refused(403)
			c.get("/", "Referer: https://spam.test/").refused(403)
		}},

		{"global authentication", keyed{
			"global-auth-url": authURL + "/global", "global-auth-method": "POST", "global-auth-response-headers": "X-User",
			"global-auth-signin": "https://login.test/?rd=$escaped_request_uri", "no-auth-locations": "/public",
		}, func(c caller) {
			c.get("/a").refused(302, "Location: https://login.test/?rd=%2Fa")
			o := c.get("/", validToken)
			o.reaches("web").with("X-User: ann")
			o.arrivalAt("auth").as("POST /global")
			c.get("/own").reaches("web")
			c.get("/public").reaches("web")
			c.get("/own-auth").refused(401)
			c.get("/own-auth", validToken).arrivalAt("auth").as("GET /own")
		}},

		{"a rule that cannot be followed", keyed{}, func(c caller) {
			c.get("/").reaches("web")
			r.cluster.Apply(keyedConfigMap("sluice", "settings", keyed{"whitelist-source-range": "the office"}))
			harness.Await(c, "the route is closed", func() bool { return c.get("/").status == http.StatusServiceUnavailable })
			c.get("/own").reaches("web")

			r.cluster.Kubectl("delete", "configmap", "settings", "--namespace=sluice")
			harness.Await(c, "every route is closed", func() bool { return c.get("/own").status == http.StatusServiceUnavailable })
		}},
	}
}
