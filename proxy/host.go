package proxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks"
	"github.com/sluice/sluice/proxy/internal/upstream"
	"github.com/sluice/sluice/router"
	"github.com/sluice/sluice/tls/certs"
)

// host is a [route.Host], compiled.
type host struct {
	locations router.Locations[location]
	// fault, if set, answers every request.
	fault            error
	https, fallsBack bool

	certificate    *tls.Certificate
	certificateKey certificateKey

	spec      *route.Host
	balancers []*upstream.Balancer // by the index of the location
	blocks    map[blockKey]*runningBlock
	problems  []route.Problem
}

type location struct {
	handler  exchange.Handler
	timeouts exchange.Timeouts
}

// certificateKey lets a host keep its certificate while the rest of it changes.
type certificateKey struct {
	route.Certificate
	names string
}

// blockKey is where a block is written. Location is empty for the host's own.
type blockKey struct{ location, name string }

type runningBlock struct {
	blocks.Block
	settings route.BlockSettings
}

// hostCompiler builds a host, and takes over from old, which may be nil, what has not changed.
type hostCompiler struct {
	*compiler
	*host
	old      *host
	balancer func(route.BackendID) *upstream.Balancer
}

func (c *compiler) compileHost(spec *route.Host, old *host, balancer func(route.BackendID) *upstream.Balancer) *host {
	h := &host{spec: spec, https: spec.Certificate != nil, fallsBack: spec.FallsBack}
	if spec.Fault != "" {
		h.fault = unavailable(errors.New(spec.Fault))
	}
	if h.https {
		h.loadCertificate(c.previous.certificates)
	}
	hc := hostCompiler{c, h, old, balancer}
	for i := range spec.Locations {
		h.balancers = append(h.balancers, balancer(spec.Locations[i].Backend))
		// Leaving the location out would let a less protected one serve its paths.
		if err := hc.addLocation(&spec.Locations[i], h.balancers[i]); err != nil {
			h.fault = unavailable(err)
			h.problems = append(h.problems, route.Problem{Origin: spec.Locations[i].Origin, Message: err.Error() + "; the host answers 503"})
		}
	}
	return h
}

func (c hostCompiler) addLocation(spec *route.Location, balancer *upstream.Balancer) error {
	pattern, err := spec.Path.Parse()
	if err != nil {
		return err
	}
	var handler exchange.Handler = balancer
	switch {
	case spec.Fault != "":
		handler = failWith(unavailable(errors.New(spec.Fault)))
	case balancer == nil:
		handler = failWith(unavailable(errors.New("the location has no backend")))
		fallthrough
	default:
		if handler, err = c.withBlocks(spec, "location "+pattern.Key(), handler); err != nil {
			return err
		}
	}
	timeouts := spec.Timeouts
	timeouts.SetDefaults()
	c.locations.Add(pattern, &location{handler: handler, timeouts: exchange.Timeouts(timeouts)})
	return nil
}

// withBlocks puts the blocks that a location runs in front of handler.
func (c hostCompiler) withBlocks(spec *route.Location, locationKey string, handler exchange.Handler) (exchange.Handler, error) {
	for _, block := range slices.Backward(route.EffectiveBlocks(c.spec.Blocks, spec.Blocks)) {
		key, name := blockKey{name: block.Name}, c.spec.Name
		if slices.Contains(spec.Blocks, block) {
			key.location, name = locationKey, name+spec.Path.Text
		}
		running, err := c.block(key, name, block.Settings)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", block.Name, err)
		}
		handler = blocks.Before(block.Name, running.Block, handler)
	}
	return handler, nil
}

// block returns the running block for a place. One with equal settings keeps its state.
func (c hostCompiler) block(key blockKey, place string, settings route.BlockSettings) (*runningBlock, error) {
	running := c.blocks[key]
	if running == nil && c.old != nil {
		running = c.old.blocks[key]
	}
	if running == nil || !reflect.DeepEqual(running.settings, settings) {
		p := c.proxy
		block, err := blocks.New(settings, blocks.Env{
			Name:      key.name + " of " + place,
			Log:       p.log,
			Budgets:   &p.budgets,
			Upstreams: p.backends,
			CookieKey: func() []byte { return *p.cookieKey.Load() },
			Go:        p.tasks.Go,
		})
		if err != nil {
			return nil, err
		}
		running = &runningBlock{block, settings}
	}
	if c.blocks == nil {
		c.blocks = map[blockKey]*runningBlock{}
	}
	c.blocks[key] = running
	return running, nil
}

// closeUnused ends what successor, which may be nil, has not taken over.
func (h *host) closeUnused(successor *host) {
	for key, block := range h.blocks {
		if successor == nil || successor.blocks[key] != block {
			blocks.Close(block.Block)
		}
	}
}

func (h *host) loadCertificate(known map[certificateKey]*tls.Certificate) {
	spec := h.spec
	h.certificateKey = certificateKey{*spec.Certificate, strings.Join(spec.Names(), " ")}
	var err error
	switch h.certificate = known[h.certificateKey]; {
	case h.certificate != nil:
	case spec.Certificate.SelfSigned():
		h.certificate, err = certs.SelfSigned(spec.Names()...)
	default:
		h.certificate, err = certs.Load(*spec.Certificate)
	}
	if err != nil {
		h.problems = append(h.problems, route.Problem{Origin: spec.Origin, Message: err.Error() + "; a fallback certificate is served"})
	}
}

// uses reports whether the host's locations lead to the current balancers.
func (h *host) uses(balancer func(route.BackendID) *upstream.Balancer) bool {
	for i, own := range h.balancers {
		if own != balancer(h.spec.Locations[i].Backend) {
			return false
		}
	}
	return true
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
