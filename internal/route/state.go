// Package route is the model that sources produce and the proxy serves: hosts,
// locations, building blocks and backends, as plain data with its validation.
//
// A value is never changed once published. A source that sends the same
// pointer again tells the proxy, at no cost, that nothing in it changed.
//
// A field with a `setting` tag is one that users write, under that name. The
// option "required" refuses its absence, and "file" takes either the name of a
// file or the file's text, and leaves the text in the field. Both "file" and
// "secret" keep the value out of error messages. In an Ingress, a setting with
// "auth" may come from the auth Secret, and one with "credential" must.
package route

import "fmt"

// Source names where routes come from. Of two that claim a host, the greater wins.
type Source uint8

// The sources, by rising priority.
const (
	File Source = iota
	Docker
	Kubernetes
	Store
)

func (s Source) String() string {
	return [...]string{"file", "docker", "kubernetes", "store"}[s]
}

// MarshalText gives the source's name in logs and JSON.
func (s Source) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads what MarshalText gives.
func (s *Source) UnmarshalText(text []byte) error {
	for *s = File; *s <= Store; *s++ {
		if s.String() == string(text) {
			return nil
		}
	}
	*s = File
	return fmt.Errorf("%q is not a source", text)
}

// State is everything that one source wants served.
type State struct {
	// Server is set by the file source alone, so that listeners and hosts
	// change in one step.
	Server *Server
	// Peers, from any other source, fills in what Server leaves empty.
	Peers    *Peers
	Hosts    []*Host
	Backends map[BackendID]*Backend
	Problems []Problem
	// Degraded marks the last known state of a source that cannot be reached or trusted.
	Degraded bool
	// Revision is that of the store, and zero for other sources.
	Revision uint64
}

// Problem is something that a source could not serve as it was written.
type Problem struct {
	// Origin is where the user finds it: "config.hcl:12", "Ingress shop/web".
	Origin string `json:"origin"`
	// Message gives the reason and the remedy.
	Message string `json:"message"`
}

// Site is a name, and the host that serves it.
type Site struct {
	Name   string
	Source Source
	Host   *Host
}

// Conflict is a name that two sources claim.
type Conflict struct {
	Name   string `json:"name"`
	Winner Claim  `json:"winner"`
	Loser  Claim  `json:"loser"`
}

// Claim says who asks for a name.
type Claim struct {
	Source Source `json:"source"`
	Origin string `json:"origin"`
}
