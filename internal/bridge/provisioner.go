package bridge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/bridge/internal/catalog"
	"github.com/sluice/sluice/internal/bridge/internal/kube"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/tcpservice"
)

const (
	provisionLease = "hub:services"
	// A round follows each change, and else one of these pauses.
	busyPause  = 200 * time.Millisecond
	quietPause = 10 * time.Second

	kubernetesWorkers = 8
	// writeFor bounds a round's writes to Kubernetes, so that the other services are not held up.
	writeFor            = 2 * time.Second
	provisionsPerCommit = 1000
)

// provisioner is the work of the replica that holds the lease.
type provisioner struct {
	*Hub

	// services is nil without Kubernetes.
	services *kube.Services
	efforts  map[string]*effort

	pruning, committing complaint
}

func (h *Hub) provision(ctx context.Context) {
	// The authority says whose the Kubernetes Services are, so with a store that has been lost, none is pruned.
	for h.live.Load().Authority.Certificate == nil {
		if !loop.Sleep(ctx, busyPause) {
			return
		}
	}
	owner := h.live.Load().Authority.Fingerprint()
	p := &provisioner{Hub: h, efforts: map[string]*effort{}}
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	var objectsChanged <-chan struct{}
	if h.cluster != nil {
		p.services = h.cluster.Services(owner)
		objectsChanged = p.services.Changed()
		tasks.Go(func() { p.services.Run(ctx) })
	}
	changed, stop := h.options.Store.Subscribe()
	defer stop()
	for c := h.options.Rules.catalog(); ctx.Err() == nil && c.Authority.Fingerprint() == owner; c = h.options.Rules.catalog() {
		pause := quietPause
		if h.options.Store.Health().Err == nil && !p.round(ctx, c) {
			pause = busyPause
		}
		select {
		case <-changed:
		case <-objectsChanged:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// round looks at every service once, and reports whether all have come to rest.
func (p *provisioner) round(ctx context.Context, c *catalog.Catalog) (settled bool) {
	var all []census
	if len(c.Services) > 0 {
		all = p.peers.survey(ctx)
	}
	maps.DeleteFunc(p.efforts, func(name string, _ *effort) bool { return c.Services[name] == nil })
	findings := map[string]*finding{}
	for name, s := range c.Services {
		if e := p.efforts[name]; e == nil || e.version != s.Version || e.retries != s.Provision.Retries {
			p.efforts[name] = &effort{version: s.Version, retries: s.Provision.Retries, began: time.Now()}
		}
		f := inspect(c, s, all)
		f.endpoint = p.endpoint(c, s)
		findings[name] = &f
	}
	if p.publish(ctx, c, findings); ctx.Err() != nil {
		return true
	}

	settled = true
	var writes []store.Write
	for name, s := range c.Services {
		f := *findings[name]
		next := p.efforts[name].advance(s, f, s.Moving() && vacated(s, all), time.Now())
		// A load balancer's address wakes the next round by itself.
		waiting := f.fault != nil || f.waitingFor != "" && f.patience == routerPatience || s.Moving() || next.Reason != f.waitingFor
		settled = settled && (next.State == tcpservice.Failed || !waiting)
		if next == s.Provision {
			continue
		}
		if write, err := provisionWrite(c, name, next); err == nil { // a newer Sluice's is left alone
			writes = append(writes, write)
		}
		if next.State == tcpservice.Failed {
			p.log.Warn("a service has failed", "service", name, "reason", next.Reason, "remedy", "sluice reconcile service "+name)
		}
	}
	for name, d := range c.Provisions {
		if c.Services[name] == nil && c.Unreadable[catalog.Services().Key(name)] == nil {
			writes = append(writes, store.Write{Key: d.Key, Version: d.Version, Op: store.Delete})
		}
	}
	if len(writes) == 0 {
		return settled
	}
	if _, err := p.options.Store.Commit(ctx, writes[:min(len(writes), provisionsPerCommit)]...); !errors.Is(err, store.ErrConflict) && ctx.Err() == nil {
		p.committing.note(p.log, "cannot record the state of services", err)
	}
	return false
}

// endpoint returns where clients reach a service that has no Kubernetes Service.
func (p *provisioner) endpoint(c *catalog.Catalog, s *catalog.Service) string {
	address := p.peerAddress
	switch bridge := c.Nodes[s.Spec.DefaultBridge]; {
	case s.Spec.K8sType != "":
		return ""
	case bridge != nil:
		address = bridge.Report.Advertise
	case p.settings.Load().Advertise != "" || p.cluster != nil: // a pod's own address would soon be wrong
		return p.settings.Load().Advertise
	}
	host, _, _ := net.SplitHostPort(address)
	return host
}

// publish brings the Kubernetes Services in line, and adds what came of it to the findings.
func (p *provisioner) publish(ctx context.Context, c *catalog.Catalog, findings map[string]*finding) {
	var workers errgroup.Group
	workers.SetLimit(kubernetesWorkers)
	until := time.Now().Add(writeFor)
	for name, s := range c.Services {
		if s.Spec.K8sType != "" {
			workers.Go(func() error {
				p.publishOne(ctx, s, findings[name], until)
				return nil
			})
		}
	}
	_ = workers.Wait() // failures are in the findings
	if p.services == nil {
		return
	}
	p.services.Take() // each round reads them all
	err := p.services.Prune(ctx, func(name string) bool {
		return c.Services[name] != nil && c.Services[name].Spec.K8sType != "" || c.Unreadable[catalog.Services().Key(name)] != nil
	})
	if ctx.Err() == nil {
		p.pruning.note(p.log, "cannot delete the Kubernetes Service of a deleted service", err)
	}
}

func (p *provisioner) publishOne(ctx context.Context, s *catalog.Service, f *finding, until time.Time) {
	if p.services == nil {
		f.fault = cmp.Or(f.fault, errors.New("it has a k8sType, and the hub has no kubernetes block: apply it again"))
		return
	}
	e := p.efforts[s.Name]
	wanted := kube.Wanted{Name: s.Name, Type: s.Spec.K8sType, Port: s.Spec.ServicePort, TargetPort: s.BridgePort, Annotations: s.Annotations()}
	address, done := p.services.Seen(wanted)
	switch now := time.Now(); {
	case done:
		e.refusal = nil
	case s.Provision.State == tcpservice.Failed && s.Provision.Version == s.Version:
		f.fault = errors.New(s.Provision.Reason)
		return
	case e.refusal != nil && now.Before(e.next):
	case now.After(until) || len(p.services.Pending()) > 0 && len(p.services.Failures()) == 0:
		// The queue is no fault of this service's.
		f.waitingFor, f.patience, e.began = "its Kubernetes Service to be written", routerPatience, now
		return
	default:
		address, e.refusal = p.services.Ensure(ctx, wanted)
	}
	f.fault, f.endpoint = cmp.Or(e.refusal, f.fault), address
	if s.Spec.K8sType == "LoadBalancer" && address == "" && f.waitingFor == "" {
		f.waitingFor, f.patience = "its LoadBalancer to get an address", p.settings.Load().LoadBalancerTimeout
	}
}
