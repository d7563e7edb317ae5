// Package translate turns labelled containers and services into routes. All of
// it is pure, and no result depends on the order of a list.
package translate

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Inventory is all that routes are made from. It is also the format of the local copy.
type Inventory struct {
	// Self is nil unless Sluice runs in a container of this engine, with a network of its own.
	Self      *Self      `json:"self,omitempty"`
	Workloads []Workload `json:"workloads"`
}

// Self is the container that Sluice runs in.
type Self struct {
	Name string `json:"name"`
	// Service is set if the container is a task of a Swarm service.
	Service  string    `json:"service,omitempty"`
	Networks []Network `json:"networks"`
}

// Workload is a container or a Swarm service that has labels for Sluice.
type Workload struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Service bool      `json:"service,omitempty"`
	Created time.Time `json:"created"`
	// Labels are those for which [IsLabel] holds.
	Labels map[string]string `json:"labels"`
	// Ports are the TCP ports that it exposes.
	Ports []uint16 `json:"ports,omitempty"`
	// Instances are those that can take requests now.
	Instances []Instance `json:"instances,omitempty"`
	// Fault, if set, says why no more than its labels is known.
	Fault string `json:"fault,omitempty"`
	// Stopped is zero while it runs, however unwell.
	Stopped time.Time `json:"stopped,omitzero"`
	// Removed is set once the engine no longer lists it.
	Removed bool `json:"removed,omitempty"`
}

// Instance is a container itself, or one task of a service.
type Instance struct {
	Networks []Network `json:"networks"`
}

// HostDriver is that of the network which stands for the host's own.
const HostDriver = "host"

// Network is a place on one of Docker's networks.
type Network struct {
	Name   string `json:"name"`
	Driver string `json:"driver"`
	// Address is zero for a container that has the host's addresses.
	Address netip.Addr `json:"address,omitzero"`
	Gateway netip.Addr `json:"gateway,omitzero"`
}

// IsLabel reports whether a label is addressed to Sluice, even if by a wrong name.
func IsLabel(key string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(key)), "sluice.")
}

func (w *Workload) origin() string {
	if w.Service {
		return "service " + w.Name
	}
	return "container " + w.Name
}

func (w *Workload) stopped() bool { return !w.Stopped.IsZero() }

// Remember adds to what the engine lists now what it no longer does. Whatever
// was known to run counts as stopped from now, whatever the engine's clock says.
func Remember(known, listed []Workload, now time.Time) []Workload {
	unlisted := make(map[string]Workload, len(known))
	for _, w := range known {
		unlisted[w.ID] = w
	}
	all := make([]Workload, 0, len(listed))
	for _, w := range listed {
		if before, ok := unlisted[w.ID]; ok && w.stopped() {
			w.Stopped = cmp.Or(before.Stopped, now)
		}
		delete(unlisted, w.ID)
		all = append(all, w)
	}
	for _, w := range unlisted {
		w.Stopped, w.Removed, w.Instances = cmp.Or(w.Stopped, now), true, nil
		all = append(all, w)
	}
	slices.SortFunc(all, func(a, b Workload) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Forget leaves out what has been stopped for keep, and says when the next will have been, if any.
func Forget(known []Workload, keep time.Duration, now time.Time) (kept []Workload, next time.Time) {
	for _, w := range known {
		if w.stopped() {
			end := w.Stopped.Add(keep)
			if !end.After(now) {
				continue
			}
			if next.IsZero() || end.Before(next) {
				next = end
			}
		}
		kept = append(kept, w)
	}
	return kept, next
}

// Renew starts the time of every stopped workload again. An engine that shuts
// down stops its containers, and needs a moment to start them when it is back.
func Renew(known []Workload, now time.Time) []Workload {
	renewed := slices.Clone(known)
	for i := range renewed {
		if renewed[i].stopped() {
			renewed[i].Stopped = now
		}
	}
	return renewed
}
