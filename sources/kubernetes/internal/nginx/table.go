package nginx

import (
	"cmp"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/route"
)

// row is what one annotation does.
type row struct {
	name string
	// verdict and note hold unless read has a remark on the value.
	verdict Verdict
	note    string
	stake   stake
	// needs names the annotation without which it has no effect. That one is in an earlier row.
	needs string
	// read is nil if the value does not matter.
	read func(r *reader, value string) error

	// forHost says that it holds for every path of its hosts.
	forHost bool
	// These say that it is read on a canary, and on an Ingress whose TLS is passed through.
	onCanary, onPassthrough bool
}

func rowOf(name string) *row { return rowsByName()[name] }

var rowsByName = sync.OnceValue(func() map[string]*row {
	rows := make(map[string]*row, len(table))
	for i := range table {
		rows[table[i].name] = &table[i]
	}
	return rows
})

// SharedKey returns the one copy of an annotation's key that all Ingresses can have, or else the key itself.
func SharedKey(key string) string { return cmp.Or(sharedKeys()[key], key) }

var sharedKeys = sync.OnceValue(func() map[string]string {
	keys := make(map[string]string, len(table))
	for _, row := range table {
		key := Prefix + row.name
		keys[key] = key
	}
	return keys
})

const (
	ownBuffers     = "Sluice streams replies, and sizes its buffers itself"
	ownConnections = "Sluice keeps its connections open by itself"
	noFirewall     = "Sluice has no web application firewall: put one in front of it or in the pod, and remove this"
	noTracing      = "Sluice records no traces, and passes trace headers on"
	ownCiphers     = "Go's cipher suites are used"
	noSubsets      = "a key goes to one pod, not to a subset"
	maxCount       = 1_000_000
)

