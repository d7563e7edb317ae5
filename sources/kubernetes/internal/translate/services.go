package translate

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/route"
)

// services builds the backends that locations lead to, each once.
type services struct {
	externalNames bool
	byName        map[types.NamespacedName]*corev1.Service
	slices        map[types.NamespacedName][]*discoveryv1.EndpointSlice

	backends map[route.BackendID]*route.Backend
	warnings map[route.BackendID][]string
}

func newServices(objects Objects, options Options) *services {
	s := &services{
		externalNames: options.ExternalNames,
		byName:        make(map[types.NamespacedName]*corev1.Service, len(objects.Services)),
		slices:        make(map[types.NamespacedName][]*discoveryv1.EndpointSlice, len(objects.Services)),
		backends:      map[route.BackendID]*route.Backend{},
		warnings:      map[route.BackendID][]string{},
	}
	for _, service := range objects.Services {
		s.byName[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}] = service
	}
	for _, slice := range objects.EndpointSlices {
		owner := types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
		s.slices[owner] = append(s.slices[owner], slice)
	}
	return s
}

// resolve returns the backend that an Ingress refers to, and what it had to
// leave out of it. Whether it fails does not depend on any EndpointSlice.
func (s *services) resolve(namespace string, ref *networkingv1.IngressBackend) (id route.BackendID, warnings []string, err error) {
	if ref.Service == nil {
		return "", nil, errors.New("its backend is not a Service, and no other resource is supported: use backend.service")
	}
	name := types.NamespacedName{Namespace: namespace, Name: ref.Service.Name}
	service := s.byName[name]
	if service == nil {
		return "", nil, fmt.Errorf("there is no Service %s: create it, or correct the name", name)
	}
	if isExternal(service) && !s.externalNames {
		return "", nil, fmt.Errorf("the Service %s is of type ExternalName, which can lead to any address and is switched off: set external_names = true in Sluice's kubernetes block", name)
	}
	port, err := findPort(service, ref.Service.Port)
	if err != nil {
		return "", nil, fmt.Errorf("the Service %s %w", name, err)
	}

	// The id holds the number, so that naming a port and numbering it share one backend.
	id = route.BackendID(fmt.Sprintf("%s:%s:%d", route.Kubernetes, name, port.Port))
	if s.backends[id] == nil {
		builder := backendBuilder{service: service, port: port}
		if isExternal(service) {
			s.backends[id] = route.NewBackend(builder.externalUpstreams()...)
		} else {
			s.backends[id] = route.NewBackend(builder.podUpstreams(s.slices[name])...)
		}
		s.warnings[id] = builder.warnings
	}
	return id, s.warnings[id], nil
}

func isExternal(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeExternalName
}

// findPort's error completes a sentence that starts with the Service.
func findPort(service *corev1.Service, ref networkingv1.ServiceBackendPort) (corev1.ServicePort, error) {
	var offered []string
	for _, port := range service.Spec.Ports {
		if !isTCP(port.Protocol) {
			continue
		}
		if ref.Name != "" && ref.Name == port.Name || ref.Name == "" && ref.Number == port.Port {
			return port, nil
		}
		offer := strconv.Itoa(int(port.Port))
		if port.Name != "" {
			offer += " (" + port.Name + ")"
		}
		offered = append(offered, offer)
	}
	wanted := strconv.Itoa(int(ref.Number))
	if ref.Name != "" {
		wanted = strconv.Quote(ref.Name)
	} else if isExternal(service) {
		return corev1.ServicePort{Port: ref.Number}, nil // an alias in DNS need not list its ports
	}
	if len(offered) == 0 {
		return corev1.ServicePort{}, fmt.Errorf("has no TCP port %s: add it to the Service", wanted)
	}
	return corev1.ServicePort{}, fmt.Errorf("has no TCP port %s: add it to the Service, or use %s", wanted, strings.Join(offered, " or "))
}

func isTCP(protocol corev1.Protocol) bool { return protocol == "" || protocol == corev1.ProtocolTCP }

// backendBuilder finds the upstreams of one port of one Service.
type backendBuilder struct {
	service  *corev1.Service
	port     corev1.ServicePort
	warnings []string
}

func (b *backendBuilder) warnf(format string, args ...any) {
	subject := fmt.Sprintf("port %d of the Service %s/%s ", b.port.Port, b.service.Namespace, b.service.Name)
	b.warnings = append(b.warnings, subject+fmt.Sprintf(format, args...))
}

// externalUpstreams does what a client in the cluster does with the CNAME record:
// it takes the name as absolute, and dials the Service's port, not its targetPort.
func (b *backendBuilder) externalUpstreams() []route.Upstream {
	name := strings.TrimSuffix(b.service.Spec.ExternalName, ".")
	if _, err := netip.ParseAddr(name); err != nil {
		name += "."
	}
	upstream, err := route.ParseUpstream(net.JoinHostPort(name, strconv.Itoa(int(b.port.Port))))
	if err != nil {
		b.warnf("answers 503 (%v): correct its externalName", err)
		return nil
	}
	upstream.Protocol = b.protocol(nil)
	return []route.Upstream{upstream}
}

// protocol follows the Service's appProtocol, else that of a hand-written slice.
func (b *backendBuilder) protocol(ofSlice *string) route.Protocol {
	switch name := valueOr(b.port.AppProtocol, valueOr(ofSlice, "")); strings.ToLower(name) {
	case "", "tcp", "http", "ws", "kubernetes.io/ws":
	case "kubernetes.io/h2c", "h2c", "grpc":
		return route.HTTP2
	default:
		b.warnf(`has the appProtocol %q, which is not supported by this version, and gets plain HTTP/1.1: use a port that speaks "http", "kubernetes.io/h2c" or "grpc"`, name)
	}
	return ""
}
