package ingressbuilder

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
)

// The limits of one manifest.
const (
	maxServices     = 100
	maxAllowed      = 2000
	maxTemplateText = 64 << 10
)

func invalid(field, format string, args ...any) *manifest.Error {
	return manifest.Errorf(manifest.Invalid, field, format, args...)
}

// demand refuses a value unless it is valid, and gives the rule.
func demand(valid bool, field, value, rule string) error {
	switch {
	case valid:
		return nil
	case value == "":
		return invalid(field, "it is required, and must be %s", rule)
	}
	return invalid(field, "%.80q is not %s", value, rule)
}

func isLabel(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

func checkLabel(field, value string) error {
	return demand(isLabel(value), field, value, "a name of at most 63 lower-case letters, digits and hyphens that starts and ends with a letter or a digit")
}

func checkServiceName(field, value string) error {
	return demand(len(validation.IsDNS1035Label(value)) == 0, field, value, "a name of at most 63 lower-case letters, digits and hyphens that starts with a letter and ends with a letter or a digit")
}

var versionPattern = regexp.MustCompile(`^[A-Za-z0-9][-+._A-Za-z0-9]{0,127}$`)

func checkVersion(value string) error {
	return demand(versionPattern.MatchString(value), "spec.version", value, `a version such as "1.7.3", of at most 128 letters, digits, dots, hyphens, plus signs and underscores`)
}

// checkOptional accepts nil, which inherits.
func checkOptional(field string, value *string, valid func(string) bool, rule string) error {
	switch {
	case value == nil:
		return nil
	case *value == "":
		return invalid(field, "it cannot be empty: leave it out to inherit")
	}
	return demand(valid(*value), field, *value, rule)
}

func checkClass(field string, class *string) error {
	return checkOptional(field, class, func(text string) bool { return len(validation.IsDNS1123Subdomain(text)) == 0 },
		"the name of a Kubernetes object: at most 253 lower-case letters, digits, hyphens and dots, with a letter or a digit at each end and beside each dot")
}

func checkSuffix(field string, suffix *string) error {
	return checkOptional(field, suffix, func(text string) bool {
		return len(text) <= validation.DNS1123SubdomainMaxLength && !slices.ContainsFunc(strings.Split(text, "."), func(label string) bool { return !isLabel(label) })
	}, "a DNS name: at most 253 characters, in labels between single dots, each of 1 to 63 lower-case letters, digits and hyphens with a letter or a digit at each end")
}

func checkPort(field string, port int) error {
	if port < 1 || port > 65535 {
		return invalid(field, "it must be a port from 1 to 65535")
	}
	return nil
}

func admitSettings(s *managed.Settings) error {
	return cmp.Or(
		checkClass("spec.config.ingress_class", s.IngressClass),
		checkSuffix("spec.config.fqdn_suffix", s.FQDNSuffix),
		checkOptional("spec.config.external_url_scheme", s.ExternalURLScheme, func(text string) bool { return text == "http" || text == "https" }, "http or https"),
		checkPort("spec.config.external_url_port", *cmp.Or(s.ExternalURLPort, new(443))),
		checkAllowList(s.IPWhitelist),
		admitKept("spec.config.components", &s.Components),
		admitKept("spec.config.env_vars", &s.EnvVars),
	)
}

func checkAllowList(list []string) error {
	if len(list) > maxAllowed {
		return invalid("spec.config.ip_whitelist", "it has more than %d entries: join them into ranges", maxAllowed)
	}
	for i, text := range list {
		_, notRange := netip.ParsePrefix(text)
		address, notAddress := netip.ParseAddr(text)
		valid := notRange == nil || notAddress == nil && address.Zone() == ""
		if err := demand(valid, fmt.Sprintf("spec.config.ip_whitelist[%d]", i), text, "an IP address or a range such as 192.0.2.0/24"); err != nil {
			return err
		}
	}
	return nil
}

// admitConfig also sorts the overrides, and drops rows that are none.
func admitConfig(c *managed.DeploymentConfig) error {
	if max(len(c.Services), len(c.ServiceNames)) > maxServices {
		return invalid("spec.config", "it names more than the %d services that a driver can have", maxServices)
	}
	for _, service := range slices.Sorted(maps.Keys(c.ServiceNames)) {
		field := fmt.Sprintf("spec.config.service_names.%.80s", service)
		if err := cmp.Or(checkServiceName(field, service), checkServiceName(field, c.ServiceNames[service])); err != nil {
			return err
		}
	}
	var overrides []managed.Override
	named := map[string]bool{}
	for i, row := range c.Services {
		field := fmt.Sprintf("spec.config.services[%d]", i)
		switch {
		case row.Name == "":
			return invalid(field+".name", "it is required: name the service as its driver does")
		case named[row.Name]:
			return about(row.Name, duplicate(field))
		}
		if err := cmp.Or(checkClass(field+".ingress_class", row.IngressClass), checkSuffix(field+".fqdn_suffix", row.FQDNSuffix)); err != nil {
			return about(row.Name, err)
		}
		if named[row.Name] = true; row.IsSet() {
			overrides = append(overrides, row)
		}
	}
	slices.SortFunc(overrides, func(a, b managed.Override) int { return strings.Compare(a.Name, b.Name) })
	c.Services = overrides
	return admitSettings(&c.Settings)
}

func duplicate(field string) error {
	return manifest.Errorf(DuplicateService, field, "it is in two rows: keep one")
}

func checkDriver(d managed.Driver) error {
	if len(d.Services) > maxServices {
		return invalid("spec.services", "a driver has at most %d services", maxServices)
	}
	named := map[string]bool{}
	for i, s := range d.Services {
		field := fmt.Sprintf("spec.services[%d]", i)
		if err := checkServiceName(field+".name", s.Name); err != nil {
			return err
		}
		if named[s.Name] {
			return about(s.Name, duplicate(field))
		}
		named[s.Name] = true
		if err := checkService(field, s); err != nil {
			return about(s.Name, err)
		}
	}
	return checkValues(d.Values)
}

func checkService(field string, s managed.DriverService) error {
	if s.Selector != nil && len(s.Selector) == 0 {
		return invalid(field+".selector", "it is empty, and would select no pod: give it labels, or leave it out")
	}
	for _, key := range slices.Sorted(maps.Keys(s.Selector)) {
		if broken := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(s.Selector[key])...); len(broken) > 0 {
			return invalid(field+".selector", "%.80q: %.80q is not a Kubernetes label: %s", key, s.Selector[key], broken[0])
		}
	}
	kinds := []managed.ServiceKind{managed.HTTP, managed.HTTPS, managed.TCP, managed.UDP}
	return cmp.Or(
		demand(s.Scope == managed.Internal || s.Scope == managed.External, field+".scope", string(s.Scope), "internal or external"),
		demand(slices.Contains(kinds, s.Kind), field+".kind", string(s.Kind), "http, https, tcp or udp"),
		checkPort(field+".port", int(s.Port)),
	)
}

func checkValues(values map[string]string) error {
	size := 0
	for _, key := range slices.Sorted(maps.Keys(values)) {
		field := fmt.Sprintf("spec.values.%.80s", key)
		if size += len(key) + len(values[key]); size > maxTemplateText {
			return invalid("spec.values", "they come to more than %d KiB", maxTemplateText>>10)
		}
		if err := demand(len(validation.IsConfigMapKey(key)) == 0, field, key, `the key of a ConfigMap: letters, digits, "-", "_" and "."`); err != nil {
			return err
		}
		if err := build.CheckValue(key, values[key]); err != nil {
			return invalid(field, "%v", err)
		}
	}
	return nil
}
