package route

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// BackendID names a backend across states: its health and its counters last as
// long as the id does. It starts with the name of the source and appears in logs.
type BackendID string

// Backend is a group of interchangeable upstreams, and how to choose among them.
type Backend struct {
	Balance Balance `setting:"balance"`
	// HashBy is what [Hash] hashes.
	HashBy Key `setting:"hash_by"`
	// HashAlso are further parts, hashed together with HashBy.
	HashAlso    []Key        `setting:"hash_also"`
	MaxInFlight int          `setting:"max_in_flight"`
	HealthCheck *HealthCheck `setting:"health_check"`
	// SlowStart is how long a new or recovered upstream takes to reach its weight.
	SlowStart time.Duration `setting:"slow_start"`
	Upstreams []Upstream
	// Service is the UID of the Kubernetes Service that it stands for, if any. Its upstreams are that one's pods, unless ByClusterIP is set.
	Service     string
	ByClusterIP bool
}

const (
	defaultMaxInFlight = 8192
	maxHashAlso        = 16
)

// NewBackend returns a backend with the default settings.
func NewBackend(upstreams ...Upstream) *Backend {
	return &Backend{Balance: LeastRequest, MaxInFlight: defaultMaxInFlight, Upstreams: upstreams}
}

// Validate reports the first setting that cannot work.
func (b *Backend) Validate() error {
	if len(b.HashAlso) > maxHashAlso {
		return invalid("hash_also", "can have at most %d keys", maxHashAlso)
	}
	return checkRange("max_in_flight", b.MaxInFlight, 1, 1_000_000)
}

// Balance is a way to choose an upstream.
type Balance string

// The ways to balance.
const (
	LeastRequest Balance = "least_request"
	RoundRobin   Balance = "round_robin"
	Hash         Balance = "hash"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (b *Balance) UnmarshalText(text []byte) error {
	return oneOf(b, text, LeastRequest, RoundRobin, Hash)
}

// Key names a part of a request. The zero value is the client's address.
type Key struct {
	Kind KeyKind
	// Name is that of the header, cookie or query parameter.
	Name string
}

// KeyKind says where in a request a [Key] is found.
type KeyKind uint8

// The kinds of key.
const (
	ClientIPKey KeyKind = iota
	PathKey
	HeaderKey
	CookieKey
	QueryKey
	URIKey // the path and the query
	HostKey
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Key) UnmarshalText(text []byte) error {
	kind, name, _ := strings.Cut(string(text), ":")
	switch token := httpguts.ValidHeaderFieldName(name); {
	case string(text) == "client_ip":
		*k = Key{Kind: ClientIPKey}
	case string(text) == "path":
		*k = Key{Kind: PathKey}
	case string(text) == "uri":
		*k = Key{Kind: URIKey}
	case string(text) == "host":
		*k = Key{Kind: HostKey}
	case kind == "header" && token:
		*k = Key{HeaderKey, name}
	case kind == "cookie" && token:
		*k = Key{CookieKey, name}
	case kind == "query" && name != "":
		*k = Key{QueryKey, name}
	default:
		return fmt.Errorf(`%q is not one of "client_ip", "path", "uri", "host", "header:NAME", "cookie:NAME" and "query:NAME"`, text)
	}
	return nil
}

func (k Key) String() string {
	return [...]string{"client_ip", "path", "header:", "cookie:", "query:", "uri", "host"}[k.Kind] + k.Name
}

// HealthCheck probes each upstream: with a GET if Path is set, else by connecting.
type HealthCheck struct {
	Path string `setting:"path"`
	// Host is sent with the GET; the default is the upstream's address as written.
	Host string `setting:"host"`
	// Status is the one healthy status; zero accepts 200 to 399.
	Status         int           `setting:"status"`
	Interval       time.Duration `setting:"interval"`
	Timeout        time.Duration `setting:"timeout"`
	HealthyAfter   int           `setting:"healthy_after"`
	UnhealthyAfter int           `setting:"unhealthy_after"`
}

// SetDefaults fills in what a user may leave out.
func (c *HealthCheck) SetDefaults() {
	*c = HealthCheck{Interval: 5 * time.Second, Timeout: 2 * time.Second, HealthyAfter: 2, UnhealthyAfter: 2}
}

// Validate reports the first setting that cannot work.
func (c *HealthCheck) Validate() error {
	switch {
	case c.Path == "" && c.Host != "":
		return invalid("host", "has no effect on a TCP check: set path too")
	case c.Path == "" && c.Status != 0:
		return invalid("status", "has no effect on a TCP check: set path too")
	case c.Path != "" && !isOriginForm(c.Path):
		return invalid("path", `must start with "/" and hold no space or control character, such as "/healthz"`)
	case !httpguts.ValidHostHeader(c.Host):
		return invalid("host", `must be a host name, such as "app.internal"`)
	case c.Interval < 10*time.Millisecond:
		return invalid("interval", `must be at least "10ms"`)
	}
	return cmp.Or(
		checkRange("status", cmp.Or(c.Status, 200), 200, 599),
		checkPositive("timeout", c.Timeout),
		checkRange("healthy_after", c.HealthyAfter, 1, 100),
		checkRange("unhealthy_after", c.UnhealthyAfter, 1, 100),
	)
}

func isOriginForm(target string) bool {
	return strings.HasPrefix(target, "/") && !strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r == 0x7f || r == '#' })
}

// Timeouts bound how long a request may make no progress. A zero field takes
// its default; none of them limits the total time.
type Timeouts struct {
	// Connect covers the connection to an upstream and its TLS handshake.
	Connect time.Duration `setting:"connect"`
	// Response runs from the end of the request to the head of the reply.
	Response time.Duration `setting:"response"`
	// Idle is how long a body may move in neither direction.
	Idle time.Duration `setting:"idle"`
	// Tunnel is how long an upgraded connection may move in neither direction.
	Tunnel time.Duration `setting:"tunnel"`
}

// SetDefaults fills in the fields that are zero.
func (t *Timeouts) SetDefaults() {
	t.Connect = cmp.Or(t.Connect, 2*time.Second)
	t.Response = cmp.Or(t.Response, time.Minute)
	t.Idle = cmp.Or(t.Idle, time.Minute)
	t.Tunnel = cmp.Or(t.Tunnel, time.Hour)
}

// Validate reports the first setting that cannot work.
func (t *Timeouts) Validate() error {
	return cmp.Or(
		checkPositive("connect", t.Connect),
		checkPositive("response", t.Response),
		checkPositive("idle", t.Idle),
		checkPositive("tunnel", t.Tunnel),
	)
}
