package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
)

// Routes returns what an inventory asks for. LetsEncrypt is nil while automatic certificates are off.
func Routes(inventory Inventory, letsEncrypt *config.LetsEncrypt) route.State {
	t := translation{self: inventory.Self, letsEncrypt: letsEncrypt}
	t.state.Backends = map[route.BackendID]*route.Backend{}
	byHost := map[string][]*claim{}
	for i := range inventory.Workloads {
		for _, c := range t.claims(&inventory.Workloads[i]) {
			byHost[c.host] = append(byHost[c.host], c)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byHost)) {
		t.state.Hosts = append(t.state.Hosts, t.host(name, byHost[name]))
	}
	slices.SortFunc(t.state.Problems, func(a, b route.Problem) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Message, b.Message))
	})
	t.state.Problems = slices.Compact(t.state.Problems)
	return t.state
}

type translation struct {
	self        *Self
	letsEncrypt *config.LetsEncrypt
	state       route.State
}

// reportf leaves out what has stopped: nothing of it is left to correct.
func (t *translation) reportf(w *Workload, format string, args ...any) {
	if !w.stopped() {
		t.state.Problems = append(t.state.Problems, route.Problem{Origin: w.origin(), Message: fmt.Sprintf(format, args...)})
	}
}

// claim is what one workload asks for on one host.
type claim struct {
	*Workload
	host string
	tls  tlsMode
	// location has no Origin and no Backend, so that those of replicas are equal. Bad labels give it a Fault.
	location route.Location
	// owned are the locations that its blocks need.
	owned []route.Location
	// backend has no upstreams, and is nil where a block answers.
	backend   *route.Backend
	upstreams []route.Upstream
}

func (t *translation) claims(w *Workload) []*claim {
	l, enabled := readLabels(w.Labels)
	var claims []*claim
	if enabled {
		if w.Fault != "" {
			l.faults = append(l.faults, errors.New(w.Fault))
		}
		for _, host := range l.hosts {
			c := &claim{Workload: w, host: host, tls: l.tls}
			if err := t.readBlocks(c, l); err != nil {
				l.faults = append(l.faults, err)
			}
			claims = append(claims, c)
		}
	}
	var upstreams []route.Upstream
	if len(l.faults) == 0 && len(claims) > 0 && claims[0].backend != nil {
		if port, err := l.portAmong(w.Ports); err == nil {
			upstreams = t.upstreams(w, l.network, port)
		} else {
			l.faults = append(l.faults, err)
		}
	}
	for _, fault := range l.faults {
		t.reportf(w, "it is not served, because %v", fault)
	}
	for _, c := range claims {
		if c.upstreams = upstreams; len(l.faults) > 0 {
			c.location = route.Location{Path: l.path, Fault: fmt.Sprintf("%s: %v", w.origin(), l.faults[0])}
			c.owned, c.backend = nil, nil
		}
	}
	return claims
}

func (t *translation) readBlocks(c *claim, l labels) error {
	locations, backend, err := config.ParseLocation(c.host, l.path, l.blocks, config.Untrusted{Source: route.Docker, Origin: c.origin(), LetsEncrypt: t.letsEncrypt})
	if invalid, ok := errors.AsType[*config.Error](err); ok {
		err = errors.New(invalid.First.Message)
	}
	if err != nil {
		return fmt.Errorf("%s is invalid: %w", blocksLabel, err)
	}
	for i := range locations {
		locations[i].Origin = ""
	}
	c.location, c.owned, c.backend = locations[0], locations[1:], backend
	return nil
}

func (t *translation) upstreams(w *Workload, network string, port uint16) (upstreams []route.Upstream) {
	for _, instance := range w.Instances {
		addr, warning := address(w, instance, network, t.self)
		if warning != nil {
			t.reportf(w, "%v", warning)
		}
		if addr.IsValid() {
			upstreams = append(upstreams, route.Upstream{Address: netip.AddrPortFrom(addr, port).String(), Weight: 1})
		}
	}
	return upstreams
}
