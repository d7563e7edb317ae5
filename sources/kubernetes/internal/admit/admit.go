// Package admit stands in for the API server where there is none: it turns a written object into
// what Sluice would see of it in a cluster, and refuses the usual mistakes that the server refuses.
package admit

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/manifest"
)

// someClusterIP stands for the one that a Service would be given.
const someClusterIP = "10.96.0.1"

type kind struct {
	apiVersion string
	decode     func(manifest.Foreign) (kubeclient.Object, *manifest.Error)
}

func kinds() map[string]kind {
	networking := networkingv1.SchemeGroupVersion.String()
	return map[string]kind{
		"Ingress":       {networking, decode[networkingv1.Ingress]},
		"IngressClass":  {networking, decode[networkingv1.IngressClass]},
		"Service":       {"v1", decode[corev1.Service]},
		"Secret":        {"v1", decode[corev1.Secret]},
		"ConfigMap":     {"v1", decode[corev1.ConfigMap]},
		"EndpointSlice": {discoveryv1.SchemeGroupVersion.String(), decode[discoveryv1.EndpointSlice]},
	}
}

func decode[T any, P interface {
	*T
	kubeclient.Object
}](written manifest.Foreign) (kubeclient.Object, *manifest.Error) {
	object := new(T)
	return P(object), manifest.DecodeForeign(written, object)
}

// Object returns nil for a kind that has no bearing on routes. Namespace is for an object that names none.
func Object(written manifest.Foreign, namespace string) (kubeclient.Object, *manifest.Error) {
	k, err := kindOf(written)
	if k.decode == nil {
		return nil, err
	}
	object, err := k.decode(written)
	if err != nil {
		return nil, err
	}
	if prefix := object.GetGenerateName(); object.GetName() == "" && prefix != "" {
		object.SetName(prefix + "xxxxx")
	}
	object.SetNamespace(cmp.Or(object.GetNamespace(), namespace))
	if created := object.GetCreationTimestamp(); created.IsZero() {
		object.SetCreationTimestamp(metav1.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)) // after all that exist
	}
	err = cmp.Or(
		checkName("metadata.name", object.GetName(), validation.IsDNS1123Subdomain),
		checkName("metadata.namespace", object.GetNamespace(), validation.IsDNS1123Label),
	)
	switch o := object.(type) {
	case *networkingv1.Ingress:
		err = cmp.Or(err, checkIngress(o.Spec))
	case *networkingv1.IngressClass:
		o.Namespace = ""
	case *corev1.Service:
		o.Spec.ClusterIP = cmp.Or(o.Spec.ClusterIP, someClusterIP)
	case *corev1.Secret:
		data := map[string][]byte{}
		maps.Copy(data, o.Data)
		for key, text := range o.StringData {
			data[key] = []byte(text)
		}
		o.Data = data
	}
	return object, err
}

// kindOf does not let a mistake in kind or apiVersion pass for an unrelated object.
func kindOf(written manifest.Foreign) (kind, *manifest.Error) {
	group, _, _ := strings.Cut(written.APIVersion, "/")
	if written.Kind == "" {
		return kind{}, manifest.Errorf(manifest.Invalid, "kind", "it is required")
	}
	if strings.Contains(group, ".") && !strings.HasSuffix(group, "k8s.io") && !strings.HasPrefix(group, "networking.k8s") {
		return kind{}, nil // other projects have an Ingress or a Service of their own
	}
	for name, k := range kinds() {
		switch {
		case !strings.EqualFold(name, written.Kind):
		case name != written.Kind:
			return kind{}, manifest.Errorf(manifest.Invalid, "kind", "write it as %s", name)
		case written.APIVersion != k.apiVersion:
			return kind{}, manifest.Errorf(manifest.Invalid, "apiVersion", "Kubernetes has no %s in %.80s, or no longer: use %s, and the fields of that version", name, written.APIVersion, k.apiVersion)
		default:
			return k, nil
		}
	}
	if group == networkingv1.GroupName && !strings.HasSuffix(written.Kind, "List") && !slices.Contains([]string{"NetworkPolicy", "IPAddress", "ServiceCIDR"}, written.Kind) {
		return kind{}, manifest.Errorf(manifest.Invalid, "kind", "there is no %.80s in %s: did you mean Ingress?", written.Kind, group)
	}
	return kind{}, nil
}
