package translate

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// addLocations adds one, or two where the pods' protocol follows the client's.
func (h *nginxHost) addLocations(c placedClaim) {
	location := c.location
	// Blocks redirect to HTTPS, unless the host asks for certificates.
	location.Plain = h.host.TLS.ClientAuth == nil || c.isSolver()
	canary := h.takeCanary(c.claim)
	if fault := cmp.Or(h.fault, h.faults[c.ingress]); fault != "" && location.Fault == "" && !c.isSolver() {
		h.close(&location, c, fault)
	}
	if location.Fault != "" || c.answers {
		h.host.Locations = append(h.host.Locations, location)
		return
	}

	if c.isSolver() && h.bidOf[c.ingress].closed {
		// A certificate is still renewed.
		c.ingress = &networkingv1.Ingress{ObjectMeta: stripMeta(c.ingress.ObjectMeta)}
	}
	rules := h.readRules(c.claim, c.Pattern.Captures())
	h.recent.share(rules.Location.Blocks)
	if err := cmp.Or(addRules(&location, rules), h.checkCanary(c.location.Blocks, canary)); err != nil {
		h.close(&location, c, err.Error())
		h.host.Locations = append(h.host.Locations, location)
		return
	}
	if rules.Reach.Protocol == nginx.AutoHTTP && location.Match == nil && c.backend != nil {
		secure := location
		secure.Match = &route.Match{Headers: map[string]route.ValuePattern{"X-Forwarded-Proto": "https"}}
		h.lead(&secure, c, canary, rules, "https")
		h.host.Locations = append(h.host.Locations, secure)
	}
	h.lead(&location, c, canary, rules, strings.TrimPrefix(rules.Reach.Protocol, "auto_"))
	h.host.Locations = append(h.host.Locations, location)
}

func (h *nginxHost) close(location *route.Location, c placedClaim, fault string) {
	if location.Fault, location.Blocks = fault, nil; c.kind != leftOver && !c.answers {
		h.reportf(location.Origin, "%s answers 503, because %s", c.subject(), fault)
	}
}

// addRules lets what the Ingress says in Sluice's own annotations stand beside the translated rules, or in their place.
func addRules(location *route.Location, rules *nginx.Rules) error {
	if len(rules.Faults) > 0 {
		return errors.New(rules.Faults[0])
	}
	translated := rules.Location
	if len(location.Blocks) > 0 {
		translated.Blocks = route.EffectiveBlocks(nil, slices.Concat(translated.Blocks, location.Blocks))
	}
	location.Blocks, location.Unlogged = translated.Blocks, location.Unlogged || translated.Unlogged
	location.Sticky, location.Timeouts = cmp.Or(location.Sticky, translated.Sticky), cmp.Or(location.Timeouts, translated.Timeouts)
	if location.Retry.Attempts == 0 {
		location.Retry = translated.Retry
	}
	return route.CheckOrder(location.Blocks)
}

func (h *nginxHost) takeCanary(c claim) *claim {
	offered := h.offered[c.written]
	if len(offered) == 0 || c.owner != nil || c.kind == leftOver || c.location.Match != nil {
		return nil
	}
	h.offered[c.written] = offered[1:]
	return &offered[0]
}

// checkCanary refuses a canary, which may be nil, that the main Ingress's own blocks would make unsafe.
func (h *nginxHost) checkCanary(blocks []route.Block, canary *claim) error {
	if canary == nil || len(blocks) == 0 {
		return nil
	}
	if _, rules := h.readRules(*canary, nil).Canary.Split("", ""); route.CheckSteering(blocks, rules) != nil {
		return fmt.Errorf("its cache would give everyone what %s answers by header or cookie: remove the cache block, or let the canary go by weight alone", canary.location.Origin)
	}
	return nil
}

// lead gives a location its backends.
func (h *nginxHost) lead(location *route.Location, c placedClaim, canary *claim, rules *nginx.Rules, protocol string) {
	fallback := h.fallback(location, c.claim, rules)
	if len(rules.ErrorStatuses) > 0 {
		pages := fallback
		if pages == "" {
			pages = h.defaultBackend(location)
		}
		if pages != "" {
			location.ErrorPages = nginx.ErrorPages(rules.ErrorStatuses, placeOf(h.name, c.claim))
			location.ErrorPages.Backend = pages
		}
	}
	if slices.ContainsFunc(location.Blocks, answersAll) {
		location.Sticky = nil
		return // such an Ingress often names a Service only because it must
	}
	if c.backend == nil {
		if location.Backend = h.defaultBackend(location); location.Backend == "" {
			location.Blocks, location.Sticky = append(slices.Clip(location.Blocks), nginx.NotFound()), nil
		}
		return
	}

	reach := nginxReach(rules.Reach, protocol, c.reach)
	main, err := h.backendFor(location, c.ingress, c.backend, h.shared(reach))
	switch {
	case err == nil:
		location.Backend = main
	case errors.Is(err, errAbsent):
		location.Fault = err.Error()
		return
	case fallback != "":
		location.Backend = fallback
		h.warnf(location.Origin, "%s goes to its default-backend, because %v", c.subject(), err)
		return
	default:
		h.close(location, c, err.Error())
		return
	}
	if canary != nil {
		h.addCanary(location, *canary, reach, c.ingress)
	}
	if location.Sticky != nil && location.Backend != "" {
		// The cookie names its group, which so must not change when a canary comes or goes.
		location.Backend, location.Splits = "", []route.Split{{Name: nginx.MainSplit, Weight: 1, Backend: main}}
	}
	if fallback != "" {
		splits := append(slices.Clone(location.Backends()), route.Split{Name: "default", Backend: fallback, Backup: true})
		splits[0].Name = nginx.MainSplit
		location.Backend, location.Splits = "", splits
	}
}

