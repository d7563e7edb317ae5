package config

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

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
	if !regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`).MatchString(k.IngressClass) {
		return invalid("ingress_class", `must be a name of lower-case letters, digits, "-" and ".", not `+strconv.Quote(k.IngressClass))
	}
	if err := checkNamespaces("namespaces", k.Namespaces); err != nil {
		return err
	}
	if err := checkNamespaces("wildcard_namespaces", k.WildcardNamespaces); err != nil {
		return err
	}
	return k.checkPublishing()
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

func (d decoder) kubernetes(block *hcl.Block) (*Kubernetes, section) {
	k, state := &Kubernetes{}, switchSetting{Enabled: true}
	k.SetDefaults()
	s := d.decode(block, nil, k, &state)
	if !state.Enabled {
		return nil, s
	}
	slices.Sort(k.Namespaces)
	k.Namespaces = slices.Compact(k.Namespaces)
	if k.Kubeconfig != "" {
		k.Kubeconfig = absolute(relativeTo(d.dir, k.Kubeconfig))
	}
	return k, s
}
