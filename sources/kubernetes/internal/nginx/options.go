package nginx

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/route"
)

// options holds the values of annotations, until they are made into blocks.
type options struct {
	canary                        Canary
	sslRedirect, forceSSL         bool
	keepSlash, relativeRedirects  bool
	appRoot, forwardedPrefix      string
	permanent, temporal           string
	permanentCode, temporalCode   int
	bodySize                      route.Size
	bufferRequests, bufferReplies bool
	connectTimeout                time.Duration
	readTimeout, sendTimeout      time.Duration
	retry                         route.Retry
	retries                       bool
	protocol, balance, vhost      string
	hashBy                        []route.Key
	viaService                    bool
	upstreamTLS                   route.UpstreamTLS
	verifyUpstream                bool
	allowed, denied               route.Networks
	satisfy                       string
	basic                         basicOptions
	globalAuth                    bool
	external                      route.ForwardAuth
	clientAuth                    route.ClientAuth
	asksCertificate               bool
	limits                        limitOptions
	enableCORS                    bool
	cors                          route.CORS
	affinity                      bool
	sticky                        route.Sticky
	redirectFrom                  string
	location, cookiePath          *route.Replacement
	cookieDomain                  *route.Replacement
	customHeaders                 map[string]string
	mirrorTarget, mirrorHost      string
	mirrorBody, accessLog         bool
	snippet                       *Snippet
}

type basicOptions struct {
	on, perUser bool
	realm       string
	htpasswd    route.Htpasswd
}

type limitOptions struct {
	perSecond, perMinute, connections, burst int
	// rate and after are in KiB.
	rate, after int
	exempt      route.Networks
}

// The CORS defaults are shared, and never changed.
var (
	corsMethods = list("GET, PUT, POST, DELETE, PATCH, OPTIONS")
	corsHeaders = list("DNT,Keep-Alive,User-Agent,X-Requested-With,If-Modified-Since,Cache-Control,Content-Type,Range,Authorization")
	corsOrigins = []route.WebOrigin{route.CORSAny}
	noSnippet   = &Snippet{}
)

func defaultOptions() options {
	return options{
		canary:      Canary{total: leastTotal},
		sslRedirect: true, permanentCode: http.StatusMovedPermanently, temporalCode: http.StatusFound,
		bodySize: route.MiB, bufferRequests: true,
		connectTimeout: 5 * time.Second, readTimeout: time.Minute, sendTimeout: time.Minute,
		retry: route.Retry{Attempts: 3, OnTimeout: true}, retries: true,
		protocol: "http", balance: "round_robin", satisfy: "all", globalAuth: true,
		external: route.ForwardAuth{Timeout: time.Minute, SigninParameter: "rd", Strict: true, Cookies: route.CookiesOnSuccess},
		clientAuth: route.ClientAuth{
			Deferred: true, Depth: 1,
			Headers: route.ClientAuthHeaders{Verify: "ssl-client-verify", Subject: "ssl-client-subject-dn", Issuer: "ssl-client-issuer-dn"},
		},
		limits:     limitOptions{burst: 5},
		cors:       route.CORS{Origins: corsOrigins, Methods: corsMethods, Headers: corsHeaders, Credentials: true, MaxAge: 20 * day, Always: true},
		sticky:     route.Sticky{Cookie: "INGRESSCOOKIE", SameSite: "unset"},
		mirrorBody: true, accessLog: true, snippet: noSnippet,
	}
}

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// maxAliases bounds the copies that are made of a host.
const maxAliases = 100

func (r *reader) readAliases(value string) error {
	var left []string
	for _, written := range list(value) {
		if name, err := route.ParseHostName(written); err != nil || name == route.AnyHost || len(r.rules.Aliases) == maxAliases {
			left = append(left, written)
		} else if !slices.Contains(r.rules.Aliases, name) {
			r.rules.Aliases = append(r.rules.Aliases, name)
		}
	}
	if len(left) > 0 {
		return unsupportedf("%.80q is not served: list up to %d names or wildcards, without regular expressions", left[0], maxAliases)
	}
	return nil
}

