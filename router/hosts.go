package router

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// Hosts finds a value by host name. Its zero value is empty, and it is safe for
// concurrent use once nothing more is added.
type Hosts[T any] struct {
	exact    map[string]*T
	wildcard map[string]*T // by what follows "*."
	any      *T
}

// Reserve makes room for n names, before any is added.
func (h *Hosts[T]) Reserve(n int) { h.exact, h.wildcard = make(map[string]*T, n), map[string]*T{} }

// Add files value under a name in the form of [route.ParseHostName].
func (h *Hosts[T]) Add(name string, value *T) {
	if h.exact == nil {
		h.Reserve(0)
	}
	if parent, ok := strings.CutPrefix(name, "*."); ok {
		h.wildcard[parent] = value
	} else if name == route.AnyHost {
		h.any = value
	} else {
		h.exact[name] = value
	}
}

// Find returns the value for the name itself, else for a wildcard of one label,
// else for "*", else nil.
func (h *Hosts[T]) Find(hostname []byte) *T {
	if value, ok := h.exact[string(hostname)]; ok {
		return value
	}
	if dot := bytes.IndexByte(hostname, '.'); dot > 0 {
		if value, ok := h.wildcard[string(hostname[dot+1:])]; ok {
			return value
		}
	}
	return h.any
}

// Any returns the value for "*", or nil.
func (h *Hosts[T]) Any() *T { return h.any }

// NamesFor returns the names that fit hostname, in the order in which [Hosts.Find] tries them.
func NamesFor(hostname string) []string {
	names := []string{hostname}
	if dot := strings.IndexByte(hostname, '.'); dot > 0 {
		names = append(names, "*"+hostname[dot:])
	}
	return slices.Compact(append(names, route.AnyHost))
}