// table has every annotation of ingress-nginx, in the order in which they are read.
var table = []row{
	{name: "canary", verdict: Same, note: "Takes some requests of the Ingress that has the same host and path", stake: routing, onCanary: true,
		read: func(r *reader, v string) error { return boolean(&r.canary.on, v) }},
	{name: "canary-by-header", verdict: Same, needs: "canary", stake: routing, onCanary: true, read: (*reader).readCanaryHeader},
	{name: "canary-by-header-value", verdict: Same, needs: "canary-by-header", stake: routing, onCanary: true,
		read: func(r *reader, v string) error { return r.readCanary(func(c *Canary) { c.value = v }) }},
	{name: "canary-by-header-pattern", verdict: Same, needs: "canary-by-header", stake: routing, onCanary: true, read: (*reader).readCanaryPattern},
	{name: "canary-by-cookie", verdict: Same, needs: "canary", stake: routing, onCanary: true,
		read: func(r *reader, v string) error { return r.readCanary(func(c *Canary) { c.cookie = v }) }},
	{name: "canary-weight", verdict: Same, note: "The share is exact, not random", needs: "canary", onCanary: true,
		read: func(r *reader, v string) error { return number(&r.canary.weight, v, 0, mostTotal) }},
	{name: "canary-weight-total", verdict: Same, needs: "canary", onCanary: true,
		read: func(r *reader, v string) error { return number(&r.canary.total, v, leastTotal, mostTotal) }},

	{name: "use-regex", verdict: Same, note: "Holds for every path of the host",
		read: func(r *reader, v string) error { return boolean(&r.rules.useRegex, v) }},
	{name: "rewrite-target", verdict: Same, stake: routing,
		read: func(r *reader, v string) error { return keep(&r.rules.rewriteTarget, v) }},
	{name: "x-forwarded-prefix", verdict: Same, needs: "rewrite-target",
		read: func(r *reader, v string) error { return r.readTemplate(&r.forwardedPrefix, v) }},
	{name: "app-root", verdict: Same, read: func(r *reader, v string) error {
		if !strings.HasPrefix(v, "/") {
			return ignoredf(`it must start with "/"`)
		}
		return r.readTemplate(&r.appRoot, v)
	}},
	{name: "relative-redirects", verdict: Same, note: "Applies to app-root",
		read: func(r *reader, v string) error { return boolean(&r.relativeRedirects, v) }},
	{name: "server-alias", verdict: Same, note: "Names and wildcards, for the first host of the Ingress", onPassthrough: true, read: (*reader).readAliases},
	{name: "from-to-www-redirect", verdict: Same, onPassthrough: true,
		read: func(r *reader, v string) error { return boolean(&r.rules.WWW, v) }},
	{name: "permanent-redirect", verdict: Same, stake: routing,
		read: func(r *reader, v string) error { return r.readTemplate(&r.permanent, v) }},
	{name: "permanent-redirect-code", verdict: Same, needs: "permanent-redirect",
		read: func(r *reader, v string) error { return redirectStatus(&r.permanentCode, v) }},
	{name: "temporal-redirect", verdict: Same, stake: routing,
		read: func(r *reader, v string) error { return r.readTemplate(&r.temporal, v) }},
	{name: "temporal-redirect-code", verdict: Same, needs: "temporal-redirect",
		read: func(r *reader, v string) error { return redirectStatus(&r.temporalCode, v) }},

	{name: "ssl-redirect", verdict: Same, read: func(r *reader, v string) error { return boolean(&r.sslRedirect, v) }},
	{name: "force-ssl-redirect", verdict: Same, read: func(r *reader, v string) error { return boolean(&r.forceSSL, v) }},
	{name: "preserve-trailing-slash", verdict: Same, read: func(r *reader, v string) error { return boolean(&r.keepSlash, v) }},
	{name: "use-port-in-redirects", verdict: NoEffect, note: "A redirect to HTTPS names the server's public_https_port, unless that is 443"},
	{name: "ssl-passthrough", verdict: Differs, note: "Needs no flag. The source ranges are enforced, and plain HTTP is always redirected", onPassthrough: true,
		read: func(r *reader, v string) error { return boolean(&r.rules.Passthrough, v) }},
	{name: "ssl-ciphers", verdict: Unsupported, note: ownCiphers},
	{name: "ssl-prefer-server-ciphers", verdict: NoEffect, note: "Go chooses the best suite that both sides have"},

	{name: "whitelist-source-range", verdict: Same, stake: access, onPassthrough: true,
		read: func(r *reader, v string) error { return networks(&r.allowed, v) }},
	{name: "allowlist-source-range", verdict: Same, note: "Replaces whitelist-source-range", stake: access, onPassthrough: true,
		read: func(r *reader, v string) error { return networks(&r.allowed, v) }},
	{name: "denylist-source-range", verdict: Same, stake: access, onPassthrough: true,
		read: func(r *reader, v string) error { return networks(&r.denied, v) }},
	{name: "satisfy", verdict: Same, note: `With "any", an allowed address needs no credentials. A denied one stays out`,
		read: func(r *reader, v string) error {
			if v != "all" && v != "any" { // ingress-nginx takes no other spelling, and so lets nobody pass for it
				return ignoredf(`%.40q is neither "all" nor "any"; every rule must be met`, v)
			}
			return keep(&r.satisfy, v)
		}},

	{name: "auth-type", verdict: Same, note: `Only "basic"`, stake: access, read: (*reader).readAuthType},
	{name: "auth-secret-type", verdict: Same, needs: "auth-type", stake: access, read: func(r *reader, v string) error {
		r.basic.perUser = v == "auth-map"
		return choice(new(string), v, "auth-file", "auth-map")
	}},
	{name: "auth-secret", verdict: Same, needs: "auth-type", stake: access, read: (*reader).readAccounts},
	{name: "auth-realm", verdict: Same, needs: "auth-type", read: func(r *reader, v string) error { return keep(&r.basic.realm, v) }},

	{name: "enable-global-auth", verdict: Same, read: func(r *reader, v string) error { return boolean(&r.globalAuth, v) }},
	{name: "auth-url", verdict: Same, note: "$host stands for the rule's host, which must be no wildcard", stake: access, read: (*reader).readAuthURL},
	{name: "auth-method", verdict: Same, needs: "auth-url", read: func(r *reader, v string) error {
		return choice(&r.external.Method, v, "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
	}},
	{name: "auth-signin", verdict: Same, needs: "auth-url", read: func(r *reader, v string) error { return r.readTemplate(&r.external.Signin, v) }},
	{name: "auth-signin-redirect-param", verdict: Same, needs: "auth-signin",
		read: func(r *reader, v string) error { return keep(&r.external.SigninParameter, v) }},
	{name: "auth-response-headers", verdict: Same, needs: "auth-url", read: func(r *reader, v string) error { return names(&r.external.ResponseHeaders, v) }},
	{name: "auth-request-redirect", verdict: Same, needs: "auth-url", read: (*reader).readAuthRedirect},
	{name: "auth-proxy-set-headers", verdict: Same, needs: "auth-url", stake: access, read: (*reader).readAuthHeaders},
	{name: "auth-snippet", verdict: Same, note: "Only proxy_set_header and set", needs: "auth-url", stake: access, read: (*reader).readAuthSnippet},
	{name: "auth-always-set-cookie", verdict: Same, needs: "auth-url", read: (*reader).readAuthCookies},
	{name: "auth-cache-key", verdict: Same, note: "Each path has its own cache", needs: "auth-url", read: (*reader).readAuthCacheKey},
	{name: "auth-cache-duration", verdict: Same, needs: "auth-cache-key", read: (*reader).readAuthCacheDuration},
	{name: "auth-keepalive", verdict: NoEffect, note: ownConnections},
	{name: "auth-keepalive-requests", verdict: NoEffect, note: ownConnections},
	{name: "auth-keepalive-share-vars", verdict: NoEffect, note: "The service always gets the request's own id"},
	{name: "auth-keepalive-timeout", verdict: NoEffect, note: ownConnections},

	{name: "auth-tls-secret", verdict: Same, note: "With ca.crl. Plain HTTP is always redirected", stake: access, forHost: true, read: (*reader).readClientCA},
	{name: "auth-tls-verify-client", verdict: Same, needs: "auth-tls-secret", read: (*reader).readVerifyClient},
	{name: "auth-tls-verify-depth", verdict: Same, needs: "auth-tls-secret",
		read: func(r *reader, v string) error { return number(&r.clientAuth.Depth, v, 1, 100) }},
	{name: "auth-tls-match-cn", verdict: Same, needs: "auth-tls-secret", stake: access, forHost: true,
		read: func(r *reader, v string) error { return keep(&r.clientAuth.Subject, strings.Trim(v, `"'`)) }},
	{name: "auth-tls-error-page", verdict: Same, needs: "auth-tls-secret", read: func(r *reader, v string) error { return keep(&r.clientAuth.ErrorPage, v) }},
	{name: "auth-tls-pass-certificate-to-upstream", verdict: Same, needs: "auth-tls-secret", read: (*reader).readPassCertificate},

	{name: "limit-rps", verdict: Same, note: "IPv6 clients are counted by their /64",
		read: func(r *reader, v string) error { return number(&r.limits.perSecond, v, 0, maxCount) }},
	{name: "limit-rpm", verdict: Same, read: func(r *reader, v string) error { return number(&r.limits.perMinute, v, 0, maxCount) }},
	{name: "limit-burst-multiplier", verdict: Same, read: func(r *reader, v string) error { return number(&r.limits.burst, v, 1, 999) }},
	{name: "limit-connections", verdict: Same, read: func(r *reader, v string) error { return number(&r.limits.connections, v, 0, maxCount) }},
	{name: "limit-whitelist", verdict: Same, read: func(r *reader, v string) error { return networks(&r.limits.exempt, v) }},
	{name: "limit-allowlist", verdict: Same, note: "Replaces limit-whitelist",
		read: func(r *reader, v string) error { return networks(&r.limits.exempt, v) }},
	{name: "limit-rate", verdict: Same, note: "Needs proxy-buffering",
		read: func(r *reader, v string) error { return number(&r.limits.rate, v, 0, 1<<30) }},
	{name: "limit-rate-after", verdict: Same, needs: "limit-rate",
		read: func(r *reader, v string) error { return number(&r.limits.after, v, 0, 1<<30) }},

	{name: "enable-cors", verdict: Same, read: func(r *reader, v string) error { return boolean(&r.enableCORS, v) }},
	{name: "cors-allow-origin", verdict: Same, needs: "enable-cors", read: (*reader).readOrigins},
	{name: "cors-allow-methods", verdict: Same, needs: "enable-cors", read: func(r *reader, v string) error { return names(&r.cors.Methods, strings.ToUpper(v)) }},
	{name: "cors-allow-headers", verdict: Same, needs: "enable-cors", read: func(r *reader, v string) error { return names(&r.cors.Headers, v) }},
	{name: "cors-expose-headers", verdict: Same, needs: "enable-cors", read: func(r *reader, v string) error { return names(&r.cors.ExposeHeaders, v) }},
	{name: "cors-allow-credentials", verdict: Same, needs: "enable-cors", read: func(r *reader, v string) error { return boolean(&r.cors.Credentials, v) }},
	{name: "cors-max-age", verdict: Same, needs: "enable-cors", read: func(r *reader, v string) error { return seconds(&r.cors.MaxAge, v, 0) }},

	{name: "affinity", verdict: Differs, note: "The cookie's value is Sluice's own, so each client is placed anew once", onCanary: true,
		read: func(r *reader, v string) error {
			r.affinity = strings.EqualFold(v, "cookie")
			return choice(new(string), v, "cookie")
		}},
	{name: "affinity-mode", verdict: Same, note: `Always "persistent"`, needs: "affinity", onCanary: true, read: func(_ *reader, v string) error {
		if v == "balanced" {
			return differsf("a session stays on its pod when others are added")
		}
		return choice(new(string), v, "persistent", "balanced")
	}},
	{name: "affinity-canary-behavior", verdict: Differs, note: `Always "sticky", but a session may leave the side whose weight is 0`, onCanary: true, read: func(_ *reader, v string) error {
		if v == "legacy" {
			return unsupportedf("a session stays with the canary, or away from it")
		}
		return choice(new(string), v, "sticky", "legacy")
	}},
	{name: "session-cookie-path", verdict: Same, needs: "affinity", onCanary: true,
		read: func(r *reader, v string) error { return r.readSticky(func(s *route.Sticky) { s.Path = v }) }},
	{name: "session-cookie-name", verdict: Same, needs: "affinity", onCanary: true,
		read: func(r *reader, v string) error { return r.readSticky(func(s *route.Sticky) { s.Cookie = v }) }},
	{name: "session-cookie-domain", verdict: Same, needs: "affinity", onCanary: true,
		read: func(r *reader, v string) error { return r.readSticky(func(s *route.Sticky) { s.Domain = v }) }},
	{name: "session-cookie-expires", verdict: Differs, note: "Sent as Max-Age", needs: "affinity", onCanary: true,
		read: func(r *reader, v string) error { return seconds(&r.sticky.MaxAge, v, 1) }},
	{name: "session-cookie-max-age", verdict: Same, needs: "affinity", onCanary: true,
		read: func(r *reader, v string) error { return seconds(&r.sticky.MaxAge, v, 1) }},
	{name: "session-cookie-secure", verdict: Same, needs: "affinity", onCanary: true,
		read: func(r *reader, v string) error { return boolean(&r.sticky.Secure, v) }},
	{name: "session-cookie-samesite", verdict: Same, needs: "affinity", onCanary: true,
		read: func(r *reader, v string) error {
			return choice((*string)(&r.sticky.SameSite), v, "none", "lax", "strict")
		}},
	{name: "session-cookie-conditional-samesite-none", verdict: Unsupported, note: "Every browser gets the same cookie", onCanary: true},
	{name: "session-cookie-change-on-failure", verdict: Same, note: `Always "true"`, needs: "affinity", onCanary: true, read: func(_ *reader, v string) error {
		if isFalse(v) {
			return differsf("a session moves when its pod fails")
		}
		return boolean(new(bool), v)
	}},

	{name: "load-balance", verdict: Same, onCanary: true, read: func(r *reader, v string) error {
		if err := choice(&r.balance, v, "round_robin", "ewma"); err != nil || r.balance != "ewma" {
			return err
		}
		return differsf("the pod with fewer requests in flight is chosen, not the one with the lower latency")
	}},
	{name: "upstream-hash-by", verdict: Differs, note: "A key keeps its pod, but not the one that nginx chose", onCanary: true,
		read: func(r *reader, v string) (err error) { r.hashBy, err = r.hashKeys(v); return err }},
	{name: "upstream-hash-by-subset", verdict: Unsupported, note: noSubsets, onCanary: true},
	{name: "upstream-hash-by-subset-size", verdict: Unsupported, note: noSubsets, onCanary: true},
	{name: "service-upstream", verdict: Same, onPassthrough: true, read: func(r *reader, v string) error { return boolean(&r.viaService, v) }},
	{name: "upstream-vhost", verdict: Same, stake: routing, read: func(r *reader, v string) error { return r.readTemplate(&r.vhost, v) }},
	{name: "backend-protocol", verdict: Same, note: "All but FCGI", stake: routing, read: (*reader).readProtocol},
	{name: "fastcgi-index", verdict: Unsupported, note: "FastCGI is not supported"},
	{name: "fastcgi-params-configmap", verdict: Unsupported, note: "FastCGI is not supported"},

	{name: "proxy-ssl-secret", verdict: Same, stake: routing, read: (*reader).readUpstreamSecret},
	{name: "proxy-ssl-verify", verdict: Same, note: "Against proxy-ssl-name, or else SERVICE.NAMESPACE.svc", needs: "proxy-ssl-secret", stake: routing,
		read: func(r *reader, v string) error { return onOrOff(&r.verifyUpstream, v) }},
	{name: "proxy-ssl-name", verdict: Same, stake: routing, read: (*reader).readUpstreamName},
	{name: "proxy-ssl-server-name", verdict: Same, note: `Always "on"`, read: func(_ *reader, v string) error {
		if v == "off" {
			return differsf("the name is always sent")
		}
		return onOrOff(new(bool), v)
	}},
	{name: "proxy-ssl-verify-depth", verdict: Differs, note: "A chain of any length is accepted, if it leads to the CA"},
	{name: "proxy-ssl-protocols", verdict: Same, note: "TLS 1.2 and 1.3", read: (*reader).readUpstreamProtocols},
	{name: "proxy-ssl-ciphers", verdict: Unsupported, note: ownCiphers},

	{name: "proxy-connect-timeout", verdict: Same, read: func(r *reader, v string) error { return seconds(&r.connectTimeout, v, 1) }},
	{name: "proxy-read-timeout", verdict: Same, read: func(r *reader, v string) error { return seconds(&r.readTimeout, v, 1) }},
	{name: "proxy-send-timeout", verdict: Same, note: "A body may rest for the longer of this and proxy-read-timeout",
		read: func(r *reader, v string) error { return seconds(&r.sendTimeout, v, 1) }},
	{name: "proxy-next-upstream", verdict: Same, read: (*reader).readRetry},
	{name: "proxy-next-upstream-tries", verdict: Same, note: "Up to 10", read: (*reader).readTries},
	{name: "proxy-next-upstream-timeout", verdict: Unsupported, note: "Only the number of tries is bounded"},

	{name: "proxy-body-size", verdict: Same, read: func(r *reader, v string) error { return size(&r.bodySize, v) }},
	{name: "proxy-request-buffering", verdict: Same, read: func(r *reader, v string) error { return onOrOff(&r.bufferRequests, v) }},
	{name: "proxy-buffering", verdict: NoEffect, note: ownBuffers + `. "on" lets limit-rate work`,
		read: func(r *reader, v string) error { return onOrOff(&r.bufferReplies, v) }},
	{name: "client-body-buffer-size", verdict: NoEffect, note: ownBuffers},
	{name: "proxy-buffer-size", verdict: NoEffect, note: ownBuffers},
	{name: "proxy-buffers-number", verdict: NoEffect, note: ownBuffers},
	{name: "proxy-busy-buffers-size", verdict: NoEffect, note: ownBuffers},
	{name: "proxy-max-temp-file-size", verdict: NoEffect, note: ownBuffers},
	{name: "connection-proxy-header", verdict: NoEffect, note: ownConnections + ", and upgrades them when asked"},
	{name: "proxy-http-version", verdict: Same, note: `Only "1.1"`, read: func(_ *reader, v string) error {
		if v == "1.0" {
			return unsupportedf("pods get HTTP/1.1")
		}
		return choice(new(string), v, "1.0", "1.1")
	}},
	{name: "http2-push-preload", verdict: NoEffect, note: "Browsers and nginx have dropped server push. Link headers are passed on"},

	{name: "proxy-redirect-from", verdict: Same, read: func(r *reader, v string) error {
		if to, _ := r.value("proxy-redirect-to"); to == "" && v != "off" && v != "default" {
			return ignoredf("it has no effect without proxy-redirect-to")
		}
		return keep(&r.redirectFrom, v)
	}},
	{name: "proxy-redirect-to", verdict: Same, needs: "proxy-redirect-from", read: (*reader).readRedirectTo},
	{name: "proxy-cookie-domain", verdict: Same, read: func(r *reader, v string) error { return r.readReplacement(&r.cookieDomain, v) }},
	{name: "proxy-cookie-path", verdict: Same, read: func(r *reader, v string) error { return r.readReplacement(&r.cookiePath, v) }},
	{name: "custom-headers", verdict: Same, note: "Needs no global-allowed-response-headers", stake: routing,
		read: func(r *reader, v string) (err error) { r.customHeaders, err = r.headersIn(v); return err }},

	{name: "default-backend", verdict: Same, note: "It gets X-Code and its kin only for custom-http-errors", read: (*reader).readFallback},
	{name: "custom-http-errors", verdict: Differs, note: "The Service gets none of the client's cookies, credentials or own headers", read: (*reader).readErrorStatuses},
	{name: "disable-proxy-intercept-errors", verdict: Differs, note: "Sluice's own errors keep their pages too",
		read: func(r *reader, v string) error {
			var disable bool
			err := boolean(&disable, v)
			if disable {
				r.rules.ErrorStatuses = nil
			}
			return err
		}},

	{name: "mirror-target", verdict: Same, note: "Bodies up to 1 MiB are copied, and an HTTPS target is verified",
		read: func(r *reader, v string) error { return keep(&r.mirrorTarget, v) }},
	{name: "mirror-host", verdict: Same, needs: "mirror-target", read: func(r *reader, v string) error { return keep(&r.mirrorHost, v) }},
	{name: "mirror-request-body", verdict: Same, needs: "mirror-target", read: func(r *reader, v string) error { return onOrOff(&r.mirrorBody, v) }},

	{name: "enable-access-log", verdict: Same, note: "Where Sluice's access log is on", read: func(r *reader, v string) error { return boolean(&r.accessLog, v) }},
	{name: "enable-rewrite-log", verdict: NoEffect, note: "sluice explain shows what happens to a URL"},
	{name: "enable-opentelemetry", verdict: Unsupported, note: noTracing},
	{name: "opentelemetry-operation-name", verdict: Unsupported, note: noTracing},
	{name: "opentelemetry-trust-incoming-span", verdict: Unsupported, note: noTracing},

	{name: "enable-modsecurity", verdict: Unsupported, note: noFirewall, stake: access},
	{name: "enable-owasp-core-rules", verdict: Unsupported, note: noFirewall, stake: access},
	{name: "modsecurity-snippet", verdict: Unsupported, note: noFirewall, stake: access, read: func(r *reader, v string) error {
		if enabled, own := r.value("enable-modsecurity"); own && isFalse(enabled) || strings.EqualFold(strings.Join(strings.Fields(v), " "), "SecRuleEngine Off") {
			return needlessf("ModSecurity is off")
		}
		return unsupportedf(noFirewall)
	}},
	{name: "modsecurity-transaction-id", verdict: Unsupported, note: "Sluice has no web application firewall"},

	// These come last, as their directives override the annotations of the same meaning.
	{name: "configuration-snippet", verdict: Same, note: "Parsed and translated", stake: access, read: (*reader).readLocationSnippet},
	{name: "server-snippet", verdict: Same, note: "Parsed and translated", stake: access, forHost: true, read: (*reader).readServerSnippet},
	{name: "stream-snippet", verdict: Unsupported, note: "Its ports are not opened: list them in the ConfigMap of nginx_tcp_services"},
}

// retired explains the keys that charts still carry, and that the last ingress-nginx ignores too.
var retired = map[string]string{
	"secure-backends":      "ingress-nginx has dropped it: use backend-protocol",
	"grpc-backend":         "ingress-nginx has dropped it: use backend-protocol",
	"client-max-body-size": "ingress-nginx never had it: use proxy-body-size",
	"enable-websockets":    "ingress-nginx never had it, and WebSockets always work: remove it",
	"websocket-services":   "ingress-nginx never had it, and WebSockets always work: remove it",
	"add-base-url":         "ingress-nginx has dropped it: remove it",
	"session-cookie-hash":  "ingress-nginx has dropped it: remove it",
	"global-rate-limit":    `ingress-nginx has dropped it: use the block rate_limit with scope = "cluster"`,
	"enable-opentracing":   "ingress-nginx has dropped it: remove it",
}
