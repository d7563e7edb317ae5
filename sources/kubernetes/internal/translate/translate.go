// Package translate turns Kubernetes objects into routes, as a pure function.
//
// It works in three steps, each of which reads little: an Ingress makes claims
// by itself, a host follows from the claims on its name, and a backend from one
// Service with its EndpointSlices. No host depends on an EndpointSlice.
package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice/sluice/internal/route"
)

// Objects is what a cluster holds, in any order.
type Objects struct {
	Ingresses      []*networkingv1.Ingress
	IngressClasses []*networkingv1.IngressClass
	Services       []*corev1.Service
	EndpointSlices []*discoveryv1.EndpointSlice
}

// Add files an object under its kind. Other kinds have no bearing on routes.
func (o *Objects) Add(object runtime.Object) {
	switch object := object.(type) {
	case *networkingv1.Ingress:
		o.Ingresses = append(o.Ingresses, object)
	case *networkingv1.IngressClass:
		o.IngressClasses = append(o.IngressClasses, object)
	case *corev1.Service:
		o.Services = append(o.Services, object)
	case *discoveryv1.EndpointSlice:
		o.EndpointSlices = append(o.EndpointSlices, object)
	}
}

// Options are the operator's choices.
type Options struct {
	IngressClass string
	// ExternalNames lets an Ingress lead to a Service of type ExternalName.
	ExternalNames bool
}

// Routes returns what the objects ask for, with hosts, upstreams and problems
// sorted. It does not change the objects.
func Routes(objects Objects, options Options) route.State {
	var report report
	claims := map[string][]claim{}
	class := findClass(objects.IngressClasses, options.IngressClass, &report)
	for _, ingress := range objects.Ingresses {
		if class.selects(ingress, &report) {
			for _, c := range claimsOf(ingress, &report) {
				claims[c.host] = append(claims[c.host], c)
			}
		}
	}

	var hosts []*route.Host
	services := newServices(objects, options)
	for _, name := range slices.Sorted(maps.Keys(claims)) {
		hosts = append(hosts, buildHost(name, claims[name], services, &report))
	}
	return route.State{Hosts: hosts, Backends: services.backends, Problems: report.sorted()}
}

// report collects problems.
type report []route.Problem

func (r *report) addf(origin, format string, args ...any) {
	*r = append(*r, route.Problem{Origin: origin, Message: fmt.Sprintf(format, args...)})
}

// sorted names each problem once, however many paths ran into it.
func (r *report) sorted() []route.Problem {
	slices.SortFunc(*r, func(a, b route.Problem) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(*r)
}

func originOf(ingress *networkingv1.Ingress) string {
	return "Ingress " + ingress.Namespace + "/" + ingress.Name
}

// valueOr reads an optional field of the API.
func valueOr[T any](field *T, fallback T) T {
	if field == nil {
		return fallback
	}
	return *field
}
