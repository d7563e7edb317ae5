package feedback

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// address is an entry of status.loadBalancer.ingress. Lists of them are sorted.
type address struct {
	IP       string `json:"ip,omitempty"`
	Hostname string `json:"hostname,omitempty"`
}

func (a address) String() string { return cmp.Or(a.IP, a.Hostname) }

// parseAddresses writes each in the one form that the API server accepts.
func parseAddresses(texts ...string) (addresses []address) {
	for _, text := range texts {
		if ip, err := netip.ParseAddr(text); err == nil {
			addresses = append(addresses, address{IP: ip.Unmap().WithZone("").String()})
		} else {
			addresses = append(addresses, address{Hostname: strings.TrimSuffix(text, ".")})
		}
	}
	return sorted(addresses)
}

func sorted(addresses []address) []address {
	slices.SortFunc(addresses, func(a, b address) int { return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.IP, b.IP)) })
	return slices.DeleteFunc(slices.Compact(addresses), func(a address) bool { return a == address{} })
}

func addressesOf(ingress *networkingv1.Ingress) (addresses []address) {
	for _, entry := range ingress.Status.LoadBalancer.Ingress {
		addresses = append(addresses, address{entry.IP, entry.Hostname})
	}
	return sorted(addresses)
}

// serviceAddresses never lets the cluster IP stand in for a load balancer that is still to come.
func serviceAddresses(service *corev1.Service) []address {
	spec := service.Spec
	addresses := parseAddresses(spec.ExternalIPs...)
	switch {
	case spec.Type == corev1.ServiceTypeLoadBalancer:
		for _, entry := range service.Status.LoadBalancer.Ingress {
			addresses = append(addresses, address{entry.IP, entry.Hostname})
		}
		return sorted(addresses)
	case spec.Type == corev1.ServiceTypeExternalName:
		return parseAddresses(spec.ExternalName)
	case len(addresses) > 0 || spec.ClusterIP == corev1.ClusterIPNone:
		return addresses
	default:
		return parseAddresses(append([]string{spec.ClusterIP}, spec.ClusterIPs...)...)
	}
}

// readyNodes names the nodes of a slice's ready pods.
func readyNodes(slice *discoveryv1.EndpointSlice) (names []string) {
	for _, e := range slice.Endpoints {
		if ready := e.Conditions.Ready; e.NodeName != nil && (ready == nil || *ready) {
			names = append(names, *e.NodeName)
		}
	}
	return names
}

func nodeAddresses(node *corev1.Node) []address {
	byType := map[corev1.NodeAddressType][]string{}
	for _, a := range node.Status.Addresses {
		byType[a.Type] = append(byType[a.Type], a.Address)
	}
	if external := byType[corev1.NodeExternalIP]; len(external) > 0 {
		return parseAddresses(external...)
	}
	return parseAddresses(byType[corev1.NodeInternalIP]...)
}

// strip keeps what the functions above read. A node's list of images alone has some kilobytes.
func strip(object runtime.Object) {
	identity := func(meta metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: meta.Namespace, Name: meta.Name, ResourceVersion: meta.ResourceVersion}
	}
	switch o := object.(type) {
	case *corev1.Node:
		*o = corev1.Node{ObjectMeta: identity(o.ObjectMeta), Status: corev1.NodeStatus{Addresses: o.Status.Addresses}}
	case *corev1.Service:
		o.ObjectMeta = identity(o.ObjectMeta)
	case *discoveryv1.EndpointSlice:
		o.ObjectMeta = identity(o.ObjectMeta)
		for i, e := range o.Endpoints {
			o.Endpoints[i] = discoveryv1.Endpoint{Conditions: e.Conditions, NodeName: e.NodeName}
		}
	}
}
