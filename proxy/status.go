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
	s := p.snapshot
	status := route.Status{
		Ready:     p.Ready(),
		Listeners: []route.ListenerStatus{},
		Conflicts: append([]route.Conflict{}, s.merged.Conflicts...),
	}
	for _, b := range slices.SortedFunc(maps.Keys(p.listeners), compareBindings) {
		status.Listeners = append(status.Listeners, route.ListenerStatus{
			Protocol: string(b.transport),
			Address:  p.listeners[b].socket.Addr().String(),
			Written:  b.address,
		})
	}
	for _, source := range p.sources {
		state, synced := s.states[source]
		status.Sources = append(status.Sources, route.SourceStatus{
			Name:     source,
			Synced:   synced,
			Degraded: state.Degraded,
			Revision: state.Revision,
			Hosts:    len(state.Hosts),
			Problems: append([]route.Problem{}, s.problemsOf(source)...),
		})
	}
	return status
}

// logNews logs each problem and conflict once, when it first appears.
func (p *Proxy) logNews(previous *snapshot) {
	for source := range p.snapshot.states {
		for _, problem := range added(previous.problemsOf(source), p.snapshot.problemsOf(source)) {
			p.log.Warn("problem", "source", source, "origin", problem.Origin, "reason", problem.Message)
		}
	}
	for _, c := range added(previous.merged.Conflicts, p.snapshot.merged.Conflicts) {
		p.log.Warn("two sources claim a host", "host", c.Name,
			"served_from", c.Winner.Source.String()+": "+c.Winner.Origin,
			"ignored", c.Loser.Source.String()+": "+c.Loser.Origin)
	}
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
