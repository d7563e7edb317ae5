package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks"
	"github.com/sluice/sluice/proxy/internal/observe"
	"github.com/sluice/sluice/proxy/internal/upstream"
)

// hostCompiler builds a host, and takes over from old, which may be nil, what has not changed.
type hostCompiler struct {
	*compiler
	*host
	old *host
	// fork gives the host new balancers for the backends that have changed with it.
	fork bool
}

func (c *compiler) compileHost(key hostKey, spec *route.Host, fork bool) *host {
	h := &host{
		key:       key,
		spec:      spec,
		https:     spec.Certificate != nil,
		fallsBack: spec.FallsBack,
		observer:  c.proxy.observer.Route(observe.Labels{Namespace: spec.Namespace(), Host: spec.Name}),
	}
	hc := hostCompiler{c, h, c.proxy.compiled[key], fork}
	if spec.Fault != "" {
		h.fault = unavailable(errors.New(spec.Fault))
	}
	if h.https {
		hc.loadCertificate()
	}
	var err error
	h.security, err = compileSecurity(spec.TLS)
	hc.failOn(err, spec.Origin)
	if spec.TCP != nil && len(spec.Locations) != 1 {
		hc.failOn(errors.New("a TCP host needs exactly one location"), spec.Origin)
	}
	for i := range spec.Locations {
		hc.failOn(hc.addLocation(&spec.Locations[i]), spec.Locations[i].Origin)
	}
	h.allPlain = len(h.all) > 0 && !h.fallsBack && !slices.ContainsFunc(h.all, func(l *location) bool { return !l.plain })
	slices.SortFunc(h.balancers, compareUsed)
	return h
}

// failOn closes the whole host. Leaving out the faulty part would let a less protected one serve.
func (c hostCompiler) failOn(err error, origin string) {
	if err != nil {
		c.fault = unavailable(err)
		c.problems = append(c.problems, route.Problem{Origin: origin, Message: err.Error() + "; the host answers 503"})
	}
}

// closeLocation spares the rest of a host, which other tenants may share. The location
// keeps its place, so no less protected one serves its paths.
func (c hostCompiler) closeLocation(spec *route.Location, err error) exchange.Handler {
	if c.closed == nil {
		c.closed = map[*route.Location]string{}
	}
	c.closed[spec] = err.Error()
	c.problems = append(c.problems, route.Problem{Origin: spec.Origin, Message: fmt.Sprintf("%v; path %s of host %s answers 503", err, spec.Path.Text, c.spec.Name)})
	return failWith(unavailable(err))
}

func (c hostCompiler) loadCertificate() {
	var err error
	if c.certificate, err = c.proxy.keyring.take(c.spec, c.old); err == nil {
		return
	}
	served := "; a self-signed certificate is served"
	if c.certificate.loaded != nil {
		served = "; the last good certificate is served"
	}
	c.problems = append(c.problems, route.Problem{Origin: c.spec.Origin, Message: err.Error() + served})
}

func (c hostCompiler) addLocation(spec *route.Location) error {
	pattern, err := spec.Path.Parse()
	if err != nil {
		return err
	}
	timeouts := spec.Timeouts
	timeouts.SetDefaults()
	l := &location{timeouts: exchange.Timeouts(timeouts), key: "/" + pattern.Key() + spec.Match.Key(), plain: spec.Plain}
	c.hasPlain = c.hasPlain || spec.Plain
	if spec.Fault != "" {
		l.handler = failWith(unavailable(errors.New(spec.Fault)))
	} else if l.handler, err = c.pipeline(spec, l.key, pattern); err != nil {
		if !spec.Tenant {
			return err
		}
		l.handler = c.closeLocation(spec, err)
	}
	if pages := spec.ErrorPages; pages != nil {
		if balancer := c.use(pages.Backend); balancer != nil {
			l.handler = &errorPages{pages, balancer, l.handler}
		}
	}
	l.observer = c.proxy.observer.Route(observe.Labels{Namespace: spec.Namespace, Host: c.spec.Name, Location: spec.Name()})
	l.observer.Unlogged = spec.Unlogged
	c.all = append(c.all, l)
	return c.locations.Add(pattern, spec.Match, l)
}

// use notes that the host leads to a backend. It returns nil if the source lacks it.
func (c hostCompiler) use(id route.BackendID) *upstream.Balancer {
	balancer := c.balancer(c.key.source, id, c.fork)
	c.balancers = append(c.balancers, usedBackend{id, balancer})
	return balancer
}

