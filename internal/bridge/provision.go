package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tcpservice"
)

const (
	// The wait after a failure doubles from firstRetry, so the last attempt comes some 15 s after the first.
	firstRetry  = 500 * time.Millisecond
	maxFailures = 6
	// routerPatience is how long a router that is connected may take to put a change into effect.
	routerPatience = 30 * time.Second
	// movePatience is shorter, as the service is down meanwhile, and the old node may be the reason for the move.
	movePatience = 3 * time.Second
)

// effort is the lease holder's memory of its work on one version of a service.
type effort struct {
	version store.Revision
	retries int
	// began is when the service was last new or ready.
	began    time.Time
	failures int
	// next is when a failure counts again, and when Kubernetes may be written to.
	next time.Time
	// refusal is why the last write to Kubernetes failed.
	refusal error
}

// finding is how a service stands. With neither a fault nor a wait, it is ready.
type finding struct {
	fault error
	// waitingFor is no fault until patience has passed.
	waitingFor string
	patience   time.Duration
	endpoint   string
}

// inspect judges the routers that a service needs. A node with its connector may be away: it is told when it returns.
func inspect(c *catalog.Catalog, s *catalog.Service, all []census) finding {
	if err := c.Defect(s); err != nil {
		return finding{fault: err}
	}
	f := finding{patience: routerPatience}
	judge := func(name string, p progress, listens bool) {
		if p.Revision < s.Version {
			f.waitingFor = name + " to take the change"
		} else if reason := p.Unbound[s.Name]; listens && reason != "" {
			f.fault = fmt.Errorf("%s cannot listen on the bridgePort: %s", name, reason)
		}
	}
	for _, replica := range all {
		judge("the hub's replica "+replica.Replica, replica.progress, s.OnHub())
	}
	if id := s.Spec.DefaultBridge; id != tcpservice.DefaultRouter {
		if p, connected := presenceOf(all, id); connected {
			judge("the node "+c.NameOf(id), p.progress, true)
		} else {
			f.fault = fmt.Errorf("its defaultBridge %s is not connected", c.NameOf(id))
		}
	}
	// A tunnel that is new has not confirmed anything yet, which takes nothing from a service that was ready.
	if p, connected := presenceOf(all, s.Site); connected && s.Provision.Version != s.Version {
		judge("the node "+c.NameOf(s.Site), p.progress, false)
	}
	return f
}

// vacated reports whether no router that can be asked still has the service's old connector.
func vacated(s *catalog.Service, all []census) bool {
	for _, replica := range all {
		if replica.Revision < s.Version {
			return false
		}
	}
	p, connected := presenceOf(all, s.FormerSite)
	return !connected || p.Revision >= s.Version
}

// advance returns the service's next provision. One that was ready stays so until it has failed,
// and one that has failed turns ready by itself if its fault goes away.
func (e *effort) advance(s *catalog.Service, f finding, oldGone bool, now time.Time) catalog.Provision {
	p := s.Provision
	if p.Version != s.Version {
		p.Version, p.State, p.Reason = s.Version, tcpservice.Pending, ""
	}
	if s.Moving() {
		if p.Reason = "the old connector to go"; oldGone || now.Sub(e.began) >= movePatience {
			p.Moves, p.Reason = s.Moves, ""
		}
		return p
	}
	if f.fault == nil && f.waitingFor == "" {
		e.began, e.failures = now, 0
		p.State, p.Reason, p.Endpoint = tcpservice.Ready, "", f.endpoint
		return p
	}
	if f.fault != nil && !now.Before(e.next) {
		e.next = now.Add(firstRetry << min(e.failures, maxFailures))
		e.failures++
	}
	switch {
	case p.State == tcpservice.Failed:
	case e.failures >= maxFailures && f.fault != nil, f.fault == nil && now.Sub(e.began) >= f.patience:
		fault := cmp.Or(f.fault, errors.New("it has waited "+f.patience.String()+" for "+f.waitingFor))
		p.State, p.Reason, p.Endpoint = tcpservice.Failed, fault.Error(), ""
	case p.State == tcpservice.Ready:
	case f.fault != nil:
		p.Reason = "another attempt: " + f.fault.Error()
	case now.Sub(e.began) < time.Second:
		return s.Provision // most waits are over before they are worth a commit
	default:
		p.Reason = f.waitingFor
	}
	return p
}
