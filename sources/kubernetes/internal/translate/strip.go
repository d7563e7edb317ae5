package translate

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// Strip removes from an object, in place, what neither routes nor reports need. Managed
// fields and kubectl's copy of the manifest outweigh all the rest.
func Strip(object runtime.Object) {
	switch o := object.(type) {
	case *networkingv1.Ingress:
		annotations := only(o.Annotations, func(key string) bool {
			_, own := ownAnnotation(key)
			return own || key == ClassAnnotation || strings.HasPrefix(key, nginx.Prefix) || nginx.HasOtherPrefix(key)
		})
		for key, value := range annotations {
			annotations[nginx.SharedKey(key)] = value // which replaces the key too
		}
		uid := o.UID
		o.ObjectMeta = stripMeta(o.ObjectMeta)
		o.UID, o.Annotations = uid, annotations
	case *corev1.Secret:
		labels := only(o.Labels, isAuthLabel)
		o.ObjectMeta = stripMeta(o.ObjectMeta)
		if o.Labels = labels; len(labels) == 0 {
			o.Data = only(o.Data, func(key string) bool {
				return key == corev1.TLSCertKey || key == corev1.TLSPrivateKeyKey || key == caKey
			})
		}
	case *networkingv1.IngressClass:
		annotations := only(o.Annotations, func(key string) bool { return key == networkingv1.AnnotationIsDefaultIngressClass })
		o.ObjectMeta = stripMeta(o.ObjectMeta)
		o.Annotations = annotations
	case *corev1.Service:
		spec := corev1.ServiceSpec{Type: o.Spec.Type, ClusterIP: o.Spec.ClusterIP, Ports: o.Spec.Ports, IPFamilies: o.Spec.IPFamilies, ExternalName: o.Spec.ExternalName}
		uid := o.UID
		*o = corev1.Service{ObjectMeta: stripMeta(o.ObjectMeta), Spec: spec}
		o.UID = uid
	case *discoveryv1.EndpointSlice:
		labels := only(o.Labels, func(key string) bool { return key == discoveryv1.LabelServiceName })
		o.ObjectMeta = stripMeta(o.ObjectMeta)
		o.Labels = labels
		for i, e := range o.Endpoints {
			if e.TargetRef != nil {
				*e.TargetRef = identity(*e.TargetRef)
			}
			o.Endpoints[i] = discoveryv1.Endpoint{Addresses: e.Addresses, Conditions: e.Conditions, TargetRef: e.TargetRef}
		}
	}
}

// stripMeta also keeps the resource version, which a watch resumes from and a write of the status names.
func stripMeta(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:         meta.Namespace,
		Name:              meta.Name,
		ResourceVersion:   meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp,
	}
}

// only copies, because a map keeps its memory when keys are deleted.
func only[V any](all map[string]V, keep func(key string) bool) map[string]V {
	var kept map[string]V
	for key, value := range all {
		if keep(key) {
			if kept == nil {
				kept = map[string]V{}
			}
			kept[key] = value
		}
	}
	return kept
}