func answersAll(block route.Block) bool { return route.AlwaysAnswers(block.Settings) }

// nginxReach lets what Sluice's own annotations say, which may be nil, come first.
func nginxReach(from nginx.Reach, protocol string, own *reach) *reach {
	r := &reach{viaService: from.ViaService, protocol: protocol, settings: from.Backend}
	if strings.HasSuffix(protocol, "s") {
		r.tls = new(from.TLS)
		r.variant = strings.TrimSuffix("+tls:"+from.TLS.ServerName, ":")
	}
	if own == nil {
		return r
	}
	r.viaService = r.viaService || own.viaService
	if own.protocol+own.caSecret != "" {
		r.protocol, r.caSecret, r.tls = cmp.Or(own.protocol, protocol), own.caSecret, nil
	}
	if !reflect.DeepEqual(own.settings, route.NewBackend()) {
		r.settings = own.settings
	}
	return r
}

// shared returns nil for the defaults, so that Ingresses share a backend where they can.
func (t *Translator) shared(r *reach) *reach {
	if reflect.DeepEqual(r, t.defaultReach()) {
		return nil
	}
	return r
}

func (h *nginxHost) backendFor(location *route.Location, ingress *networkingv1.Ingress, backend *networkingv1.IngressBackend, r *reach) (route.BackendID, error) {
	id, target, err := h.resolve(claim{ingress: ingress, backend: backend, reach: r})
	if err == nil {
		h.use(id, target, user{h.host.Name, location.Origin})
	}
	return id, err
}

// addCanary reaches the canary's pods as those of the main Ingress, though it may balance among them in its own way.
func (h *nginxHost) addCanary(location *route.Location, c claim, main *reach, of *networkingv1.Ingress) {
	rules, reach := h.readRules(c, nil), *main
	if rules.Canary.Balances {
		reach.settings = rules.Reach.Backend
	}
	if reach.tls != nil && c.ingress.Namespace != of.Namespace {
		reach.tls = new(*reach.tls)
		reach.tls.PEM, reach.tls.Key = "", "" // another namespace's identity
	}
	shared := h.shared(&reach)
	reach.variant += "+" + nameOf(of)
	switch id, err := h.backendFor(location, c.ingress, c.backend, shared); {
	case errors.Is(err, errAbsent):
	case err != nil:
		h.reportf(c.location.Origin, "this canary takes no request for %s, because %v", c.subject(), err)
	default:
		location.Splits, location.Steer = rules.Canary.Split(location.Backend, id)
		location.Backend, location.Sticky = "", cmp.Or(location.Sticky, rules.Location.Sticky)
	}
}

// firstPort stands for a Service that is named without a port.
func firstPort(service string) *networkingv1.IngressBackend {
	return &networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: service}}
}

// fallback returns the backend of the default-backend annotation, if there is one.
func (h *nginxHost) fallback(location *route.Location, c claim, rules *nginx.Rules) route.BackendID {
	if rules.Fallback == "" || len(rules.ErrorStatuses) == 0 && (c.backend == nil || slices.ContainsFunc(location.Blocks, answersAll)) {
		return ""
	}
	id, err := h.backendFor(location, c.ingress, firstPort(rules.Fallback), nil)
	if err != nil && !errors.Is(err, errAbsent) {
		h.warnf(location.Origin, "its default-backend is not used, because %v", err)
	}
	return id
}

// defaultBackend returns the operator's, if there is one.
func (h *nginxHost) defaultBackend(location *route.Location) route.BackendID {
	if h.options.NginxDefaultBackend == "" {
		return ""
	}
	service := named("Service", h.options.NginxDefaultBackend)
	id, err := h.backendFor(location, inNamespace(service.Namespace, ""), firstPort(service.Name), nil)
	if err != nil && !errors.Is(err, errAbsent) {
		h.reportf(operatorOrigin, "nginx_default_backend is not used, because %v", err)
	}
	return id
}

// inNamespace stands in for an Ingress where the operator names a Service.
func inNamespace(namespace, name string) *networkingv1.Ingress {
	ingress := &networkingv1.Ingress{}
	ingress.Namespace, ingress.Name = namespace, name
	return ingress
}
