package translate

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// host merges the claims on one name.
func (t *translation) host(name string, claims []*claim) *route.Host {
	slices.SortFunc(claims, compareClaims)
	host := &route.Host{Name: name, Origin: claims[0].origin()}
	t.secure(host, claims)

	rivals := map[string][]*claim{}
	for _, c := range claims {
		key := keyOf(c.location)
		rivals[key] = append(rivals[key], c)
	}
	locations := map[string]route.Location{}
	var winners []*claim
	for key, claims := range rivals {
		winner := choose(claims)
		locations[key] = t.location(winner, claims)
		winners = append(winners, winner)
	}
	slices.SortFunc(winners, compareClaims)
	for _, winner := range winners {
		t.addOwned(winner, locations)
	}
	for _, key := range slices.Sorted(maps.Keys(locations)) {
		host.Locations = append(host.Locations, locations[key])
	}
	return host
}

// keyOf is equal for locations that take the same requests.
func keyOf(location route.Location) string {
	pattern, _ := location.Path.Parse() // only valid paths get this far
	return pattern.Key() + location.Match.Key()
}

// compareClaims puts the stronger claim first. Whether it runs does not count,
// so that a crash does not hand a guarded path to a container with other guards, or none.
func compareClaims(a, b *claim) int {
	order := cmp.Compare(a.standing(), b.standing())
	if order == 0 && a.Removed {
		order = b.Stopped.Compare(a.Stopped)
	}
	if order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(len(b.guards()), len(a.guards())),
		a.Created.Compare(b.Created),
		cmp.Compare(a.Name, b.Name),
		cmp.Compare(a.ID, b.ID),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// standing ranks claims: one has a say only where there is none of a lower number.
func (c *claim) standing() int {
	switch valid := c.location.Fault == ""; {
	case valid && !c.Removed:
		return 0
	case valid:
		return 1
	case !c.Removed:
		return 2
	}
	return 3
}

func (c *claim) guards() (guards []route.Block) {
	for _, kind := range route.BlockKinds() {
		for _, block := range c.location.Blocks {
			if kind.Guards && block.Name == kind.Name {
				guards = append(guards, block)
			}
		}
	}
	return guards
}

func (c *claim) usable() bool {
	return c.location.Fault == "" && len(c.Instances) > 0 && (c.backend == nil || len(c.upstreams) > 0)
}

// choose returns the strongest claim on a location, or one that can serve behind the very same guards.
func choose(claims []*claim) *claim {
	guards := claims[0].guards()
	for _, c := range claims {
		if c.usable() && reflect.DeepEqual(c.guards(), guards) {
			return c
		}
	}
	return claims[0]
}

// agrees reports whether two claims on a location are replicas.
func (c *claim) agrees(other *claim) bool {
	a, b := c.location, other.location
	a.Path, b.Path = route.Path{}, route.Path{} // two spellings of one pattern
	return reflect.DeepEqual(a, b) && reflect.DeepEqual(c.backend, other.backend)
}

// location balances the replicas of the winner. No container is ever reached through another's blocks.
func (t *translation) location(winner *claim, claims []*claim) route.Location {
	location := winner.location
	location.Origin = winner.origin()
	var upstreams []route.Upstream
	for _, c := range claims {
		switch {
		case c.location.Fault != "":
		case c.agrees(winner):
			upstreams = append(upstreams, c.upstreams...)
		default:
			t.reportf(c.Workload, "it gets no requests for %s%s, because %s serves that with other blocks: give both the same %s, or remove one", c.host, location.Path.Text, location.Origin, blocksLabel)
		}
	}
	if winner.backend == nil && !winner.usable() {
		location.Fault = cmp.Or(location.Fault, location.Origin+" is not ready") // or its blocks would go on answering
	}
	if winner.backend != nil {
		slices.SortFunc(upstreams, func(a, b route.Upstream) int { return cmp.Compare(a.Address, b.Address) })
		backend := *winner.backend
		backend.Upstreams = slices.Compact(upstreams)
		location.Backend = route.BackendID(route.Docker.String() + ":" + winner.host + location.Name())
		t.state.Backends[location.Backend] = &backend
	}
	return location
}

// addOwned adds the locations that a claim's blocks need. If one is taken, the claim's own closes.
func (t *translation) addOwned(c *claim, locations map[string]route.Location) {
	for _, owned := range c.owned {
		other, taken := locations[keyOf(owned)]
		if !taken {
			owned.Origin = c.origin()
			locations[keyOf(owned)] = owned
			continue
		}
		if !standsIn(other, owned) {
			key := keyOf(c.location)
			closed := locations[key]
			delete(t.state.Backends, closed.Backend)
			fault := "its blocks need the path " + owned.Path.Text + ", which " + other.Origin + " uses otherwise"
			locations[key] = route.Location{Path: closed.Path, Match: closed.Match, Origin: closed.Origin, Fault: c.origin() + ": " + fault}
			t.reportf(c.Workload, "%s%s answers 503, because %s: give each a path of its own", c.host, closed.Path.Text, fault)
			return
		}
	}
}

// standsIn reports whether a location answers all that an owned one would.
func standsIn(location, owned route.Location) bool {
	return slices.ContainsFunc(owned.Blocks, func(block route.Block) bool {
		owner, ok := block.Settings.(route.PathOwner)
		return ok && slices.ContainsFunc(location.Blocks, func(b route.Block) bool { return owner.CanStandIn(b.Settings) })
	})
}

// secure gives the host the best certificate that any of its claims asks for.
func (t *translation) secure(host *route.Host, claims []*claim) {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c *claim) bool { return c.standing() != claims[0].standing() })
	var cause *claim
	asking := func(modes ...tlsMode) bool {
		i := slices.IndexFunc(claims, func(c *claim) bool { return slices.Contains(modes, c.tls) })
		if i >= 0 {
			cause = claims[i]
		}
		return i >= 0
	}
	refusal := t.letsEncrypt.CanIssue(host.Name)
	switch {
	case refusal == nil && asking(tlsIfPossible, tlsOn):
		host.Certificate = &route.Certificate{Automatic: true}
	case asking(tlsOn, tlsSelfSigned):
		host.Certificate = &route.Certificate{}
	}
	if refusal != nil && t.letsEncrypt != nil && host.Name != route.AnyHost {
		t.reportUncertified(host, claims, refusal)
	}
	if host.Certificate == nil {
		return
	}
	for _, c := range claims {
		if c.tls == tlsOff || c.tls == tlsSelfSigned && host.Certificate.Automatic {
			t.reportf(c.Workload, "its %s has no effect on %s, because %s asks for more: give both the same", tlsLabel, host.Name, cause.origin())
		}
	}
}

// reportUncertified tells those that expect an automatic certificate what the host has instead.
func (t *translation) reportUncertified(host *route.Host, claims []*claim, refusal error) {
	for _, c := range claims {
		switch {
		case c.tls == tlsOff || c.tls == tlsSelfSigned:
		case host.Certificate == nil:
			t.reportf(c.Workload, "%q stays on plain HTTP, because %v: add the label %s=self-signed, or say that this is meant with %[3]s=false", host.Name, refusal, tlsLabel)
		default:
			t.reportf(c.Workload, "%q is served with a self-signed certificate, because %v: say that this is meant with the label %s=self-signed", host.Name, refusal, tlsLabel)
		}
	}
}
