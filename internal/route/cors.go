package route

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// CORS lets pages of other origins read replies, by the CORS protocol of the Fetch standard.
type CORS struct {
	Origins       []WebOrigin   `setting:"origins,required"`
	Methods       []string      `setting:"methods"`
	Headers       []string      `setting:"headers"`
	ExposeHeaders []string      `setting:"expose_headers"`
	Credentials   bool          `setting:"credentials"`
	MaxAge        time.Duration `setting:"max_age"`
	// Always sends an allowed origin every field as it is configured, and answers all its OPTIONS requests.
	Always bool `setting:"always"`
}

// CORSAny stands for every origin, method or header.
const CORSAny = "*"

func newCORS() *CORS {
	return &CORS{
		Methods: []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete},
		Headers: []string{CORSAny},
		MaxAge:  10 * time.Minute,
	}
}

// Validate implements [BlockSettings].
func (c *CORS) Validate() error {
	switch anyOrigin := slices.Contains(c.Origins, CORSAny); {
	case len(c.Origins) == 0:
		return invalid("origins", `is empty: list some, such as "https://app.example.com", or write ["*"]`)
	case anyOrigin && len(c.Origins) > 1:
		return invalid("origins", `holds "*", so the others have no effect: remove it, or them`)
	case anyOrigin && c.Credentials && !c.Always:
		return invalid("credentials", `with origins = ["*"] would let every site act as your users, and browsers refuse it: list the origins`)
	case slices.Contains(c.ExposeHeaders, CORSAny) && c.Credentials && !c.Always:
		return invalid("expose_headers", `cannot hold "*" with credentials, because browsers then take it for a name: list the headers`)
	case len(c.Methods) == 0:
		return invalid("methods", "is empty, so every preflight would fail: list some, or leave it out")
	case c.MaxAge%time.Second != 0:
		return invalid("max_age", "must be whole seconds")
	}
	for _, method := range c.Methods {
		if upper := strings.ToUpper(method); upper != method {
			return invalid("methods", "is case-sensitive: write %q", upper)
		}
	}
	return cmp.Or(checkCORSList("methods", c.Methods), checkCORSList("headers", c.Headers), checkCORSList("expose_headers", c.ExposeHeaders))
}

func checkCORSList(setting string, names []string) error {
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) || name != CORSAny && strings.Contains(name, "*") {
			return invalid(setting, `holds %q, but each item must be one whole name, or "*"`, name)
		}
	}
	return nil
}

// WebOrigin is [CORSAny], or an origin as browsers spell it (RFC 6454 §6.2), in
// which "*" may stand for the first label of the host.
type WebOrigin string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *WebOrigin) UnmarshalText(text []byte) error {
	switch string(text) {
	case CORSAny:
		*o = CORSAny
		return nil
	case "null":
		return fmt.Errorf(`%q is an origin that any page can take on: write "*" if you mean that`, text)
	}
	u, err := url.Parse(string(text))
	if err != nil || u.Host == "" || u.Hostname() == AnyHost || !strings.EqualFold(u.Scheme+"://"+u.Host, strings.TrimSuffix(string(text), "/")) {
		return fmt.Errorf(`%q is not a scheme, a host and an optional port, such as "https://app.example.com" or "https://*.example.com"`, text)
	}
	host, err := ParseHostName(u.Hostname())
	if err != nil {
		return err
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16)
	if err != nil {
		return fmt.Errorf("%q has a port above 65535", text)
	}
	if isDefault := u.Scheme == "http" && port == 80 || u.Scheme == "https" && port == 443; u.Port() != "" && !isDefault {
		host += ":" + strconv.FormatUint(port, 10)
	}
	*o = WebOrigin(u.Scheme + "://" + host)
	return nil
}
