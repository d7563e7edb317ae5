package translate

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// passesThrough follows ssl-passthrough on the host's root, unless that would take the host from an older Ingress.
func (h *nginxHost) passesThrough(root placedClaim) bool {
	passes := false
	for _, b := range h.mains {
		if !b.wishes.Passthrough || len(b.claims) == 0 {
			continue
		}
		switch {
		case root.ingress != b.ingress || root.backend == nil || h.name == route.AnyHost:
			h.warnf(originOf(b.ingress), `TLS is not passed through on host %s, as in ingress-nginx: that needs a host's name, and its path "/"`, h.name)
		case slices.ContainsFunc(pathsIn(h.mains), func(c claim) bool { return !c.isSolver() && compareAge(c.ingress, b.ingress) < 0 }):
			h.faults[b.ingress] = "it would pass through the TLS of a host that an older Ingress has paths on: give it a host of its own"
		default:
			passes = true
		}
	}
	return passes
}

func (h *nginxHost) passThrough(root placedClaim, others []placedClaim) *route.Host {
	for _, c := range others {
		if !c.answers {
			h.reportf(c.location.Origin, "%s is not served, because %s passes the host's TLS through: use another host", c.subject(), root.location.Origin)
		}
	}
	h.reportCanaries()
	location, rules := root.location, h.readRules(root.claim, nil)
	if len(location.Blocks) > 0 {
		h.close(&location, root, "its blocks cannot work on TLS that is passed through: remove them, or ssl-passthrough")
	} else if fault := cmp.Or(h.fault, h.faults[root.ingress]); fault != "" && location.Fault == "" {
		h.close(&location, root, fault)
	}
	location.Timeouts = route.Timeouts{Tunnel: h.nginx.StreamTimeout}
	if location.Fault == "" {
		reach := h.defaultReach()
		reach.viaService, location.Blocks = rules.Reach.ViaService, rules.TCPBlocks
		if reach.viaService {
			reach.variant = "+tcp"
		}
		var err error
		if location.Backend, err = h.backendFor(&location, root.ingress, root.backend, h.shared(reach)); errors.Is(err, errAbsent) {
			location.Fault = err.Error()
		} else if err != nil {
			h.close(&location, root, err.Error())
		}
	}
	return &route.Host{Name: h.host.Name, Origin: location.Origin, TCP: &route.TCP{Mode: route.Passthrough}, Locations: []route.Location{location}}
}

// tcpServices returns the entries of the operator's ConfigMap, by port.
func (s *step) tcpServices() (source Named, entries map[string]string, err error) {
	source = named(ConfigMapKind, s.options.NginxTCPServices)
	entries, err = (&nginxObjects{step: s}).ConfigMap(source.Namespace, source.Name)
	return source, entries, err
}

// findTCPServices starts a host for each port. A host that exists follows the ConfigMap by itself.
func (s *step) findTCPServices() {
	source, entries, err := s.tcpServices()
	if err != nil && !errors.Is(err, nginx.ErrUnseen) {
		s.reportf(source.String(), "no TCP service is published, because %v", err)
	}
	for port := range entries {
		s.graph.invalidate(node{hostNode, tcpHostName(port)})
	}
}

// tcpHostName gives a name that no tcp block of the file can have, so that it replaces none.
func tcpHostName(port string) string { return route.TCPHostName("kubernetes/" + port) }

func tcpPort(host string) (port string, ok bool) {
	return strings.CutPrefix(host, tcpHostName(""))
}

func (s *step) buildTCPService(port string) *route.Host {
	source, entries, _ := s.tcpServices()
	entry, ok := entries[port]
	if !ok {
		s.reads = nil
		return nil
	}
	name, origin := tcpHostName(port), source.String()
	service, err := nginx.ReadTCPService(port, entry)
	if err != nil {
		s.reportf(origin, "port %s is not opened, because %v", port, err)
		return nil
	}
	backend := firstPort(service.Service)
	if number, err := strconv.ParseUint(service.Port, 10, 16); err == nil && number > 0 {
		backend.Service.Port = networkingv1.ServiceBackendPort{Number: int32(number)}
	} else {
		backend.Service.Port.Name = service.Port
	}
	reach := s.defaultReach()
	reach.proxyProtocol = service.Sends

	host := &route.Host{Name: name, Origin: origin, Listen: []string{":" + port}, TCP: &route.TCP{Mode: route.ByPort}}
	if service.Accepts {
		host.TCP.ProxyProtocol = s.nginx.Balancers
	}
	location := route.Location{
		Path: route.Path{Text: "/", Literal: true}, Origin: origin, Namespace: service.Namespace, Tenant: true,
		Timeouts: route.Timeouts{Tunnel: s.nginx.StreamTimeout},
	}
	id, target, err := s.resolve(claim{ingress: inNamespace(service.Namespace, name), backend: backend, reach: s.shared(reach)})
	if err == nil {
		location.Backend = id
		s.use(id, target, user{name, origin})
	} else if location.Fault = err.Error(); !errors.Is(err, errAbsent) {
		s.reportf(origin, "port %s refuses connections, because %v", port, err)
	}
	host.Locations = []route.Location{location}
	return host
}
