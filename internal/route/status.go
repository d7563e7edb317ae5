package route

import "time"

// Status is what a proxy is serving, and what it could not.
type Status struct {
	Ready     bool             `json:"ready"`
	Listeners []ListenerStatus `json:"listeners"`
	Sources   []SourceStatus   `json:"sources"`
	Conflicts []Conflict       `json:"conflicts"`
}

// ListenerStatus is an open address.
type ListenerStatus struct {
	Protocol string `json:"protocol"`
	Address  string `json:"address"`
	// Written is the address as it was configured, which may lack a host or have port 0.
	Written string `json:"-"`
}

// SourceStatus is the latest state of one source, in short.
type SourceStatus struct {
	Name Source `json:"name"`
	// Synced is false until the source has published.
	Synced   bool   `json:"synced"`
	Degraded bool   `json:"degraded"`
	Revision uint64 `json:"revision,omitempty"`
	// LastContact is zero until the source has been reached.
	LastContact time.Time `json:"lastContact,omitzero"`
	Hosts       int       `json:"hosts"`
	Problems    []Problem `json:"problems"`
}
