package translate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/internal/route"
)

// errAbsent stands for an object that was left out, and so is not judged.
var errAbsent = errors.New("an object that it needs is not at hand")

// target is a port of a Service, and how an Ingress wants it reached.
type target struct {
	service *corev1.Service
	port    corev1.ServicePort
	// reach is nil for the defaults.
	reach *reach
}

// resolve finds what a claim leads to. Whether it fails does not depend on any EndpointSlice.
func (s *step) resolve(c claim) (route.BackendID, target, error) {
	ref := c.backend.Service
	if ref == nil {
		return "", target{}, errors.New("its backend is not a Service, and no other resource is supported: use backend.service")
	}
	name := c.ingress.Namespace + "/" + ref.Name
	s.read(serviceNode, name)
	service := s.services[name]
	switch {
	case service == nil && s.absent("Service", name):
		return "", target{}, errAbsent
	case service == nil:
		return "", target{}, fmt.Errorf("there is no Service %s: create it, or correct the name", name)
	case isExternal(service) && !s.options.ExternalNames:
		return "", target{}, fmt.Errorf("the Service %s is of type ExternalName, which can lead to any address and is switched off: set external_names = true in Sluice's kubernetes block", name)
	}
	port, err := findPort(service, ref.Port)
	if err != nil {
		return "", target{}, fmt.Errorf("the Service %s %w", name, err)
	}

	// The id holds the number, so that naming a port and numbering it share one backend.
	id := fmt.Sprintf("%s:%s:%d", route.Kubernetes, name, port.Port)
	if c.reach != nil {
		id += "@" + c.ingress.Name + c.reach.variant
	}
	return route.BackendID(id), target{service, port, c.reach}, nil
}

func isExternal(service *corev1.Service) bool {
	return service.Spec.Type == corev1.ServiceTypeExternalName
}

// findPort's error completes a sentence that starts with the Service.
func findPort(service *corev1.Service, ref networkingv1.ServiceBackendPort) (corev1.ServicePort, error) {
	for i := range service.Spec.Ports {
		port := &service.Spec.Ports[i]
		first := ref == networkingv1.ServiceBackendPort{} // which no Ingress can write
		if (first || ref.Name == "" && ref.Number == port.Port || ref.Name != "" && ref.Name == port.Name) && isTCP(port.Protocol) {
			return *port, nil
		}
	}
	wanted := strconv.Itoa(int(ref.Number))
	if ref.Name != "" {
		wanted = strconv.Quote(ref.Name)
	} else if isExternal(service) {
		return corev1.ServicePort{Port: ref.Number}, nil // an alias in DNS need not list its ports
	}
	offered := offeredPorts(service)
	if len(offered) == 0 {
		return corev1.ServicePort{}, fmt.Errorf("has no TCP port %s: add it to the Service", wanted)
	}
	return corev1.ServicePort{}, fmt.Errorf("has no TCP port %s: add it to the Service, or use %s", wanted, strings.Join(offered, " or "))
}

// offeredPorts returns the first few TCP ports.
func offeredPorts(service *corev1.Service) (offered []string) {
	for _, port := range service.Spec.Ports {
		switch {
		case !isTCP(port.Protocol):
		case len(offered) == maxListed:
			return append(offered, "another")
		case port.Name == "":
			offered = append(offered, strconv.Itoa(int(port.Port)))
		default:
			offered = append(offered, fmt.Sprintf("%d (%s)", port.Port, port.Name))
		}
	}
	return offered
}

func isTCP(protocol corev1.Protocol) bool { return protocol == "" || protocol == corev1.ProtocolTCP }