// pipeline returns a location's blocks, with its dispatcher behind them.
func (c hostCompiler) pipeline(spec *route.Location, locationKey string, pattern route.Pattern) (exchange.Handler, error) {
	var shares []upstream.Share
	for _, split := range spec.Backends() {
		if balancer := c.use(split.Backend); balancer != nil {
			shares = append(shares, upstream.Share{Name: split.Name, Weight: split.Weight, Backup: split.Backup, Balancer: balancer})
		}
	}
	var sticky *upstream.Sticky
	if spec.Sticky != nil {
		sticky = upstream.NewSticky(spec.Sticky, cmp.Or(spec.Sticky.Path, pattern.LiteralPrefix()), c.proxy.sealer)
	}
	rules, err := compileSteering(spec.Steer)
	if err != nil {
		return nil, fmt.Errorf("steer: %w", err)
	}
	return c.withBlocks(spec, locationKey, upstream.NewDispatcher(shares, spec.Retry, sticky, rules))
}

// withBlocks puts the blocks that a location runs in front of handler.
func (c hostCompiler) withBlocks(spec *route.Location, locationKey string, handler exchange.Handler) (exchange.Handler, error) {
	for _, block := range slices.Backward(route.EffectiveBlocks(c.spec.Blocks, spec.Blocks)) {
		key, place, written := blockKey{name: block.Name}, c.spec.Name, c.spec.Blocks
		if slices.Contains(spec.Blocks, block) {
			key.location, place, written = locationKey, place+spec.Name(), spec.Blocks
		}
		for _, earlier := range written[:slices.Index(written, block)] {
			if earlier.Name == block.Name {
				key.ordinal++
			}
		}
		running, err := c.block(key, place, block.Settings, blockOwner{spec.Tenant, spec.Namespace})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", block.Name, err)
		}
		handler = blocks.Before(block.Name, running.Block, handler)
	}
	return handler, nil
}

// block returns the running block for a place. One with the same owner and equal settings keeps its state.
func (c hostCompiler) block(key blockKey, place string, settings route.BlockSettings, owner blockOwner) (*runningBlock, error) {
	shared := sharedBlock{settings, owner}
	if _, hasBudget := settings.(*route.BodyLimit); !hasBudget {
		shared.owner = blockOwner{}
	}
	if running := c.stateless[shared]; running != nil {
		return running, nil
	}
	running := c.blocks[key]
	if running == nil && c.old != nil {
		running = c.old.blocks[key]
	}
	if running == nil || running.owner != owner || !reflect.DeepEqual(running.settings, settings) {
		p := c.proxy
		block, err := blocks.New(settings, blocks.Env{
			Name:      key.name + " of " + place,
			Tenant:    owner.tenant,
			Namespace: owner.namespace,
			Log:       p.log,
			Budgets:   &p.budgets,
			Upstreams: p.backends,
			CookieKey: p.currentCookieKey,
			Replicas:  p.options.Replicas,
			Go:        p.tasks.Go,
		})
		if err != nil {
			return nil, err
		}
		running = &runningBlock{block, settings, owner}
	}
	if isStateless(settings) {
		c.stateless[shared] = running
		return running, nil
	}
	if c.blocks == nil {
		c.blocks = map[blockKey]*runningBlock{}
	}
	c.blocks[key] = running
	return running, nil
}

// sharedBlock has an owner only where the block draws on that one's budget.
type sharedBlock struct {
	settings route.BlockSettings
	owner    blockOwner
}

// isStateless reports whether a block has nothing to hand to its successor, and nothing to close.
func isStateless(settings route.BlockSettings) bool {
	switch settings.(type) {
	case *route.Headers, *route.IPFilter, *route.CORS, *route.Redirect, *route.Respond, *route.Rewrite, *route.RequestID,
		*route.BodyLimit, *route.HTTPSRedirect, *route.RewriteResponse:
		return true
	}
	return false
}

func unavailable(cause error) error {
	return &exchange.Error{
		Status:  http.StatusServiceUnavailable,
		Type:    "proxy_configuration_error",
		Message: "this route is not set up correctly",
		Cause:   cause,
	}
}

func failWith(err error) exchange.Handler {
	return exchange.HandlerFunc(func(*exchange.Exchange) error { return err })
}
