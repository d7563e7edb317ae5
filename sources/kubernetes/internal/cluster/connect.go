// Package cluster connects to a Kubernetes API server and keeps a live copy of
// the objects that routes are made from.
package cluster

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/kubeclient"
)

// At client-go's default of 5 requests a second, listing many namespaces would hold up the start.
const qps = 50

// Client speaks to the API groups that routes are made from.
type Client struct {
	// Server is the API server's host and port.
	Server                      string
	Core, Discovery, Networking *rest.RESTClient
}

// Connect finds the cluster as [kubeclient.Connect] does. It sends no request yet.
func Connect(kubeconfig string) (*Client, error) {
	connection, err := kubeclient.Connect(kubeconfig, qps)
	if err != nil {
		return nil, err
	}
	core, coreErr := connection.Group(corev1.SchemeGroupVersion, corev1.AddToScheme)
	discovery, discoveryErr := connection.Group(discoveryv1.SchemeGroupVersion, discoveryv1.AddToScheme)
	networking, networkingErr := connection.Group(networkingv1.SchemeGroupVersion, networkingv1.AddToScheme)
	if err := cmp.Or(coreErr, discoveryErr, networkingErr); err != nil {
		return nil, err
	}
	return &Client{Server: connection.Server, Core: core, Discovery: discovery, Networking: networking}, nil
}
