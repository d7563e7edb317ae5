package route

import (
	"cmp"
	"net/url"
	"time"
)

const defaultSigninParameter = "rd"

// ForwardAuth asks another service whether to admit each request.
type ForwardAuth struct {
	URL     string        `setting:"url,required"`
	TLS     *UpstreamTLS  `setting:"tls"`
	Timeout time.Duration `setting:"timeout"`
	// Signin is where a client is sent after a 401, with its URL in SigninParameter.
	Signin          string `setting:"signin"`
	SigninParameter string `setting:"signin_parameter"`
	// ResponseHeaders are copied from the service's reply to the request.
	ResponseHeaders []string `setting:"response_headers"`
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
