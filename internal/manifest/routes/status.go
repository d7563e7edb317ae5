package routes

import (
	"fmt"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
)

// Status is what the replica that was asked makes of a route.
type Status struct {
	// State is "served", "pending" until the replica serves this version,
	// "shadowed" by a locked host of the file, or "invalid" if it answers 503.
	State    string   `json:"state"`
	Problems []string `json:"problems,omitempty"`
}

func (r *Rules) observe() func(string, store.Revision, body) Status {
	status := r.proxy.Status()
	var served uint64
	problems, shadowed := map[string][]string{}, map[string]bool{}
	for _, source := range status.Sources {
		if source.Name == route.Store {
			served = source.Revision
			for _, problem := range source.Problems {
				host := hostAt(problem.Origin)
				problems[host] = append(problems[host], problem.Message)
			}
		}
	}
	for _, conflict := range status.Conflicts {
		if conflict.Loser.Source == route.Store {
			host := hostAt(conflict.Loser.Origin)
			shadowed[conflict.Name] = true
			problems[host] = append(problems[host], fmt.Sprintf("%s is served from the locked host at %s", conflict.Name, conflict.Winner.Origin))
		}
	}
	faulty := sync.OnceValue(func() map[string]bool {
		names := map[string]bool{}
		for _, host := range r.proxy.Hosts() {
			names[host.Name] = host.Fault != ""
		}
		return names
	})
	return func(name string, version store.Revision, _ body) Status {
		s := Status{"served", problems[name]}
		switch {
		case served < uint64(version):
			s = Status{State: "pending"}
		case shadowed[name]:
			s.State = "shadowed"
		case len(s.Problems) > 0 && faulty()[name]:
			s.State = "invalid"
		}
		return s
	}
}

// hostAt returns the name in an origin of the store source: "stored host NAME", perhaps with ":LINE".
func hostAt(origin string) string {
	name := strings.TrimPrefix(origin, "stored host ")
	if _, err := route.ParseHostName(name); err != nil {
		return name[:max(0, strings.LastIndexByte(name, ':'))]
	}
	return name
}
