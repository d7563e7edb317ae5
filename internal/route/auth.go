package route

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ServiceCaller is implemented by settings that name a service for Sluice to call.
type ServiceCaller interface {
	// ServiceTLS returns the settings of the nested tls block, or nil.
	ServiceTLS() *UpstreamTLS
}

// PathOwner is implemented by settings whose block must get the requests for
// some paths of its host, whichever location it is written in.
type PathOwner interface {
	OwnedPaths() []OwnedPath
	// CanStandIn reports whether other answers those paths as this block would.
	CanStandIn(other BlockSettings) bool
}

// OwnedPath is a path that a block answers itself, and the setting that names it.
type OwnedPath struct{ Setting, Path string }

// checkServiceURL never quotes the URL, which may hold a password.
func checkServiceURL(setting, text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || !namesOneHost(u.Hostname()) || !isOriginForm("/"+text):
		return invalid(setting, `must be a URL that starts with "https://" or "http://", without a space or a fragment`)
	case u.User != nil:
		return invalid(setting, "can have no user or password")
	}
	if _, err := ParseUpstream(u.Scheme + "://" + u.Host); err != nil {
		return invalid(setting, "needs a valid address, and a port from 1 to 65535")
	}
	return nil
}

func checkServiceTLS(settings *UpstreamTLS, serviceURL string) error {
	if settings != nil && !strings.HasPrefix(strings.ToLower(serviceURL), "https:") {
		return invalid("tls", `has no effect without a URL that starts with "https://": remove it`)
	}
	return nil
}

// checkBrowserURL accepts a place to send a browser to: a URL, or a path on the same host.
func checkBrowserURL(setting, text string) error {
	_, err := url.Parse(text)
	isPath := err == nil && isOriginForm(text) && !strings.HasPrefix(text, "//") && !strings.Contains(text, `\`)
	if text != "" && !isPath && checkServiceURL(setting, text) != nil {
		return invalid(setting, `must be a path such as "/login" or a URL such as "https://auth.example.com/", without a fragment`)
	}
	return nil
}

// identityFields checks the names of the request fields that one block sets.
type identityFields []string

func (seen *identityFields) add(setting string, names ...string) error {
	for _, name := range names {
		spelling := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
		switch spelling {
		case "host", "content-length", "transfer-encoding", "connection", "keep-alive", "upgrade", "te", "trailer", "expect",
			"proxy-connection", "proxy-authorization", "proxy-authenticate":
			return invalid(setting, "cannot name %q, which steers the request itself", name)
		}
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return invalid(setting, `needs the name of a header, such as "X-User", not %q`, name)
		case slices.Contains(*seen, spelling):
			return invalid(setting, "names %q, which this block sets already", name)
		}
		*seen = append(*seen, spelling)
	}
	return nil
}

// addOptional takes the empty name to mean that the field is not sent.
func (seen *identityFields) addOptional(setting, name string) error {
	if name == "" {
		return nil
	}
	return seen.add(setting, name)
}
