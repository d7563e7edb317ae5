package router

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
)

// Hosts finds a value by host name. Its zero value is empty, and it never changes.
type Hosts[T any] struct {
	exact    *names[T]
	wildcard *names[T] // by what follows "*."
	any      *T
}

// With returns the hosts with each value filed under its name, in the form of
// [route.ParseHostName]. Nil removes a name. What does not change is shared, not copied.
func (h *Hosts[T]) With(changes map[string]*T) Hosts[T] {
	next, exact, wildcard := *h, map[string]*T{}, map[string]*T{}
	for name, value := range changes {
		switch parent, isWildcard := strings.CutPrefix(name, "*."); {
		case h.Get(name) == value:
		case isWildcard:
			wildcard[parent] = value
		case name == route.AnyHost:
			next.any = value
		default:
			exact[name] = value
		}
	}
	next.exact, next.wildcard = h.exact.with(exact), h.wildcard.with(wildcard)
	return next
}

// Get returns the value that is filed under a name, or nil.
func (h *Hosts[T]) Get(name string) *T {
	if name == route.AnyHost {
		return h.any
	}
	if parent, ok := strings.CutPrefix(name, "*."); ok {
		return h.wildcard.find([]byte(parent))
	}
	return h.exact.find([]byte(name))
}

// Find returns the value for the name itself, else for a wildcard of one label,
// else for "*", else nil.
func (h *Hosts[T]) Find(hostname []byte) *T {
	if value := h.exact.find(hostname); value != nil {
		return value
	}
	if dot := bytes.IndexByte(hostname, '.'); dot > 0 {
		if value := h.wildcard.find(hostname[dot+1:]); value != nil {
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
