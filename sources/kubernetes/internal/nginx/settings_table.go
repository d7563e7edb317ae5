package nginx

import (
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// setting is what some keys of the ConfigMap do, as a [row] is for an annotation.
type setting struct {
	names      string
	verdict    Verdict
	note       string
	stake      stake
	mayBeEmpty bool
	read       func(r *settingsReader, value string) error
}

var (
	// defaultKeys give the value of the annotation of the same name, where an Ingress lacks it.
	defaultKeys = strings.Fields(`
		proxy-body-size proxy-connect-timeout proxy-read-timeout proxy-send-timeout proxy-next-upstream
		proxy-next-upstream-tries proxy-next-upstream-timeout proxy-request-buffering proxy-buffering proxy-buffer-size
		proxy-buffers-number proxy-busy-buffers-size proxy-max-temp-file-size client-body-buffer-size proxy-http-version
		proxy-redirect-from proxy-redirect-to proxy-cookie-domain proxy-cookie-path ssl-redirect force-ssl-redirect
		preserve-trailing-slash use-port-in-redirects relative-redirects whitelist-source-range denylist-source-range
		custom-http-errors load-balance service-upstream limit-rate limit-rate-after
		enable-modsecurity modsecurity-snippet enable-opentelemetry`)
	// globalAuthKeys do the same with "global-" before them, for an Ingress without auth-url.
	globalAuthKeys = strings.Fields(`
		auth-url auth-method auth-signin auth-signin-redirect-param auth-response-headers auth-request-redirect
		auth-snippet auth-cache-key auth-cache-duration auth-always-set-cookie`)
	compressedTypes = strings.Fields(`
		text/html text/css text/javascript text/plain text/x-component application/atom+xml application/javascript
		application/x-javascript application/json application/rss+xml application/vnd.ms-fontobject application/x-font-ttf
		application/x-web-app-manifest+json application/xhtml+xml application/xml font/opentype image/svg+xml image/x-icon`)
)

// keys has the other keys that have a verdict of their own. The rest are unsupported, and warn.
var keys = []setting{
	{names: "use-forwarded-headers", verdict: Differs, note: "X-Forwarded-Host is passed on, but does not replace Host. No header is believed with use-proxy-protocol",
		read: func(r *settingsReader, v string) error { return boolean(&r.forwarded, v) }},
	{names: "enable-real-ip", verdict: Differs, note: "The balancer's other X-Forwarded headers are believed too",
		read: func(r *settingsReader, v string) error { return boolean(&r.realIP, v) }},
	{names: "proxy-real-ip-cidr", verdict: Same, note: "Everybody is trusted without it, as in ingress-nginx", stake: access,
		read: func(r *settingsReader, v string) error { return networks(&r.Balancers, v) }},
	{names: "forwarded-for-header", verdict: Differs, note: "Where it has no address, X-Forwarded-For is read", read: func(r *settingsReader, v string) error {
		if strings.EqualFold(v, "X-Forwarded-For") {
			return nil
		}
		return keep(&r.Peers.ClientIPHeader, v)
	}},
	{names: "compute-full-forwarded-for", verdict: Same, note: "Needs use-forwarded-headers",
		read: func(r *settingsReader, v string) error { return boolean(&r.wholeChain, v) }},
	{names: "use-proxy-protocol", verdict: Differs, note: "A connection without the header is served too, under its own address",
		read: func(r *settingsReader, v string) error { return boolean(&r.proxyProtocol, v) }},

	{names: "hsts", verdict: Same, read: func(r *settingsReader, v string) error { return boolean(&r.useHSTS, v) }},
	{names: "hsts-max-age", verdict: Same, read: func(r *settingsReader, v string) error { return seconds(&r.hsts.MaxAge, v, 0) }},
	{names: "hsts-include-subdomains", verdict: Same, read: func(r *settingsReader, v string) error { return boolean(&r.hsts.IncludeSubdomains, v) }},
	{names: "hsts-preload", verdict: Same, read: func(r *settingsReader, v string) error { return boolean(&r.hsts.Preload, v) }},
	{names: "ssl-protocols", verdict: Same, note: "TLS 1.2 and 1.3", read: (*settingsReader).readProtocols},
	{names: "http-redirect-code", verdict: Same, read: func(r *settingsReader, v string) error { return redirectStatus(&r.redirectStatus, v) }},
	{names: "no-tls-redirect-locations", verdict: Same, mayBeEmpty: true, read: func(r *settingsReader, v string) error { return names(&r.noRedirectPaths, v) }},
	{names: "no-auth-locations", verdict: Same, mayBeEmpty: true, read: func(r *settingsReader, v string) error { return names(&r.noAuthPaths, v) }},

	{names: "use-gzip", verdict: Same, read: func(r *settingsReader, v string) error { return boolean(&r.gzip, v) }},
	{names: "enable-brotli", verdict: Same, read: func(r *settingsReader, v string) error { return boolean(&r.brotli, v) }},
	{names: "gzip-types brotli-types", verdict: Same, note: "One list serves both, and gzip's wins", read: (*settingsReader).readTypes},
	{names: "gzip-min-length brotli-min-length", verdict: Same, note: "One size serves both, and gzip's wins",
		read: func(r *settingsReader, v string) error { return size(&r.compress.MinSize, v) }},

	{names: "add-headers", verdict: Same, read: func(r *settingsReader, v string) error { return r.readHeaders(&r.added, v) }},
	{names: "proxy-set-headers", verdict: Same, stake: routing, read: func(r *settingsReader, v string) error { return r.readHeaders(&r.sent, v) }},
	{names: "hide-headers", verdict: Same, read: (*settingsReader).readHidden},
	{names: "enable-underscores-in-headers", verdict: Same, read: func(r *settingsReader, v string) error { return boolean(&r.underscores, v) }},
	{names: "generate-request-id", verdict: Same, read: func(r *settingsReader, v string) error { return boolean(&r.requestID, v) }},

	{names: "limit-req-status-code", verdict: Same, read: func(r *settingsReader, v string) error { return number(&r.rateStatus, v, 400, 599) }},
	{names: "limit-conn-status-code", verdict: Same, read: func(r *settingsReader, v string) error { return number(&r.connectionStatus, v, 400, 599) }},
	{names: "block-cidrs", verdict: Differs, note: "Holds also where an Ingress has source ranges of its own", stake: access, read: (*settingsReader).readBlockedRanges},
	{names: "block-user-agents", verdict: Same, stake: access, read: func(r *settingsReader, v string) error { return r.readBlockedValues("User-Agent", v) }},
	{names: "block-referers", verdict: Same, stake: access, read: func(r *settingsReader, v string) error { return r.readBlockedValues("Referer", v) }},
	{names: "allow-cross-namespace-resources", verdict: Same, note: "Lets any Ingress use the Secrets of any namespace",
		read: func(r *settingsReader, v string) error { return boolean(&r.crossNamespace, v) }},
	{names: "proxy-stream-timeout", verdict: Same, read: func(r *settingsReader, v string) error { return duration(&r.StreamTimeout, v) }},

	{names: "location-snippet", verdict: Same, note: "Parsed and translated", stake: access,
		read: (*settingsReader).readLocationSnippet},
	{names: "server-snippet", verdict: Same, note: "Parsed and translated, but for location", stake: access,
		read: func(r *settingsReader, v string) error { return r.readSnippet(&r.server, v, inServer) }},
	{names: "http-snippet", verdict: Same, note: "Parsed and translated", stake: access,
		read: func(r *settingsReader, v string) error { return r.readSnippet(&r.http, v, inHTTP) }},
	{names: "plugins", verdict: Unsupported, note: "Lua is never run: remove it", stake: access},
	{names: "enable-owasp-modsecurity-crs", verdict: Unsupported, note: "Sluice has no web application firewall. It is enable-modsecurity that closes routes"},

	{names: "allow-snippet-annotations annotations-risk-level annotation-value-word-blocklist global-allowed-response-headers strict-validate-path-type",
		verdict: NoEffect, note: "Snippets are never executed, so every annotation is read"},
	{names: "keep-alive client-header-timeout client-body-timeout worker-shutdown-timeout", verdict: NoEffect, note: "Sluice's server block has these timeouts"},
	{names: "disable-access-log disable-http-access-log access-log-path error-log-path error-log-level log-format-upstream log-format-escape-json log-format-stream",
		verdict: NoEffect, note: "Sluice's logging block decides"},
	{names: "worker-processes worker-cpu-affinity max-worker-connections max-worker-open-files reuse-port enable-multi-accept keep-alive-requests " +
		"upstream-keepalive-connections upstream-keepalive-requests upstream-keepalive-time upstream-keepalive-timeout client-header-buffer-size " +
		"large-client-header-buffers http2-max-concurrent-streams http2-max-field-size http2-max-header-size map-hash-bucket-size " +
		"proxy-headers-hash-bucket-size proxy-headers-hash-max-size server-name-hash-bucket-size server-name-hash-max-size " +
		"variables-hash-bucket-size variables-hash-max-size lua-shared-dicts ssl-buffer-size ssl-session-cache ssl-session-cache-size " +
		"ssl-session-tickets ssl-session-timeout gzip-level brotli-level server-tokens main-snippet",
		verdict: NoEffect, note: "It tunes nginx itself"},
}

// TCPService is a port of the ConfigMap of TCP services.
type TCPService struct {
	Namespace, Service, Port string
	// Accepts lets balancers open with a PROXY header, and Sends gives the pod one.
	Accepts bool
	Sends   route.ProxyProtocol
}

// ReadTCPService reads an entry such as "9000": "default/example:8080:PROXY:PROXY".
func ReadTCPService(port, value string) (s TCPService, err error) {
	if err := number(new(int), port, 1, 65535); err != nil || port[0] == '0' || port[0] == '+' {
		return s, unsupportedf("its key is not a port from 1 to 65535")
	}
	parts := strings.Split(strings.TrimSpace(value), ":")
	s.Namespace, s.Service, _ = strings.Cut(parts[0], "/")
	if len(parts) < 2 || len(parts) > 4 || !isObjectName(s.Namespace) || !isObjectName(s.Service) || parts[1] == "" {
		return s, unsupportedf("%.80q is not of the form NAMESPACE/SERVICE:PORT[:PROXY[:PROXY]]", value)
	}
	s.Port = parts[1]
	s.Accepts = len(parts) > 2 && strings.EqualFold(parts[2], "PROXY")
	if len(parts) > 3 && strings.EqualFold(parts[3], "PROXY") {
		s.Sends = route.ProxyV1
	}
	return s, nil
}
