package kubeclient

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/rest"
)

// Groups holds clients for the API groups that routes are made from.
type Groups struct {
	Core, Discovery, Networking *rest.RESTClient
}

// Groups returns new clients, each with a request rate of its own.
func (c *Connection) Groups() (Groups, error) {
	core, coreErr := c.Group(corev1.SchemeGroupVersion, corev1.AddToScheme)
	discovery, discoveryErr := c.Group(discoveryv1.SchemeGroupVersion, discoveryv1.AddToScheme)
	networking, networkingErr := c.Group(networkingv1.SchemeGroupVersion, networkingv1.AddToScheme)
	return Groups{Core: core, Discovery: discovery, Networking: networking}, cmp.Or(coreErr, discoveryErr, networkingErr)
}
