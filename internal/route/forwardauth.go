package route

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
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
	Headers map[string]string `setting:"headers,secret"`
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
	case f.Method != "" && (!httpguts.ValidHeaderFieldName(f.Method) || f.Method != strings.ToUpper(f.Method) || f.Method == http.MethodConnect):
		return invalid("method", `must be a method in capitals, such as "GET" or "POST", and not CONNECT`)
	}
	var copied identityFields
	err := cmp.Or(
		f.checkURL(),
		checkServiceTLS(f.TLS, f.URL),
		checkPositive("timeout", f.Timeout),
		f.checkQuestion(),
		f.checkSignin(),
		copied.add("response_headers", f.ResponseHeaders...),
	)
	for _, name := range slices.Sorted(maps.Keys(f.RenameHeaders)) {
		err = cmp.Or(err, copied.add("rename_headers", name), new(identityFields).add("rename_headers", f.RenameHeaders[name]))
	}
	if err == nil && f.Cache != nil {
		return f.Cache.Validate()
	}
	return err
}

func (f *ForwardAuth) checkURL() error {
	fixed, target := f.cutURL()
	if target == "" {
		return checkServiceURL("url", fixed)
	}
	first := ParseTemplate(target)[0].Variable
	if !slices.Contains([]Variable{VarText, VarPath, VarURI, VarArgs}, first) || strings.TrimRight(fixed, "/.-:") != fixed {
		return invalid("url", `has a placeholder in its host, where a client could choose who is asked: write the host out, and a "/" after it`)
	}
	if strings.Contains(target, "#") {
		return invalid("url", "can have no fragment")
	}
	path, _ := f.Target()
	return cmp.Or(checkServiceURL("url", fixed), checkURLText("url", target), checkPathTemplate("url", path))
}

func (f *ForwardAuth) checkQuestion() error {
	for name := range f.Headers {
		if strings.EqualFold(name, "Host") {
			return invalid("headers", "cannot name Host: use the setting host")
		}
	}
	if f.Host != "" {
		if err := checkHostTemplate("host", f.Host); err != nil {
			return err
		}
	}
	return checkHeaderMap("headers", f.Headers)
}

func (f *ForwardAuth) checkSignin() error {
	if f.Signin == "" {
		return nil
	}
	u := f.SigninURL()
	if !strings.Contains(f.Signin, "{") {
		return cmp.Or(checkBrowserURL("signin", f.Signin), checkPathTemplate("signin", u.Path))
	}
	if !slices.Contains([]string{"", "http", "https", "{scheme}"}, strings.ToLower(u.Scheme)) || strings.Contains(f.Signin, "#") {
		return invalid("signin", `must be a path such as "/login" or a URL such as "https://{host}/login", without a fragment`)
	}
	err := cmp.Or(checkURLText("signin", f.Signin), u.checkOrigin(), checkPathTemplate("signin", u.Path))
	if blamed, ok := errors.AsType[*SettingError](err); ok {
		blamed.Setting = "signin"
	}
	return err
}

// CheckCaptures implements [CaptureUser].
func (f *ForwardAuth) CheckCaptures(available []string) error {
	err := cmp.Or(
		checkPlaceholders("url", f.URL, available),
		checkPlaceholders("host", f.Host, available),
		checkPlaceholders("signin", f.Signin, available),
		checkPlaceholders("key", f.cacheKey(), available),
	)
	for _, name := range slices.Sorted(maps.Keys(f.Headers)) {
		err = cmp.Or(err, checkPlaceholders(name, f.Headers[name], available))
	}
	return err
}

func (f *ForwardAuth) cacheKey() string {
	if f.Cache == nil {
		return ""
	}
	return f.Cache.Key
}

// cutURL returns the whole URL if it has no placeholder, and else its origin and the template after that.
func (f *ForwardAuth) cutURL() (fixed, target string) {
	_, rest, _ := strings.Cut(f.URL, "://")
	if !strings.Contains(rest, "{") {
		return f.URL, ""
	}
	target = rest[strings.IndexAny(rest, "/?#{"):]
	return strings.TrimSuffix(f.URL, target), target
}

// Target returns the templates for the path and the query of a URL with placeholders. For any other, both are empty.
func (f *ForwardAuth) Target() (path, query string) {
	_, target := f.cutURL()
	if target == "" {
		return "", ""
	}
	path, query = splitTarget(target)
	return cmp.Or(path, "/"), query
}

// SigninURL takes Signin apart.
func (f *ForwardAuth) SigninURL() RedirectURL { return (&Redirect{To: f.Signin}).URL() }

// CopiedFields lists the fields that an admitted request gets, and for each the field of the reply that it comes from.
func (f *ForwardAuth) CopiedFields() (names, sources []string) {
	names, sources = slices.Clip(f.ResponseHeaders), slices.Clip(f.ResponseHeaders)
	for _, name := range slices.Sorted(maps.Keys(f.RenameHeaders)) {
		names, sources = append(names, name), append(sources, f.RenameHeaders[name])
	}
	return names, sources
}

// Service returns the server to ask, and the URL to ask it for, without a [ForwardAuth.Target].
func (f *ForwardAuth) Service() (Upstream, *url.URL, error) {
	fixed, _ := f.cutURL()
	u, err := url.Parse(fixed)
	if err != nil {
		return Upstream{}, nil, err
	}
	upstream, err := ParseUpstream(u.Scheme + "://" + u.Host)
	upstream.TLS = cmp.Or(f.TLS, upstream.TLS)
	return upstream, u, err
}
