package config

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

// IngressNginx is the compatibility with which Ingresses are read as that controller reads them.
const IngressNginx = "ingress-nginx"

// NginxClass is the class that is served with [IngressNginx], unless another is set.
const NginxClass = "nginx"

// Kubernetes holds the settings of the ingress controller.
type Kubernetes struct {
	IngressClass string `setting:"ingress_class"`
	// Namespaces is sorted, and empty for all of them.
	Namespaces []string `setting:"namespaces"`
	// Kubeconfig is an absolute path, or empty for the usual places.
	Kubeconfig    string `setting:"kubeconfig"`
	ExternalNames bool   `setting:"external_names"`
	ReserveHosts  bool   `setting:"reserve_hosts"`
	// WildcardNamespaces may have host "*" and wildcard hosts. Nil allows all, and an empty list none.
	WildcardNamespaces []string `setting:"wildcard_namespaces"`

	// Compatibility is empty or [IngressNginx]. The next four need it, and are "NAMESPACE/NAME"
	// of two ConfigMaps, a Service and a Secret.
	Compatibility       string `setting:"compatibility"`
	NginxConfigMap      string `setting:"nginx_configmap"`
	NginxTCPServices    string `setting:"nginx_tcp_services"`
	NginxDefaultBackend string `setting:"nginx_default_backend"`
	DefaultCertificate  string `setting:"default_certificate"`

	WriteStatus bool `setting:"write_status"`
	// At most one of the next three says what is written. The first two are "NAMESPACE/NAME" of a
	// Service: its own addresses are published, or those of the nodes that its pods run on.
	PublishService string   `setting:"publish_service"`
	PublishNodes   string   `setting:"publish_nodes"`
	PublishAddress []string `setting:"publish_address"`
}

// SetDefaults fills in what a user may leave out.
func (k *Kubernetes) SetDefaults() { *k = Kubernetes{IngressClass: "sluice", WriteStatus: true} }

// Validate reports the first setting that cannot work.
func (k *Kubernetes) Validate() error {
	if !isSubdomain(k.IngressClass) {
		return invalid("ingress_class", `must be a name of lower-case letters, digits, "-" and ".", not `+strconv.Quote(k.IngressClass))
	}
	if err := checkNamespaces("namespaces", k.Namespaces); err != nil {
		return err
	}
	if err := checkNamespaces("wildcard_namespaces", k.WildcardNamespaces); err != nil {
		return err
	}
	if err := k.checkCompatibility(); err != nil {
		return err
	}
	return k.checkPublishing()
}

func (k *Kubernetes) checkCompatibility() error {
	if k.Compatibility != "" && k.Compatibility != IngressNginx {
		return invalid("compatibility", `must be "ingress-nginx", not `+strconv.Quote(k.Compatibility))
	}
	for _, s := range []struct {
		setting, value, kind, example string
		isName                        func(string) bool
	}{
		{"nginx_configmap", k.NginxConfigMap, "ConfigMap", "ingress-nginx-controller", isSubdomain},
		{"nginx_tcp_services", k.NginxTCPServices, "ConfigMap", "tcp-services", isSubdomain},
		{"nginx_default_backend", k.NginxDefaultBackend, "Service", "default-backend", isLabel},
		{"default_certificate", k.DefaultCertificate, "Secret", "default-tls", isSubdomain},
	} {
		switch namespace, name, _ := strings.Cut(s.value, "/"); {
		case s.value == "":
		case k.Compatibility == "":
			return invalid(s.setting, `has no effect without compatibility = "ingress-nginx": add that, or remove it`)
		case !isLabel(namespace) || !s.isName(name):
			return invalid(s.setting, fmt.Sprintf(`must name a %s with its namespace, such as "ingress-nginx/%s", not %q`, s.kind, s.example, s.value))
		case s.kind == "Service" && len(k.Namespaces) > 0 && !slices.Contains(k.Namespaces, namespace):
			return invalid(s.setting, fmt.Sprintf("names a Service that is not watched: add %q to namespaces", namespace))
		}
	}
	return nil
}

func (k *Kubernetes) checkPublishing() error {
	var chosen []string
	for _, s := range []struct{ setting, service string }{{"publish_service", k.PublishService}, {"publish_nodes", k.PublishNodes}} {
		if s.service == "" {
			continue
		}
		if namespace, name, _ := strings.Cut(s.service, "/"); !isLabel(namespace) || !isLabel(name) {
			return invalid(s.setting, `must name a Service with its namespace, such as "sluice/sluice", not `+strconv.Quote(s.service))
		}
		chosen = append(chosen, s.setting)
	}
	for _, address := range k.PublishAddress {
		name, err := route.ParseHostName(address)
		if _, notIP := netip.ParseAddr(address); err != nil || notIP != nil && name != address || strings.ContainsAny(name, "*_") {
			return invalid("publish_address", "must hold IP addresses and lower-case host names, without a port, not "+strconv.Quote(address))
		}
	}
	if len(k.PublishAddress) > 0 {
		chosen = append(chosen, "publish_address")
	}
	switch {
	case len(chosen) > 1:
		return invalid(chosen[1], "cannot stand beside "+chosen[0]+": keep one of them")
	case len(chosen) == 1 && !k.WriteStatus:
		return invalid(chosen[0], "has no effect with write_status = false: remove one of them")
	}
	return nil
}

func checkNamespaces(setting string, namespaces []string) error {
	if i := slices.IndexFunc(namespaces, func(name string) bool { return !isLabel(name) }); i >= 0 {
		return invalid(setting, `must hold names of lower-case letters, digits and "-", not `+strconv.Quote(namespaces[i]))
	}
	return nil
}

// isLabel accepts the name of a namespace or a Service (RFC 1123).
func isLabel(name string) bool {
	return regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`).MatchString(name)
}

// isSubdomain accepts the name of most other objects.
func isSubdomain(name string) bool {
	return regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`).MatchString(name)
}

func (d decoder) kubernetes(block *hcl.Block) (*Kubernetes, section) {
	k, state := &Kubernetes{}, switchSetting{Enabled: true}
	k.SetDefaults()
	s := d.decode(block, nil, k, &state)
	if !state.Enabled {
		return nil, s
	}
	if k.Compatibility == IngressNginx && !s.has("ingress_class") {
		k.IngressClass = NginxClass
	}
	slices.Sort(k.Namespaces)
	k.Namespaces = slices.Compact(k.Namespaces)
	if k.Kubeconfig != "" {
		k.Kubeconfig = absolute(relativeTo(d.dir, k.Kubeconfig))
	}
	return k, s
}
