package kubernetes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// routeQueries select what routes are made from, in the given namespaces or else in all.
// The API server picks the Secrets, so that no other ever reaches Sluice.
func routeQueries(api kubeclient.Groups, namespaces []string) []kubeclient.Query {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	queries := []kubeclient.Query{{Client: api.Networking, Resource: "ingressclasses", Kind: &networkingv1.IngressClass{}}}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		for _, query := range []kubeclient.Query{
			{Client: api.Networking, Resource: "ingresses", Kind: &networkingv1.Ingress{}},
			{Client: api.Core, Resource: "services", Kind: &corev1.Service{}},
			{Client: api.Discovery, Resource: "endpointslices", Kind: &discoveryv1.EndpointSlice{}},
			{Client: api.Core, Resource: "secrets", Kind: &corev1.Secret{}, Fields: "type=" + string(corev1.SecretTypeTLS)},
			{Client: api.Core, Resource: "secrets", Kind: &corev1.Secret{}, Labels: translate.AuthLabel},
			{Client: api.Core, Resource: "secrets", Kind: &corev1.Secret{}, Labels: translate.OtherAuthLabel},
		} {
			query.Namespace = namespace
			queries = append(queries, query)
		}
	}
	return queries
}
