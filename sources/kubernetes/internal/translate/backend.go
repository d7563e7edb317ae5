package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/route"
)

// reach is how an Ingress wants its Services reached.
type reach struct {
	viaService         bool
	protocol, caSecret string
	// settings has no upstreams.
	settings *route.Backend
	// tls, if set, replaces what follows from caSecret.
	tls           *route.UpstreamTLS
	proxyProtocol route.ProxyProtocol
	// variant tells apart the ways in which one Ingress reaches one port.
	variant string
}

func defaultReach() *reach { return &reach{settings: route.NewBackend()} }

// defaultReach follows ingress-nginx, where Sluice stands in for it: pods take turns, and appProtocol means nothing.
func (t *Translator) defaultReach() *reach {
	r := defaultReach()
	if t.nginx != nil {
		r.protocol, r.settings.Balance = "http", route.RoundRobin
	}
	return r
}

// builtBackend lasts for as long as a location leads to it.
type builtBackend struct {
	target  target
	users   smallMap[user, struct{}]
	backend *route.Backend
}

// user is an Ingress that leads to a backend on one host.
type user struct{ host, origin string }

func (t *Translator) use(id route.BackendID, target target, by user) {
	if t.backends[id] == nil {
		t.backends[id] = &builtBackend{}
	}
	t.backends[id].target = target
	t.backends[id].users.put(by, struct{}{})
	t.graph.invalidate(node{backendNode, string(id)})
}

func (t *Translator) release(id route.BackendID, by user) {
	if built := t.backends[id]; built != nil {
		built.users.remove(by)
		t.graph.invalidate(node{backendNode, string(id)})
	}
}

func (t *Translator) updateBackend(id route.BackendID, result *Result) {
	s := step{Translator: t, node: node{backendNode, string(id)}}
	defer s.finish()
	built := t.backends[id]
	if built.users.len() == 0 {
		delete(t.backends, id)
		result.Backends[id] = nil
		return
	}

	builder := backendBuilder{step: &s, target: built.target}
	if backend := builder.build(); !reflect.DeepEqual(backend, built.backend) {
		built.backend, result.Backends[id] = backend, backend
	}
	for _, fault := range builder.firstFaults() {
		for by := range built.users.all() {
			s.reportf(by.origin, "%s", fault)
		}
	}
}

// backendBuilder finds the upstreams of one port of one Service.
type backendBuilder struct {
	*step
	target

	// tls is for those upstreams that speak it.
	tls    *route.UpstreamTLS
	faults []string
}

func (b *backendBuilder) faultf(format string, args ...any) {
	b.faults = append(b.faults, fmt.Sprintf("port %d of the Service %s ", b.port.Port, nameOf(b.service))+fmt.Sprintf(format, args...))
}

// firstFaults returns a few, as there may be one for each endpoint.
func (b *backendBuilder) firstFaults() []string {
	slices.Sort(b.faults)
	if b.faults = slices.Compact(b.faults); len(b.faults) > maxListed {
		b.faults = b.faults[:maxListed]
		b.faultf("has more problems than are listed: correct these to see the rest")
	}
	return b.faults
}

func (b *backendBuilder) build() *route.Backend {
	if b.reach == nil {
		b.reach = b.defaultReach()
	}
	backend := *b.reach.settings
	backend.Service, backend.ByClusterIP = string(b.service.UID), b.reach.viaService
	switch err := b.prepareTLS(); {
	case errors.Is(err, errAbsent):
	case err != nil:
		b.faultf("answers 503, because %v", err)
	case isExternal(b.service):
		backend.Upstreams = b.externalUpstreams()
	case b.reach.viaService:
		backend.Upstreams = b.serviceUpstreams()
	default:
		backend.Upstreams = b.podUpstreams()
	}
	backend.Upstreams = slices.DeleteFunc(backend.Upstreams, func(upstream route.Upstream) bool {
		err := route.CheckTenantUpstream(upstream)
		if err != nil {
			b.faultf("has an address that is left out: %v", err)
		}
		return err != nil
	})
	for _, upstream := range backend.Upstreams {
		if b.reach.caSecret != "" && upstream.TLS == nil {
			b.faultf("answers 503, because it has a ca-secret but does not speak TLS: set the annotation %s/protocol to https or grpcs, or remove ca-secret", ownPrefix)
			backend.Upstreams = nil
			break
		}
	}
	return &backend
}

