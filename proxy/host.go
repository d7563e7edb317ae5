package proxy

import (
	"crypto/tls"
	"errors"
	"net/http"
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

func compileHost(spec *route.Host, balancer func(route.BackendID) *upstream.Balancer, known map[certificateKey]*tls.Certificate) *host {
	h := &host{spec: spec, https: spec.Certificate != nil, fallsBack: spec.FallsBack}
	if spec.Fault != "" {
		h.fault = unavailable(errors.New(spec.Fault))
	}
	if h.https {
		h.loadCertificate(known)
	}
	for i := range spec.Locations {
		h.balancers = append(h.balancers, balancer(spec.Locations[i].Backend))
		// Leaving the location out would let a less protected one serve its paths.
		if err := h.addLocation(&spec.Locations[i], h.balancers[i]); err != nil {
			h.fault = unavailable(err)
			h.problems = append(h.problems, route.Problem{Origin: spec.Locations[i].Origin, Message: err.Error() + "; the host answers 503"})
		}
	}
	return h
}

func (h *host) addLocation(spec *route.Location, balancer *upstream.Balancer) error {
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
		if handler, err = blocks.Compose(route.EffectiveBlocks(h.spec.Blocks, spec.Blocks), handler); err != nil {
			return err
		}
	}
	timeouts := spec.Timeouts
	timeouts.SetDefaults()
	h.locations.Add(pattern, &location{handler: handler, timeouts: exchange.Timeouts(timeouts)})
	return nil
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
