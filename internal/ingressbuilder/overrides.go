package ingressbuilder

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
)

// The refusals that name a service, besides [manifest.Invalid].
const (
	UnknownService   manifest.Code = "UNKNOWN_SERVICE_INGRESS_OVERRIDE"
	IngressNotBuilt  manifest.Code = "SERVICE_INGRESS_NOT_BUILT"
	OverrideDropped  manifest.Code = "SERVICE_INGRESS_OVERRIDE_WOULD_BE_DROPPED"
	DuplicateService manifest.Code = "DUPLICATE_SERVICE_NAME"
)

// about makes a refusal name a service.
func about(service string, err error) error {
	if refusal, ok := errors.AsType[*manifest.Error](err); ok {
		refusal.Details.Service = fmt.Sprintf("%.80s", service)
		refusal.Details.Reason = fmt.Sprintf("service '%s': %s", refusal.Details.Service, refusal.Details.Reason)
	}
	return err
}

// checkOverrides holds a deployment's overrides against the driver that it has after a write. Before is nil for a new one.
func checkOverrides(before, after *built) error {
	spec := after.deployment.body.Spec
	for _, override := range spec.Config.Services {
		service, declared := declaration(after, override.Name)
		if service.HasIngress() {
			continue
		}
		is := fmt.Sprintf("the driver %s does not declare it", driverOf(spec))
		if declared {
			is = fmt.Sprintf("the driver %s declares it with scope %s and kind %s", driverOf(spec), service.Scope, service.Kind)
		}
		const field = "spec.config.services"
		var refusal *manifest.Error
		switch was, _ := declaration(before, override.Name); {
		case hasOverride(before, override) && !was.HasIngress():
			continue // the write is not the cause
		case hasOverride(before, override):
			refusal = manifest.Errorf(OverrideDropped, "", "its override would be dropped, because %s. Clear the override of '%s' in the same request, or keep a driver version that declares it external with kind 'http' or 'https'.", is, override.Name)
		case declared:
			refusal = manifest.Errorf(IngressNotBuilt, field, "%s, so Sluice does not build its Ingress and the override has no effect: remove it", is)
		default:
			refusal = manifest.Errorf(UnknownService, field, "%s: name one of its services (%s)", is, cmp.Or(strings.Join(declaredNames(after), ", "), "it has none"))
		}
		refusal.Details.Scope, refusal.Details.Kind = string(service.Scope), string(service.Kind)
		return about(override.Name, refusal)
	}
	return nil
}

func declaration(d *built, name string) (_ managed.DriverService, declared bool) {
	if d == nil || d.driver == nil {
		return managed.DriverService{}, false
	}
	services := d.driver.body.Spec.Services
	if i := slices.IndexFunc(services, func(s managed.DriverService) bool { return s.Name == name }); i >= 0 {
		return services[i], true
	}
	return managed.DriverService{}, false
}

func declaredNames(d *built) (names []string) {
	for _, service := range d.driver.body.Spec.Services {
		names = append(names, service.Name)
	}
	return names
}

func hasOverride(d *built, override managed.Override) bool {
	return d != nil && slices.ContainsFunc(d.deployment.body.Spec.Config.Services, func(o managed.Override) bool { return reflect.DeepEqual(o, override) })
}

// onlyClears reports whether a write changes nothing that a deployment is built from, but for removing overrides.
func onlyClears(before, after *built) bool {
	if before == nil || before.driver != after.driver || before.environment != after.environment || before.cluster != after.cluster {
		return false
	}
	was, is := before.deployment.body.Spec, after.deployment.body.Spec
	added := slices.ContainsFunc(is.Config.Services, func(o managed.Override) bool { return !hasOverride(before, o) })
	was.Config.Services, was.Config.Components, was.Config.EnvVars = is.Config.Services, is.Config.Components, is.Config.EnvVars
	return !added && reflect.DeepEqual(was, is)
}
