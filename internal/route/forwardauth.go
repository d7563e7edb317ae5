package route

import (
	"cmp"
	"net/url"
	"time"
)

const defaultSigninParameter = "rd"

// ForwardAuth asks another service whether to admit each request.
type ForwardAuth struct {
	// URL may have placeholders in its path and query.
	URL string `setting:"url,required"`
	// Method is empty for GET.
	Method string `setting:"method"`
	// Host is a template, and empty for the host of URL.
	Host string `setting:"host"`
	// Headers are templates for fields of the question. One that comes out empty removes its field.
	Headers map[string]string `setting:"headers"`
	TLS     *UpstreamTLS      `setting:"tls"`
	Timeout time.Duration     `setting:"timeout"`
	// Signin is a template for where a client is sent after a 401, with its URL in SigninParameter.
	Signin          string `setting:"signin"`
	SigninParameter string `setting:"signin_parameter"`
	// ResponseHeaders are copied from the service's reply to the request.
	ResponseHeaders []string `setting:"response_headers"`
	// RenameHeaders maps a field of the request to the field of the service's reply that fills it.
	RenameHeaders map[string]string `setting:"rename_headers"`
	// Strict takes only a verdict from the service: 2xx, 401 or 403. All else is answered with 500.
	Strict bool `setting:"strict"`
	// Cookies says with which replies the service's cookies reach the client.
	Cookies CookiePolicy `setting:"cookies"`
	Cache   *AuthCache   `setting:"cache"`
	// Exempt clients are admitted without a question.
	Exempt Networks `setting:"exempt"`
}

// CookiePolicy says when the cookies of an authentication service are passed on.
type CookiePolicy uint8

const (
	// CookiesAlways passes them on with any reply.
	CookiesAlways CookiePolicy = iota
	// CookiesOnSuccess passes them on with a 2xx or a 3xx.
	CookiesOnSuccess
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *CookiePolicy) UnmarshalText(text []byte) error {
	var name string
	err := oneOf(&name, text, "always", "on_success")
	if *p = CookiesAlways; name == "on_success" {
		*p = CookiesOnSuccess
	}
	return err
}

// AuthCache remembers the answers of an authentication service.
type AuthCache struct {
	// Key is a template for all that an answer depends on, beside the URL that is asked.
	Key string `setting:"key,required"`
	// For says how long, by a status such as "200" or by "any".
	For map[string]time.Duration `setting:"for,required"`
}

func newForwardAuth() *ForwardAuth {
	return &ForwardAuth{Timeout: 5 * time.Second, SigninParameter: defaultSigninParameter}
}

// ServiceTLS implements [ServiceCaller].
func (f *ForwardAuth) ServiceTLS() *UpstreamTLS { return f.TLS }

// Validate implements [BlockSettings].
func (f *ForwardAuth) Validate() error {
	switch {
	case f.SigninParameter == "":
		return invalid("signin_parameter", `must name a query parameter, such as "rd"`)
	case f.Signin == "" && f.SigninParameter != defaultSigninParameter:
		return invalid("signin_parameter", "has no effect without signin")
	}
	return cmp.Or(
		checkServiceURL("url", f.URL),
		checkServiceTLS(f.TLS, f.URL),
		checkPositive("timeout", f.Timeout),
		checkBrowserURL("signin", f.Signin),
		new(identityFields).add("response_headers", f.ResponseHeaders...),
	)
}

// Service returns the server to ask, and the URL to ask it for.
func (f *ForwardAuth) Service() (Upstream, *url.URL, error) {
	u, err := url.Parse(f.URL)
	if err != nil {
		return Upstream{}, nil, err
	}
	upstream, err := ParseUpstream(u.Scheme + "://" + u.Host)
	upstream.TLS = cmp.Or(f.TLS, upstream.TLS)
	return upstream, u, err
}
