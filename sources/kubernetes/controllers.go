package kubernetes

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// The labels that ingress-nginx's chart and manifests put on their objects.
const (
	nameLabel     = "app.kubernetes.io/name"
	instanceLabel = "app.kubernetes.io/instance"
)

// class is one that a survey covers.
type class struct {
	*networkingv1.IngressClass

	// assumed says that its IngressClass was not seen.
	assumed bool
}

// classes returns the chosen class, or else "nginx" and all that belong to ingress-nginx.
func (in *Inventory) classes(chosen string) (classes []class) {
	name, seen, hasDefault := chosen, false, false
	if chosen == "" {
		name = config.NginxClass
	}
	for _, object := range in.objects {
		if c, ok := object.(*networkingv1.IngressClass); ok {
			if c.Name == name || chosen == "" && strings.HasPrefix(c.Spec.Controller, nginx.Controller) {
				classes = append(classes, class{IngressClass: c})
			}
			seen = seen || c.Name == name
			hasDefault = hasDefault || c.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
		}
	}
	if !seen {
		classes = append(classes, class{assumedClass(name, in.partialClasses && !hasDefault), true})
	}
	slices.SortFunc(classes, func(a, b class) int { return strings.Compare(a.Name, b.Name) })
	return classes
}

func assumedClass(name string, isDefault bool) *networkingv1.IngressClass {
	return &networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{networkingv1.AnnotationIsDefaultIngressClass: fmt.Sprint(isDefault)}},
		Spec:       networkingv1.IngressClassSpec{Controller: translate.ControllerName},
	}
}

// configMapsOf returns the ConfigMaps that may be that of a class's controller, as "NAMESPACE/NAME".
func (in *Inventory) configMapsOf(c class) []string {
	var all, ofInstance []string
	for _, object := range in.objects {
		if m, ok := object.(*corev1.ConfigMap); ok && isOfController(m) {
			name := m.Namespace + "/" + m.Name
			switch instance := m.Labels[instanceLabel]; {
			case instance == "" || c.Labels[instanceLabel] == "":
				all = append(all, name)
			case instance == c.Labels[instanceLabel]:
				ofInstance = append(ofInstance, name)
			}
		}
	}
	if len(ofInstance) > 0 {
		all = ofInstance
	}
	slices.Sort(all)
	return all
}

// isOfController tells the settings from the ConfigMaps of ports and headers, which have the same labels.
func isOfController(m *corev1.ConfigMap) bool {
	isLabelled := m.Labels[nameLabel] == config.IngressNginx
	return m.Name == "ingress-nginx-controller" || isLabelled && (strings.HasSuffix(m.Name, "-controller") || m.Name == "nginx-configuration")
}