// prepareTLS verifies pods only against a CA that the Ingress names, as no public one signs for them.
func (b *backendBuilder) prepareTLS() (err error) {
	b.tls = &route.UpstreamTLS{}
	if !isExternal(b.service) {
		b.tls.ServerName = b.service.Name + "." + b.service.Namespace + ".svc"
		b.tls.InsecureSkipVerify = b.reach.caSecret == ""
	}
	if own := b.reach.tls; own != nil {
		name := cmp.Or(own.ServerName, b.tls.ServerName)
		*b.tls = *own
		b.tls.ServerName = name
	}
	if b.reach.caSecret != "" {
		b.tls.CA, err = b.roots(b.service.Namespace, b.reach.caSecret)
	}
	return err
}

// externalUpstreams does what a client in the cluster does with the CNAME record:
// it takes the name as absolute, and dials the Service's port, not its targetPort.
func (b *backendBuilder) externalUpstreams() []route.Upstream {
	name := strings.TrimSuffix(b.service.Spec.ExternalName, ".")
	if _, err := netip.ParseAddr(name); err != nil {
		name += "."
	}
	parsed, err := route.ParseUpstream(b.onPort(name))
	if err != nil {
		b.faultf("answers 503 (%v): correct its externalName", err)
		return nil
	}
	return []route.Upstream{b.upstream(parsed.Address, b.scheme(nil))}
}

func (b *backendBuilder) serviceUpstreams() []route.Upstream {
	ip, err := netip.ParseAddr(b.service.Spec.ClusterIP)
	if err == nil {
		return []route.Upstream{b.upstream(b.onPort(ip.String()), b.scheme(nil))}
	}
	// In a manifest that has not been applied, the address is still to be assigned.
	if b.service.Spec.ClusterIP == corev1.ClusterIPNone {
		b.faultf("is reached at its pods, because a headless Service has no address of its own: remove the annotation %s/upstream", ownPrefix)
	}
	return b.podUpstreams()
}

func (b *backendBuilder) onPort(host string) string {
	return net.JoinHostPort(host, strconv.Itoa(int(b.port.Port)))
}

// scheme is what an upstream speaks.
type scheme uint8

const (
	plainHTTP1 scheme = iota
	plainHTTP2
	secureHTTP
	secureHTTP2
)

// scheme follows the annotation, else the Service's appProtocol, else that of a hand-written slice.
func (b *backendBuilder) scheme(ofSlice *string) scheme {
	switch name := cmp.Or(b.reach.protocol, valueOr(b.port.AppProtocol, valueOr(ofSlice, ""))); strings.ToLower(name) {
	case "", "tcp", "http", "ws", "kubernetes.io/ws":
	case "kubernetes.io/h2c", "h2c", "http2", "grpc":
		return plainHTTP2
	case "https", "tls", "wss", "kubernetes.io/wss":
		return secureHTTP
	case "grpcs", "h2":
		return secureHTTP2
	default:
		b.faultf(`has the appProtocol %q, which Sluice does not know, and gets plain HTTP/1.1: say what it speaks with the annotation %s/protocol`, name, ownPrefix)
	}
	return plainHTTP1
}

func (b *backendBuilder) upstream(address string, speaks scheme) route.Upstream {
	upstream := route.Upstream{Address: address, Weight: 1, Tenant: true, ProxyProtocol: b.reach.proxyProtocol}
	if speaks == plainHTTP2 || speaks == secureHTTP2 {
		upstream.Protocol = route.HTTP2
	}
	if speaks == secureHTTP || speaks == secureHTTP2 {
		upstream.TLS = b.tls
	}
	return upstream
}
