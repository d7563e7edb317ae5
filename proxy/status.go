package proxy

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// Status describes what is being served.
func (p *Proxy) Status() route.Status {
	status := p.status()
	// A source may hold its own lock while it publishes, so it is asked outside ours.
	for i := range status.Sources {
		status.Sources[i].LastContact = p.options.LastContact(status.Sources[i].Name)
	}
	return status
}

func (p *Proxy) status() route.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := route.Status{
		Ready:     p.Ready(),
		Listeners: []route.ListenerStatus{},
		Conflicts: p.allConflicts(),
	}
	for _, b := range slices.SortedFunc(maps.Keys(p.listeners), compareBindings) {
		status.Listeners = append(status.Listeners, route.ListenerStatus{
			Protocol: string(b.transport),
			Address:  p.listeners[b].socket.Addr().String(),
			Written:  b.address,
		})
	}
	for _, source := range p.sources {
		state := p.stateOf(source)
		status.Sources = append(status.Sources, route.SourceStatus{
			Name:     source,
			Synced:   p.states[source] != nil,
			Degraded: state.degraded,
			Revision: state.revision,
			Hosts:    len(state.hosts),
			Problems: p.problemsOf(source),
		})
	}
	return status
}

// problemsOf returns those that a source has sent, then those found in its hosts.
func (c *catalog) problemsOf(source route.Source) []route.Problem {
	problems, state := []route.Problem{}, c.stateOf(source)
	for _, origin := range state.origins() {
		problems = append(problems, state.problems[origin].list...)
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.troubles), compareKeys) {
		if key.source == source {
			problems = append(problems, c.troubles[key]...)
		}
	}
	return problems
}

func (c *catalog) allConflicts() []route.Conflict {
	conflicts := []route.Conflict{}
	for _, name := range slices.Sorted(maps.Keys(c.conflicts)) {
		conflicts = append(conflicts, c.conflicts[name]...)
	}
	return conflicts
}

// reviewHost records what is wrong with a host now, which is nothing if it has gone.
func (p *Proxy) reviewHost(key hostKey) {
	var problems []route.Problem
	if h := p.compiled[key]; h != nil {
		problems = slices.Clip(h.problems)
		report := func(message string) {
			problems = append(problems, route.Problem{Origin: h.spec.Origin, Message: message})
		}
		// Until the file has published, the addresses are not known.
		if reason := unserved(h.spec, p.settings()); reason != "" && p.server != nil {
			report(reason)
		}
		for _, b := range ownBindings(key.source, h.spec) {
			if err := p.unopened[b]; err != nil {
				report(err.Error() + "; it is tried again at the next change of routes")
			}
		}
	}
	p.logProblems(key.source, p.troubles[key], problems)
	setOrDelete(p.troubles, key, problems, len(problems) > 0)
}

// logProblems logs each problem once, when it first appears.
func (p *Proxy) logProblems(source route.Source, before, after []route.Problem) {
	for _, problem := range added(before, after) {
		p.log.Warn("problem", "source", source, "origin", problem.Origin, "reason", problem.Message)
	}
}

// reviewConflicts records those over a name, and logs the new ones.
func (p *Proxy) reviewConflicts(name string) {
	conflicts := p.claims[name].Conflicts()
	for _, c := range added(p.conflicts[name], conflicts) {
		p.log.Warn("two sources claim a host", "host", c.Name,
			"served_from", c.Winner.Source.String()+": "+c.Winner.Origin,
			"ignored", c.Loser.Source.String()+": "+c.Loser.Origin)
	}
	setOrDelete(p.conflicts, name, conflicts, len(conflicts) > 0)
}

func added[T comparable](before, after []T) []T {
	if slices.Equal(before, after) {
		return nil
	}
	known := make(map[T]bool, len(before))
	for _, item := range before {
		known[item] = true
	}
	return slices.DeleteFunc(slices.Clone(after), func(item T) bool { return known[item] })
}
