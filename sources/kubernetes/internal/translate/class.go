package translate

import (
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// How an IngressClass names Sluice, and an Ingress its class in the old way.
const (
	ControllerName      = "sluice.ingress/controller"
	otherControllerName = "proksi.ingress/controller"
	ClassAnnotation     = "kubernetes.io/ingress.class"
)

// class decides which Ingresses are served.
type class struct {
	name string
	// isDefault extends it to Ingresses that name no class.
	isDefault bool
}

// applyClass needs no IngressClass to exist: its name is enough for an Ingress that uses it.
func (t *Translator) applyClass(object *networkingv1.IngressClass, gone bool) {
	if object.Name != t.class.name {
		return
	}
	s := step{Translator: t, node: node{classNode, object.Name}}
	defer s.finish()
	if isDefault := !gone && s.isDefault(object); isDefault != t.class.isDefault {
		t.class.isDefault = isDefault
		for name := range t.ingresses {
			t.graph.invalidate(node{ingressNode, name})
		}
	}
}

func (s *step) isDefault(object *networkingv1.IngressClass) bool {
	origin := "IngressClass " + object.Name
	controller := object.Spec.Controller
	inherited := s.options.actsAsNginx() && strings.HasPrefix(controller, nginx.Controller) // a second installation adds a suffix
	if controller != ControllerName && controller != otherControllerName && !inherited {
		s.reportf(origin, "it belongs to the controller %q, so Sluice serves only the Ingresses that name it, and that controller may too: create it anew with the controller %q, or choose another ingress_class", controller, ControllerName)
		return false
	}
	if object.Spec.Parameters != nil {
		s.reportf(origin, "spec.parameters has no effect: remove it, and put settings in Sluice's configuration file")
	}
	return object.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
}

// selects lets the legacy annotation decide where it is present, as the API
// reference asks: the field may only be the default that admission filled in.
func (s *step) selects(ingress *networkingv1.Ingress) bool {
	c := s.class
	annotated, field := ingress.Annotations[ClassAnnotation], valueOr(ingress.Spec.IngressClassName, "")
	switch {
	case annotated == "" && field == "":
		return c.isDefault
	case annotated == "":
		return field == c.name
	case field != "" && s.options.actsAsNginx():
		// There the field decides, and a stale annotation must not publish an internal Ingress.
		return field == c.name
	case field != "" && field != annotated && (field == c.name || annotated == c.name):
		s.reportf(originOf(ingress), "the annotation %s puts it in the class %q, which overrides ingressClassName %q: remove one of them", ClassAnnotation, annotated, field)
	}
	return annotated == c.name
}
