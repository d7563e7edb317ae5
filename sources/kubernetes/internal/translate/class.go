package translate

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
)

const (
	controllerName      = "sluice.ingress/controller"
	otherControllerName = "proksi.ingress/controller"
	classAnnotation     = "kubernetes.io/ingress.class"
)

// class decides which Ingresses are served.
type class struct {
	name string
	// isDefault extends it to Ingresses that name no class.
	isDefault bool
}

// findClass needs no IngressClass to exist: its name is enough for an Ingress that uses it.
func findClass(classes []*networkingv1.IngressClass, name string, report *report) class {
	i := slices.IndexFunc(classes, func(c *networkingv1.IngressClass) bool { return c.Name == name })
	if i < 0 {
		return class{name: name}
	}
	object, origin := classes[i], "IngressClass "+name
	if controller := object.Spec.Controller; controller != controllerName && controller != otherControllerName {
		report.addf(origin, "it belongs to the controller %q, so Sluice serves only the Ingresses that name it, and that controller may too: create it anew with the controller %q, or choose another ingress_class", controller, controllerName)
		return class{name: name}
	}
	if object.Spec.Parameters != nil {
		report.addf(origin, "spec.parameters has no effect: remove it, and put settings in Sluice's configuration file")
	}
	return class{name: name, isDefault: object.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"}
}

// selects lets the legacy annotation decide where it is present, as the API
// reference asks: the field may only be the default that admission filled in.
func (c class) selects(ingress *networkingv1.Ingress, report *report) bool {
	annotated, field := ingress.Annotations[classAnnotation], valueOr(ingress.Spec.IngressClassName, "")
	switch {
	case annotated == "" && field == "":
		return c.isDefault
	case annotated == "":
		return field == c.name
	case field != "" && field != annotated && (field == c.name || annotated == c.name):
		report.addf(originOf(ingress), "the annotation %s puts it in the class %q, which overrides ingressClassName %q: remove one of them", classAnnotation, annotated, field)
	}
	return annotated == c.name
}
