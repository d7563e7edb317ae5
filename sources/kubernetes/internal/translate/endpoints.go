package translate

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/sluice/sluice/internal/route"
)

// endpoint is an address that can take requests.
type endpoint struct {
	address netip.AddrPort
	scheme  scheme
	// pod is zero in a slice that does not say what is behind its addresses.
	pod corev1.ObjectReference
	// ready is unset for a pod that is terminating but still serves.
	ready bool
}

// rank prefers the ready one of two with the same address.
func (e endpoint) rank() int {
	if e.ready {
		return 0
	}
	return 1
}

// podUpstreams returns the ready pods, and those that still serve. While a pod is ready, these only drain.
func (b *backendBuilder) podUpstreams() []route.Upstream {
	var endpoints []endpoint
	var portless []string
	b.read(slicesNode, nameOf(b.service))
	for _, slice := range b.slicesOf[nameOf(b.service)].all() {
		if len(slice.Endpoints) == 0 {
			continue
		}
		if port, ok := b.slicePort(slice); ok {
			endpoints = append(endpoints, b.endpointsOf(slice, port)...)
		} else {
			portless = append(portless, slice.Name)
		}
	}
	// Beside slices that have the port, one without it is normal: not every pod need have a named targetPort.
	if len(endpoints) == 0 && len(portless) > 0 {
		b.faultf("answers 503, because the EndpointSlice %s has no numbered TCP port with the name %q: correct the Service's targetPort, or give the slice's port that name", slices.Min(portless), b.port.Name)
	}

	endpoints = b.distinct(endpoints)
	anyReady := slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.ready })
	var upstreams []route.Upstream
	for _, e := range endpoints {
		upstream := b.upstream(e.address.String(), e.scheme)
		upstream.Draining = anyReady && !e.ready
		upstreams = append(upstreams, upstream)
	}
	return upstreams
}

// slicePort joins on the name of the Service's port, which may be empty. The
// number comes from each slice, because a named targetPort can differ by pod.
func (b *backendBuilder) slicePort(slice *discoveryv1.EndpointSlice) (discoveryv1.EndpointPort, bool) {
	for _, port := range slice.Ports {
		number := valueOr(port.Port, 0)
		if valueOr(port.Name, "") == b.port.Name && isTCP(valueOr(port.Protocol, "")) && number >= 1 && number <= 65535 {
			return port, true
		}
	}
	return discoveryv1.EndpointPort{}, false
}

func (b *backendBuilder) endpointsOf(slice *discoveryv1.EndpointSlice, port discoveryv1.EndpointPort) []endpoint {
	if kind := slice.AddressType; kind != discoveryv1.AddressTypeIPv4 && kind != discoveryv1.AddressTypeIPv6 {
		b.faultf("does not use the EndpointSlice %s, because Kubernetes gives its addressType %s no meaning: list IP addresses, or use a Service of type ExternalName", slice.Name, kind)
		return nil
	}
	var endpoints []endpoint
	scheme := b.scheme(port.AppProtocol)
	for _, e := range slice.Endpoints {
		// The defaults are those of the API reference, which also gives only the first address a meaning.
		ready := valueOr(e.Conditions.Ready, true)
		draining := valueOr(e.Conditions.Serving, true) && valueOr(e.Conditions.Terminating, false)
		if len(e.Addresses) == 0 || !ready && !draining {
			continue
		}
		addr, err := netip.ParseAddr(e.Addresses[0])
		if err != nil {
			b.faultf("does not use %q, which is not an IP address: correct the EndpointSlice %s", e.Addresses[0], slice.Name)
			continue
		}
		endpoints = append(endpoints, endpoint{
			address: netip.AddrPortFrom(addr.Unmap(), uint16(*port.Port)),
			scheme:  scheme,
			pod:     identity(valueOr(e.TargetRef, corev1.ObjectReference{})),
			ready:   ready,
		})
	}
	return endpoints
}

// distinct sorts the endpoints and counts each pod once, though it may be in
// two slices while it moves, and in one per family on a dual-stack Service.
func (b *backendBuilder) distinct(endpoints []endpoint) []endpoint {
	families := b.service.Spec.IPFamilies
	preferIPv6 := len(families) > 0 && families[0] == corev1.IPv6Protocol
	inPrimary := map[corev1.ObjectReference]bool{} // whether it is ready there
	for _, e := range endpoints {
		if e.address.Addr().Is6() == preferIPv6 && e.pod != (corev1.ObjectReference{}) {
			inPrimary[e.pod] = inPrimary[e.pod] || e.ready
		}
	}
	endpoints = slices.DeleteFunc(endpoints, func(e endpoint) bool {
		ready, listed := inPrimary[e.pod]
		return e.address.Addr().Is6() != preferIPv6 && listed && (ready || !e.ready)
	})
	slices.SortFunc(endpoints, func(a, b endpoint) int {
		return cmp.Or(a.address.Compare(b.address), cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.scheme, b.scheme))
	})
	return slices.CompactFunc(endpoints, func(a, b endpoint) bool { return a.address == b.address })
}

// identity drops the fields in which two references to one object can differ.
func identity(ref corev1.ObjectReference) corev1.ObjectReference {
	return corev1.ObjectReference{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}
