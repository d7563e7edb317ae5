package nginx

import (
	"net/http"
	"time"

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
