package nginx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// reference splits the name of an object, which may be of another namespace only if the operator has said so.
func (r *reader) reference(text string, trusted bool) (namespace, name string, err error) {
	namespace, name, qualified := strings.Cut(text, "/")
	if !qualified {
		namespace, name = r.place.Namespace, text
	}
	switch {
	case !isObjectName(namespace) || !isObjectName(name):
		return "", "", unsupportedf(`%.80q is not a name such as "NAME" or "NAMESPACE/NAME"`, text)
	case namespace != r.place.Namespace && !trusted && !r.settings.crossNamespace:
		return "", "", unsupportedf("%s is in another namespace: copy it into %s", text, r.place.Namespace)
	}
	return namespace, name, nil
}

func (r *reader) secret(text string) (map[string][]byte, error) {
	namespace, name, err := r.reference(text, false)
	if err != nil {
		return nil, err
	}
	return r.objects.Secret(namespace, name)
}

func (r *reader) configMap(text string, trusted bool) (map[string]string, error) {
	namespace, name, err := r.reference(text, trusted)
	if err != nil {
		return nil, err
	}
	return r.objects.ConfigMap(namespace, name)
}

// headersIn returns the templates that a ConfigMap has for headers.
func (r *reader) headersIn(name string) (map[string]string, error) {
	data, err := r.configMap(name, false)
	if err != nil {
		return nil, err
	}
	return r.headerTemplates(data)
}

// headerTemplates leaves out the headers that it has an error for.
func (s scope) headerTemplates(data map[string]string) (templates map[string]string, first error) {
	templates = make(map[string]string, len(data))
	for _, field := range slices.Sorted(maps.Keys(data)) {
		if template, err := s.template(strings.TrimSpace(data[field])); err != nil {
			first = cmp.Or(first, fmt.Errorf("the header %s: %w", field, err))
		} else {
			templates[field] = template
		}
	}
	return templates, first
}

func isObjectName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
