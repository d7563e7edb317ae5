package translate

import (
	"maps"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
)

// ownAnnotation returns the name of an annotation that is addressed to Sluice, without its prefix.
func ownAnnotation(key string) (name string, ok bool) {
	prefix, name, _ := strings.Cut(key, "/")
	return name, prefix == "sluice.ingress" || prefix == "proksi.ingress"
}

// checkAnnotations returns a fault if the Ingress asks for something that may
// restrict access, so that it is not served without it.
func checkAnnotations(ingress *networkingv1.Ingress, report *report) (fault string) {
	for _, key := range slices.Sorted(maps.Keys(ingress.Annotations)) {
		switch name, ok := ownAnnotation(key); {
		case !ok:
		case name == "upstream" || name == "tls" || name == "protocol":
			report.addf(originOf(ingress), "the annotation %s is not supported by this version and has no effect: remove it", key)
		default: // "blocks" and "auth-secret", however they are misspelt
			fault = "the annotation " + key + " is not supported by this version"
			report.addf(originOf(ingress), "%s and may restrict access, so every path of this Ingress answers 503: remove it to serve them without it", fault)
		}
	}
	return fault
}