func (r *reader) readProtocol(value string) error {
	if strings.EqualFold(value, "FCGI") {
		return unsupportedf("FastCGI is not supported: put a web server in the pod")
	}
	if err := choice(&r.protocol, value, "http", "https", "grpc", "grpcs", AutoHTTP); err != nil {
		return ignoredf("%v; the default applies", err)
	}
	return nil
}

func (r *reader) readRetry(value string) error {
	retry, retries := route.Retry{Attempts: r.retry.Attempts}, true
	var remark error
	for _, word := range list(value) {
		var status int
		switch code, isStatus := strings.CutPrefix(word, "http_"); {
		case word == "off":
			retries = false
		case word == "timeout":
			retry.OnTimeout = true
		case word == "non_idempotent":
			remark = differsf("a request that is not idempotent is sent again only if no pod can have acted on it")
		case isStatus && number(&status, code, 400, 599) == nil:
			retry.Statuses = append(retry.Statuses, status)
		case word != "error" && word != "invalid_header":
			return choice(new(string), word, "error", "timeout", "invalid_header", "http_NNN", "non_idempotent", "off")
		}
	}
	r.retry, r.retries = retry, retries
	return remark
}

func (r *reader) readTries(value string) error {
	const most = 10
	var tries int
	if err := number(&tries, value, 0, 1_000_000); err != nil {
		return err
	}
	if r.retry.Attempts = tries; tries == 0 || tries > most {
		r.retry.Attempts = most
		return differsf("a request is tried at most %d times", most)
	}
	return nil
}

func (r *reader) readOrigins(value string) error {
	var remark error
	r.cors.Origins = nil
	for _, written := range list(value) {
		var origin route.WebOrigin
		if err := origin.UnmarshalText([]byte(written)); err != nil {
			remark = unsupportedf("%v; it is not allowed", err)
		} else {
			r.cors.Origins = append(r.cors.Origins, origin)
		}
	}
	if slices.Contains(r.cors.Origins, route.CORSAny) {
		r.cors.Origins = corsOrigins
	}
	return remark
}

func (r *reader) readRedirectTo(value string) (err error) {
	if r.redirectFrom == "off" || r.redirectFrom == "default" || value == "off" {
		return needlessf("there is nothing to replace")
	}
	r.location, err = r.replacement([]string{strings.Trim(r.redirectFrom, `"'`), strings.Trim(value, `"'`)})
	return err
}

func (r *reader) readReplacement(target **route.Replacement, value string) error {
	args, err := parseArguments(value)
	if err == nil {
		*target, err = r.replacement(args)
	}
	return err
}

// readSticky applies a change only if the cookie stays valid.
func (r *reader) readSticky(change func(*route.Sticky)) error {
	sticky := r.sticky
	change(&sticky)
	err := sticky.Validate()
	if err == nil {
		r.sticky = sticky
	}
	return err
}

func (r *reader) readErrorStatuses(value string) error {
	if err := statuses(&r.rules.ErrorStatuses, value, http.StatusMultipleChoices); err != nil {
		return err
	}
	if own, _ := r.value("default-backend"); own == "" && !r.settings.HasDefaultBackend {
		r.rules.ErrorStatuses = nil
		return unsupportedf("no Service gives the pages: add default-backend, or set nginx_default_backend in Sluice's kubernetes block")
	}
	return nil
}

func (r *reader) readFallback(value string) error {
	if !isObjectName(value) {
		return unsupportedf("%.80q is not the bare name of a Service in the Ingress's own namespace", value)
	}
	return keep(&r.rules.Fallback, value)
}

func (r *reader) readLocationSnippet(value string) (err error) {
	r.snippet, err = readSnippet(value, inLocation, r.scope, &r.options)
	return err
}

func (r *reader) readServerSnippet(value string) (err error) {
	r.rules.ForHost = true
	r.rules.Server, err = readSnippet(value, inServer, scope{place: &Place{Host: r.place.Host}}, nil)
	return err
}
