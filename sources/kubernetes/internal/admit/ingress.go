package admit

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/manifest"
)

// checkIngress returns the first mistake. The API server's own rules are in no library.
func checkIngress(spec networkingv1.IngressSpec) (err *manifest.Error) {
	if spec.DefaultBackend != nil {
		err = checkBackend("spec.defaultBackend", *spec.DefaultBackend)
	} else if len(spec.Rules) == 0 {
		return refuse("spec", "give it rules or a defaultBackend")
	}
	if spec.IngressClassName != nil {
		err = cmp.Or(err, checkName("spec.ingressClassName", *spec.IngressClassName, validation.IsDNS1123Subdomain))
	}
	for i, entry := range spec.TLS {
		for j, host := range entry.Hosts {
			err = cmp.Or(err, checkHost(fmt.Sprintf("spec.tls[%d].hosts[%d]", i, j), host))
		}
		if entry.SecretName != "" {
			err = cmp.Or(err, checkName(fmt.Sprintf("spec.tls[%d].secretName", i), entry.SecretName, validation.IsDNS1123Subdomain))
		}
	}
	for i, rule := range spec.Rules {
		err = cmp.Or(err, checkRule(fmt.Sprintf("spec.rules[%d]", i), rule))
	}
	return err
}

func checkRule(field string, rule networkingv1.IngressRule) (err *manifest.Error) {
	if _, notIP := netip.ParseAddr(rule.Host); notIP == nil || rule.Host == "*" {
		return refuse(field+".host", "it cannot be %q: give a name, or leave it out to match every host", rule.Host)
	} else if rule.Host != "" {
		err = checkHost(field+".host", rule.Host)
	}
	if rule.HTTP == nil {
		return err
	}
	if len(rule.HTTP.Paths) == 0 {
		return refuse(field+".http.paths", "give at least one")
	}
	for i, path := range rule.HTTP.Paths {
		at := fmt.Sprintf("%s.http.paths[%d]", field, i)
		err = cmp.Or(err, checkPath(at, path), checkBackend(at+".backend", path.Backend))
	}
	return err
}

func checkPath(field string, path networkingv1.HTTPIngressPath) *manifest.Error {
	if path.PathType == nil {
		return refuse(field+".pathType", "it is required: use Prefix, Exact or ImplementationSpecific")
	}
	literal := *path.PathType != networkingv1.PathTypeImplementationSpecific
	if (literal || path.Path != "") && !strings.HasPrefix(path.Path, "/") {
		return refuse(field+".path", `it must start with "/"`)
	}
	has := func(part string) bool { return strings.Contains(path.Path+"/", part) }
	if literal && (strings.Contains(path.Path, "//") || slices.ContainsFunc([]string{"/./", "/../", "%2f", "%2F"}, has)) {
		return refuse(field+".path", `it cannot have "//", "%%2F", or "." or ".." as a segment`)
	}
	return nil
}

func checkBackend(field string, backend networkingv1.IngressBackend) *manifest.Error {
	service := backend.Service
	switch {
	case (service == nil) == (backend.Resource == nil):
		return refuse(field, "give it a service with a name and a port, and no resource")
	case service == nil:
		return nil
	case (service.Port.Name == "") == (service.Port.Number == 0):
		return refuse(field+".service.port", "give it either a name or a number")
	case service.Port.Name != "" && len(validation.IsValidPortName(service.Port.Name)) > 0:
		return refuse(field+".service.port.name", `it must have up to 15 lower-case letters, digits and "-", with at least one letter`)
	case service.Port.Name == "" && len(validation.IsValidPortNum(int(service.Port.Number))) > 0:
		return refuse(field+".service.port.number", "it must be from 1 to 65535")
	}
	return checkName(field+".service.name", service.Name, validation.IsDNS1123Label)
}

func checkHost(field, host string) *manifest.Error {
	if len(validation.IsDNS1123Subdomain(strings.TrimPrefix(host, "*."))) > 0 {
		return refuse(field, `%.80q is not a host name as Kubernetes takes it: use lower-case ASCII (an international name in its "xn--" form), with no scheme, port or final dot, and "*." only at the start`, host)
	}
	return nil
}

func checkName(field, name string, faults func(string) []string) *manifest.Error {
	if name == "" {
		return refuse(field, "it is required")
	}
	if found := faults(name); len(found) > 0 {
		reason, _, _ := strings.Cut(found[0], " (e.g.")
		return refuse(field, "%.80q is not valid: %s", name, reason)
	}
	return nil
}

func refuse(field, format string, args ...any) *manifest.Error {
	return manifest.Errorf(manifest.Invalid, field, format, args...)
}
