// Package report is what a running Sluice tells about itself, as plain data.
// The admin API sends it as JSON. Nothing in it is secret.
package report

import (
	"time"

	"github.com/sluice/sluice/internal/route"
)

// Host is a host that is being served.
type Host struct {
	Name    string       `json:"name"`
	Aliases []string     `json:"aliases,omitempty"`
	Source  route.Source `json:"source"`
	Origin  string       `json:"origin"`
	Listen  []string     `json:"listen,omitempty"`
	// TLS is "none", "certificate", "self-signed", "automatic" or "passthrough".
	TLS string `json:"tls"`
	TCP bool   `json:"tcp,omitempty"`
	// Fault says why the host answers 503.
	Fault     string     `json:"fault,omitempty"`
	Locations []Location `json:"locations"`
}

// Location is a part of a host.
type Location struct {
	// Name is the path, as in metrics: with "=" before an exact one, and a summary of its conditions.
	Name      string `json:"name"`
	Origin    string `json:"origin"`
	Namespace string `json:"namespace,omitempty"`
	Fault     string `json:"fault,omitempty"`
	// Blocks are those that run here, in their order.
	Blocks   []Block   `json:"blocks"`
	Backends []Backend `json:"backends"`
	// AllowHTTP is set if it is exempt from its host's redirect to HTTPS.
	AllowHTTP bool `json:"allowHTTP,omitempty"`
	// Unlogged is set if its requests stay out of the access log.
	Unlogged   bool        `json:"unlogged,omitempty"`
	ErrorPages *ErrorPages `json:"errorPages,omitempty"`
}

// ErrorPages is the backend whose replies replace those of some statuses.
type ErrorPages struct {
	Statuses []int   `json:"statuses"`
	Backend  Backend `json:"backend"`
}

// Block is a building block. Its settings are left out, as they may be secret.
type Block struct {
	Name     string `json:"name"`
	Priority int    `json:"priority"`
	// Inherited is set for a block of the host.
	Inherited bool `json:"inherited,omitempty"`
}

// Backend is a location's upstreams, or one group of them.
type Backend struct {
	ID        string     `json:"id"`
	Group     string     `json:"group,omitempty"`
	Weight    int        `json:"weight"`
	Balance   string     `json:"balance"`
	Upstreams []Upstream `json:"upstreams"`
	// Steered is set if a rule sends some requests here, whatever the weight.
	Steered bool `json:"steered,omitempty"`
	// Backup is set if it gets requests only when the weighted groups cannot.
	Backup bool `json:"backup,omitempty"`
}

// Upstream is one endpoint.
type Upstream struct {
	Address  string `json:"address"`
	Healthy  bool   `json:"healthy"`
	InFlight int64  `json:"inFlight"`
}

// Explanation says what would serve a URL, and why.
type Explanation struct {
	URL string `json:"url"`
	// Path is what locations are matched against.
	Path string `json:"path"`
	// Outcome is one sentence, such as "forwarded to 2 upstreams" or "404: no location matches".
	Outcome string `json:"outcome"`
	// Status is set where Sluice's routing answers by itself.
	Status int `json:"status,omitempty"`
	// Host, without its locations, and Location are nil where none matches.
	Host     *Host             `json:"host,omitempty"`
	Location *Location         `json:"location,omitempty"`
	Captures map[string]string `json:"captures,omitempty"`
	Losers   []Loser           `json:"losers"`
}

// Loser is a host or a location that fits a URL, but does not serve it.
type Loser struct {
	// Kind is "host" or "location".
	Kind   string       `json:"kind"`
	Name   string       `json:"name"`
	Source route.Source `json:"source"`
	Origin string       `json:"origin"`
	Reason string       `json:"reason"`
}

// Certificate is the state of one name's certificate.
type Certificate struct {
	Name string `json:"name"`
	// Kind is "certificate", "self-signed" or "automatic".
	Kind string `json:"kind"`
	// State is "valid" or "expired"; an automatic one can also be "pending" or "failing".
	State  string `json:"state"`
	Issuer string `json:"issuer,omitempty"`
	// Serial is empty for a self-signed one until its first handshake.
	Serial    string    `json:"serial,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	// NextAttempt is when an automatic one is next ordered or renewed.
	NextAttempt time.Time `json:"nextAttempt,omitzero"`
	Failures    int       `json:"failures,omitempty"`
	Error       string    `json:"error,omitempty"`
}

// Stats is this replica's traffic over the last WindowSeconds.
type Stats struct {
	At            time.Time `json:"at"`
	WindowSeconds float64   `json:"windowSeconds"`
	InFlight      int64     `json:"inFlight"`
	Total         Rates     `json:"total"`
	// Hosts holds the busiest that had traffic, the busiest first.
	Hosts []HostRates `json:"hosts"`
}

// Series is this replica's traffic in equal steps from Start. Total is that of the whole window, until now.
type Series struct {
	Start       time.Time `json:"start"`
	StepSeconds float64   `json:"stepSeconds"`
	Points      []Rates   `json:"points"`
	Total       Rates     `json:"total"`
}

// HostRates is one host's part of the traffic.
type HostRates struct {
	Host string `json:"host"`
	Rates
}

// Rates are per second. Percentiles are estimated from the histogram's buckets.
type Rates struct {
	Requests     float64 `json:"requestsPerSecond"`
	ClientErrors float64 `json:"clientErrorsPerSecond"`
	ServerErrors float64 `json:"serverErrorsPerSecond"`
	P50Millis    float64 `json:"p50Millis"`
	P90Millis    float64 `json:"p90Millis"`
	P99Millis    float64 `json:"p99Millis"`
}

// Replica is one process that shares the store.
type Replica struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	// Address is its admin listener, where it can be asked. It is empty if it has none.
	Address string `json:"address,omitempty"`
	// HubAddress is where the hub's other replicas reach it, if it is one.
	HubAddress string    `json:"hubAddress,omitempty"`
	Started    time.Time `json:"started"`
	// Revision is that of the store's hosts which it serves.
	Revision uint64 `json:"revision"`
	Ready    bool   `json:"ready"`
	InFlight int64  `json:"inFlight"`
	// Self marks the replica that made the list.
	Self bool `json:"self,omitempty"`
	// Error says why it could not be asked. The other fields are then those of its last heartbeat.
	Error string `json:"error,omitempty"`
}

// Store is the state of the shared store, as one replica sees it.
type Store struct {
	// URL has no password.
	URL      string `json:"url"`
	Identity string `json:"identity,omitempty"`
	Revision uint64 `json:"revision"`
	// Error says why the replica keeps its last state.
	Error string `json:"error,omitempty"`
}
