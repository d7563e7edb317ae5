package translate

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources/kubernetes/internal/nginx"
)

// The files compat*.go serve Ingresses as ingress-nginx does. Package nginx says
// what is asked for, and these decide between Ingresses and find their Services.

// The steps of the kind settingsNode.
const (
	controllerSettings = "controller"
	tcpSettings        = "tcp"
)

// operatorOrigin is that of what no Ingress has asked for.
const operatorOrigin = "kubernetes block"

func (o Options) actsAsNginx() bool { return o.Compatibility == config.IngressNginx }

// named splits one of the operator's settings.
func named(kind, setting string) Named {
	namespace, name, _ := strings.Cut(setting, "/")
	return Named{kind, namespace, name}
}

func (t *Translator) updateSettings(name string, result *Result) {
	s := step{Translator: t, node: node{settingsNode, name}}
	defer s.finish()
	if name == tcpSettings {
		s.findTCPServices()
		return
	}

	objects, source := &nginxObjects{step: &s}, named(ConfigMapKind, t.options.NginxConfigMap)
	var data map[string]string
	var missing error
	if t.options.NginxConfigMap != "" {
		if data, missing = objects.ConfigMap(source.Namespace, source.Name); missing != nil && t.options.Absent == nil {
			s.reportf(source.String(), "every Ingress answers 503, because it is missing and may have restricted access: create it, or change nginx_configmap")
		}
	}
	settings := nginx.ReadSettings(data, missing, t.options.NginxDefaultBackend != "", objects)
	for _, f := range settings.Findings {
		if f.Closes {
			s.reportf(source.String(), "routes answer 503, because %s cannot be followed: %s", f.Key, f.Note)
		} else if f.Warns {
			s.warnf(source.String(), "%s is not followed as written: %s", f.Key, f.Note)
		}
	}
	if t.options.Explain {
		result.Settings = settings.Findings
	}
	if reflect.DeepEqual(settings, t.nginx) {
		return
	}
	t.nginx, result.Peers = settings, &settings.Peers
	for name := range t.ingresses {
		t.graph.invalidate(node{ingressNode, name})
	}
	for name := range t.hosts {
		t.graph.invalidate(node{hostNode, name})
	}
	t.graph.invalidate(node{hostNode, route.AnyHost})
}

// nginxObjects finds what annotations name, on behalf of a step.
type nginxObjects struct {
	*step

	// bytes counts what has been found.
	bytes int
}

func (o *nginxObjects) find(name Named) (namedObject, error) {
	object, ok := o.byName(name)
	switch {
	case ok:
		return object, nil
	case o.absent(name.Kind, name.Namespace+"/"+name.Name):
		return object, nginx.ErrUnseen
	}
	return object, fmt.Errorf("there is no %s: create it, or correct the name", name)
}

func (o *nginxObjects) Secret(namespace, name string) (map[string][]byte, error) {
	object, err := o.find(Named{SecretKind, namespace, name})
	if err != nil {
		return nil, err
	}
	for _, value := range object.secret.Data {
		o.bytes += len(value)
	}
	return object.secret.Data, nil
}

func (o *nginxObjects) ConfigMap(namespace, name string) (map[string]string, error) {
	object, err := o.find(Named{ConfigMapKind, namespace, name})
	for _, value := range object.data {
		o.bytes += len(value)
	}
	return object.data, err
}
