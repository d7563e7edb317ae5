package route

import (
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

// AnyHost is the name of the host that serves every name no other host has.
const AnyHost = "*"

// Host is a site: the unit in which sources compete.
type Host struct {
	// Name and Aliases are in the form that [ParseHostName] returns.
	Name    string
	Aliases []string
	// Origin is where the user finds it, as in [Problem].
	Origin string
	// Listen replaces the server's addresses for this host. They speak its [Host.Transport].
	Listen []string
	// Certificate, if set, serves the host over HTTPS and redirects plain HTTP.
	Certificate *Certificate
	TLS         TLSOptions
	// TCP, if set, makes the host forward connections instead of requests.
	TCP *TCP
	// Locked keeps every other source from replacing a host of the file.
	Locked bool
	// FallsBack passes a request that no location matches on to [AnyHost].
	FallsBack bool
	// Fault, if set, says why the whole host answers 503. An invalid host keeps
	// its name, so that no less protected route serves it.
	Fault     string
	Blocks    []Block
	Locations []Location
}

// Names returns the host's name, then its aliases.
func (h *Host) Names() []string { return append([]string{h.Name}, h.Aliases...) }

// Namespace returns that of the host's locations, or "" if they differ.
func (h *Host) Namespace() (namespace string) {
	for i := range h.Locations {
		if i > 0 && h.Locations[i].Namespace != namespace {
			return ""
		}
		namespace = h.Locations[i].Namespace
	}
	return namespace
}

// Certificate is a PEM chain with its key. The zero value asks for a self-signed one.
type Certificate struct {
	PEM string `setting:"pem,required,file"`
	Key string `setting:"key,required,file"`
	// Automatic asks an ACME CA for one per name. A self-signed one stands in meanwhile.
	Automatic bool
	// Origin names the Secret that holds it, if one does.
	Origin string
	// Unusable stands for an Origin that holds no valid pair. A host that has
	// loaded one from there keeps it, and any other gets a self-signed one.
	Unusable bool
}

// SelfSigned reports whether Sluice makes the certificate, or its stand-in, itself.
func (c Certificate) SelfSigned() bool { return c.PEM == "" && c.Key == "" }

// Location is the part of a host that one path pattern selects.
type Location struct {
	Path Path
	// Match, if set, narrows the location. Several may then share a path.
	Match  *Match
	Origin string
	// Namespace is that of the Ingress, for metrics and logs.
	Namespace string
	// Tenant keeps the addresses that its blocks call from leading to this machine. See [Upstream.Tenant].
	Tenant bool
	// Plain serves it over HTTP too, where its host redirects to HTTPS.
	Plain bool
	// Unlogged keeps its requests out of the access log.
	Unlogged bool
	// Fault, if set, says why the location answers 503.
	Fault    string
	Blocks   []Block
	Timeouts Timeouts
	Retry    Retry
	Sticky   *Sticky
	// Backend is empty where there are Splits, or where a block answers instead.
	Backend BackendID
	Splits  []Split
	// Steer is tried in order, after a sticky cookie and before the weights.
	Steer      []Steer
	ErrorPages *ErrorPages
}

// Name tells a location from the others of its host, in ids, logs and metrics.
func (l *Location) Name() string {
	name := l.Path.Text
	if l.Path.Exact {
		name = "=" + name
	}
	if l.Match != nil {
		name += " " + l.Match.summary()
	}
	return name
}

// Backends returns the location's splits, or its one backend as such.
func (l *Location) Backends() []Split {
	if l.Backend != "" {
		return []Split{{Weight: 1, Backend: l.Backend}}
	}
	return l.Splits
}

// BackendIDs returns every backend that the location leads to, that of its error pages included.
func (l *Location) BackendIDs() []BackendID {
	var ids []BackendID
	for _, split := range l.Backends() {
		ids = append(ids, split.Backend)
	}
	if l.ErrorPages != nil {
		ids = append(ids, l.ErrorPages.Backend)
	}
	return ids
}

// ParseHostName returns the one spelling under which a host is known: lower
// case, ASCII (RFC 5890), no final dot, IP addresses without brackets.
func ParseHostName(text string) (string, error) {
	if text == AnyHost {
		return text, nil
	}
	if addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); err == nil && addr.Zone() == "" {
		return addr.Unmap().String(), nil
	}
	name, wildcard := strings.CutPrefix(strings.TrimSuffix(text, "."), "*.")
	switch {
	case strings.Contains(name, "/"):
		return "", fmt.Errorf(`%q is not a host name: leave out the scheme and the path, as in "example.com"`, text)
	case strings.Contains(name, ":"):
		return "", fmt.Errorf(`%q is not a host name: leave out the port, and give it in listen = [":8080"]`, text)
	case strings.Contains(name, "*"):
		return "", fmt.Errorf(`%q is not a host name: "*" stands alone or as the whole first label, as in "*.example.com"`, text)
	}
	// Underscores and "ab--c" labels are not valid IDNA, but real hosts have them.
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.VerifyDNSLength(true))
	name, err := profile.ToASCII(name)
	if err != nil || strings.HasSuffix(name, ".") || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return "", fmt.Errorf("%q is not a host name: use labels of 1 to 63 letters, digits and hyphens, joined by dots", text)
	}
	if wildcard {
		name = "*." + name
	}
	return name, nil
}
