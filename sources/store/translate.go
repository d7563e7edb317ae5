package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/internal/store"
)

// translator turns documents into routes, and parses each version only once.
type translator struct {
	letsEncrypt *config.LetsEncrypt
	parsed      map[string]*parsed
	// troubled has the origins that the last change gave problems.
	troubled []string
}

type parsed struct {
	data  []byte
	state route.State // of one host
	// sent is the host as it was last sent, without the aliases that others have.
	sent *route.Host
}

// translate takes all documents in the order of their names, and returns what has changed since the last call.
func (t *translator) translate(documents []store.Document, storeErr error) route.Change {
	change := route.Change{Hosts: map[string]*route.Host{}, Backends: map[route.BackendID]*route.Backend{}, Problems: map[string][]route.Problem{}}
	before := t.parsed
	known := t.parseChanged(documents)
	for name, old := range before {
		if known[name] != old {
			change.Hosts[name] = nil
			for id := range old.state.Backends {
				change.Backends[id] = nil
			}
		}
	}
	var problems []route.Problem
	aliases := map[string]string{}
	for _, d := range documents {
		own := known[d.Name]
		if own.sent == nil {
			maps.Copy(change.Backends, own.state.Backends)
		}
		problems = append(problems, own.state.Problems...)
		host := own.state.Hosts[0]
		for _, alias := range host.Aliases {
			owner, taken := aliases[alias]
			if known[alias] != nil {
				owner, taken = alias, true
			}
			if !taken {
				aliases[alias] = host.Name
				continue
			}
			host = withoutAlias(host, alias)
			problems = append(problems, route.Problem{
				Origin:  host.Origin,
				Message: fmt.Sprintf("the alias %q belongs to the stored host %q: remove it from one of them", alias, owner),
			})
		}
		if host != own.sent {
			change.Hosts[d.Name], own.sent = host, host
		}
	}
	if change.Degraded = storeErr != nil; change.Degraded {
		problems = append(problems, route.Problem{Origin: "store", Message: "the last known hosts stay in use: " + storeErr.Error()})
	}
	t.replaceProblems(change.Problems, problems)
	return change
}

func (t *translator) replaceProblems(byOrigin map[string][]route.Problem, problems []route.Problem) {
	for _, origin := range t.troubled {
		byOrigin[origin] = nil
	}
	t.troubled = nil
	for _, problem := range problems {
		byOrigin[problem.Origin], t.troubled = append(byOrigin[problem.Origin], problem), append(t.troubled, problem.Origin)
	}
}

// parseChanged returns every document parsed. The first call, which readiness waits for, uses all cores; later ones leave them to the traffic.
func (t *translator) parseChanged(documents []store.Document) map[string]*parsed {
	known := make(map[string]*parsed, len(documents))
	var changed []store.Document
	for _, d := range documents {
		// Versions start again in a store that was replaced, so the data decides.
		if known[d.Name] = t.parsed[d.Name]; known[d.Name] == nil || !bytes.Equal(known[d.Name].data, d.Data) {
			known[d.Name], changed = &parsed{data: d.Data}, append(changed, d)
		}
	}
	cores := 1
	if t.parsed == nil {
		cores = runtime.GOMAXPROCS(0)
	}
	var parsing sync.WaitGroup
	for part := range slices.Chunk(changed, len(changed)/cores+1) {
		parsing.Go(func() {
			for _, d := range part {
				known[d.Name].state = t.parse(d)
			}
		})
	}
	parsing.Wait()
	t.parsed = known
	return known
}

func withoutAlias(host *route.Host, alias string) *route.Host {
	changed := *host
	changed.Aliases = slices.DeleteFunc(slices.Clone(host.Aliases), func(name string) bool { return name == alias })
	return &changed
}

// parse gives a host that cannot be read its name and a fault, so that no less protected route serves it.
func (t *translator) parse(d store.Document) route.State {
	origin := "stored host " + d.Name
	stored, err := replica.Hosts().Decode(d)
	// Hosts are sent by name, so two documents must not come to the same one.
	if name, nameErr := route.ParseHostName(d.Name); nameErr == nil && name != d.Name {
		err = fmt.Errorf("its name must be written %q: store it under that name", name)
	}
	if err == nil {
		var state route.State
		if state, err = config.ParseHost(d.Name, stored.Text, config.Untrusted{Source: route.Store, Origin: origin, LetsEncrypt: t.letsEncrypt}); err == nil {
			return state
		}
	}
	reason := err.Error()
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		reason = invalid.First.Message
	}
	return route.State{
		Hosts:    []*route.Host{{Name: d.Name, Origin: origin, Fault: reason}},
		Problems: []route.Problem{{Origin: origin, Message: "it answers 503: " + reason}},
	}
}
