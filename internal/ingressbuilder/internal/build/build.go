// Package build works out the Kubernetes objects of one deployment. It is a pure function.
package build

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sluice/sluice/internal/managed"
)

// Input is all that a deployment's objects follow from. Each part is valid by itself.
type Input struct {
	Name, ID    string
	Deployment  managed.Deployment
	Driver      managed.Driver
	Environment managed.Environment
	Cluster     managed.Cluster
	Classes     Classes
	// Builder tells this installation's objects from another's.
	Builder string
}

// Result is what a deployment comes to.
type Result struct {
	// Objects are in the order of writing.
	Objects []Object
	// Status lacks the state. Each of its problems has kept an object from being built.
	Status managed.DeploymentStatus
	// Guesses holds those of the problems that rest on a class's name, as its IngressClass is not known.
	Guesses []string
}

// Build returns a deployment's objects.
func Build(in Input) Result {
	b := builder{Input: in, settings: resolve(in), overrides: map[string]managed.Override{}}
	status := &b.result.Status
	*status = managed.DeploymentStatus{
		ID: in.ID, Namespace: in.Environment.Namespace, PrimaryFQDN: host(label(in.Deployment.Driver, in.ID), b.settings.FQDNSuffix),
		ServiceIngressOverrides: []managed.OverrideStatus{}, DeployedServices: []managed.DeployedService{},
	}
	for _, override := range in.Deployment.Config.Services {
		b.overrides[override.Name] = override
		status.ServiceIngressOverrides = append(status.ServiceIngressOverrides, managed.OverrideStatus(override))
	}
	for i, service := range in.Driver.Services {
		deployed := b.deploy(service)
		if service.Selector != nil {
			b.addService(service, deployed.Name)
		}
		if service.HasIngress() {
			b.addIngress(&deployed, i == 0)
		}
		status.DeployedServices = append(status.DeployedServices, deployed)
	}
	b.addValues()
	b.warnOfUnusedSettings()
	slices.SortFunc(b.result.Objects, func(x, y Object) int { return x.Compare(y.Ref) })
	return b.result
}

type builder struct {
	Input

	settings      managed.Settings
	overrides     map[string]managed.Override
	hasMiddleware bool
	result        Result
}

// resolve leaves only the suffix, the allow list and the port without a default.
func resolve(in Input) managed.Settings {
	resolved := managed.Settings{IngressClass: &in.Classes.Own, ExternalURLScheme: new("https"), CloudflareProxied: new(true)}
	for _, level := range []managed.Settings{in.Cluster.Config, in.Environment.Config.Settings, in.Deployment.Config.Settings} {
		resolved.IngressClass = cmp.Or(level.IngressClass, resolved.IngressClass)
		resolved.FQDNSuffix = cmp.Or(level.FQDNSuffix, resolved.FQDNSuffix)
		resolved.ExternalURLScheme = cmp.Or(level.ExternalURLScheme, resolved.ExternalURLScheme)
		resolved.ExternalURLPort = cmp.Or(level.ExternalURLPort, resolved.ExternalURLPort)
		resolved.CloudflareProxied = cmp.Or(level.CloudflareProxied, resolved.CloudflareProxied)
		if level.IPWhitelist != nil {
			resolved.IPWhitelist = level.IPWhitelist
		}
	}
	if dedicated := in.Environment.Config.DedicatedIngress; dedicated != nil {
		resolved.IngressClass = cmp.Or(dedicated.Class, new("sluice-"+in.Deployment.Environment))
	}
	return resolved
}

func host(label string, suffix *string) *string {
	if suffix == nil {
		return nil
	}
	return new(label + "." + *suffix)
}

// deploy gives every service a readable host, as its application may publish one that Sluice does not.
func (b *builder) deploy(service managed.DriverService) managed.DeployedService {
	name := cmp.Or(b.Deployment.Config.ServiceNames[service.Name], service.Name)
	deployed := managed.DeployedService{
		DriverServiceName: service.Name, Name: name, Scope: service.Scope, Kind: service.Kind, Port: service.Port,
		Hosts: []string{}, PrimaryFQDN: b.result.Status.PrimaryFQDN,
	}
	suffix := b.settings.FQDNSuffix
	if override := b.overrides[service.Name]; override.FQDNSuffix != nil && service.HasIngress() {
		suffix, deployed.FQDNSuffixOverridden = override.FQDNSuffix, true
	}
	if deployed.HumanReadableFQDN = host(label(name, b.Deployment.Environment), suffix); suffix != nil {
		deployed.HumanReadableURL = new(b.url(*deployed.HumanReadableFQDN))
	}
	return deployed
}

func (b *builder) url(host string) string {
	scheme, port := *b.settings.ExternalURLScheme, b.settings.ExternalURLPort
	if port == nil || scheme == "http" && *port == 80 || scheme == "https" && *port == 443 {
		return scheme + "://" + host
	}
	return scheme + "://" + host + ":" + strconv.Itoa(*port)
}

func (b *builder) object(kind Kind, name, service string) Object {
	labels := map[string]string{ManagedByLabel: managedBy, BuilderLabel: b.Builder, DeploymentLabel: b.Name, IDLabel: b.ID}
	if service != "" {
		labels[ServiceLabel] = service
	}
	return Object{Ref: Ref{kind, b.Environment.Namespace, name}, Labels: labels}
}

func (b *builder) addService(service managed.DriverService, name string) {
	port := corev1.ServicePort{Name: string(service.Kind), Port: service.Port, TargetPort: intstr.FromInt32(service.Port), Protocol: corev1.ProtocolTCP}
	switch service.Kind {
	case managed.HTTP, managed.HTTPS:
		port.AppProtocol = &port.Name
	case managed.UDP:
		port.Protocol = corev1.ProtocolUDP
	case managed.TCP:
	}
	o := b.object(Service, name, service.Name)
	o.Spec = Spec{Type: corev1.ServiceTypeClusterIP, Selector: service.Selector, Ports: []corev1.ServicePort{port}}
	b.result.Objects = append(b.result.Objects, o)
}

func (b *builder) addIngress(service *managed.DeployedService, first bool) {
	name := service.DriverServiceName
	override, overridden := b.overrides[name]
	class := *cmp.Or(override.IngressClass, b.settings.IngressClass)
	if service.HumanReadableFQDN == nil {
		b.problemf("the service %s gets no host: set fqdn_suffix in the config of the deployment, the environment or the cluster", name)
		return
	}
	hosts := []string{*service.HumanReadableFQDN}
	if first && !overridden && *service.PrimaryFQDN != hosts[0] {
		hosts = append(hosts, *service.PrimaryFQDN)
	}
	if i := slices.IndexFunc(hosts, func(host string) bool { return len(host) > maxHost }); i >= 0 {
		b.problemf("the service %s would get a host of %d characters, and DNS allows %d: shorten fqdn_suffix", name, len(hosts[i]), maxHost)
		return
	}

	// The driver's name for the service keeps the object in place through a renaming.
	o := b.object(Ingress, label(b.Name, name), name)
	o.Annotations = map[string]string{"kubernetes.io/ingress.class": class}
	if overridden || b.Environment.Config.DedicatedIngress == nil {
		o.Spec.IngressClassName = &class
	}
	switch restricted := len(b.settings.IPWhitelist) > 0; {
	case overridden && restricted:
		b.warnf("the override takes the service %s out from under ip_whitelist: restrict it in the controller of the class %s", name, class)
	case restricted && !b.restrict(class, o.Annotations):
		b.problemf("the service %s gets no Ingress, because the class %s cannot enforce ip_whitelist: use a class whose IngressClass names Sluice, ingress-nginx or Traefik as its controller, or set ip_whitelist to []", name, class)
		if problems := b.result.Status.Problems; b.Classes.Controllers == nil {
			b.result.Guesses = append(b.result.Guesses, problems[len(problems)-1])
		}
		return
	}
	if !overridden {
		b.announce(class, hosts, o.Annotations)
	}
	if b.Classes.isMissing(class) {
		b.warnf("there is no IngressClass %s, so its Ingresses may not be served: install its controller, or correct the class", class)
	}

	for _, host := range hosts {
		o.Spec.Rules = append(o.Spec.Rules, rule(host, service.Name, service.Port))
	}
	if service.TLS = override.TLS != nil && *override.TLS; service.TLS {
		o.Spec.TLS = []networkingv1.IngressTLS{{Hosts: hosts}}
	}
	service.IngressName, service.IngressClass, service.IngressClassOverridden, service.Hosts = &o.Name, &class, override.IngressClass != nil, hosts
	b.result.Objects = append(b.result.Objects, o)
}

// announce adds the annotations that put an Ingress on the public address.
func (b *builder) announce(class string, hosts []string, annotations map[string]string) {
	annotations["external-dns.alpha.kubernetes.io/hostname"] = strings.Join(hosts, ",")
	annotations["external-dns.alpha.kubernetes.io/cloudflare-proxied"] = strconv.FormatBool(*b.settings.CloudflareProxied)
	if class == "traefik" {
		annotations["traefik.ingress.kubernetes.io/router.entrypoints"] = "web,websecure"
	}
}

func rule(host, service string, port int32) networkingv1.IngressRule {
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: port}}}
	paths := []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}}
	return networkingv1.IngressRule{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{Paths: paths}}}
}

func (b *builder) warnOfUnusedSettings() {
	config, declared := b.Deployment.Config, map[string]managed.DriverService{}
	for _, service := range b.Driver.Services {
		declared[service.Name] = service
	}
	for name := range config.ServiceNames {
		if _, ok := declared[name]; !ok {
			b.warnf("service_names has no effect on %s, which this version of the driver does not declare: remove it", name)
		}
	}
	for name := range b.overrides {
		if !declared[name].HasIngress() {
			b.warnf("the override of %s has no effect, because this version of the driver builds no Ingress for it: clear it", name)
		}
	}
	if class := cmp.Or(config.IngressClass, b.Environment.Config.IngressClass); class != nil && *class != *b.settings.IngressClass {
		b.warnf("ingress_class %s has no effect under the environment's dedicated_ingress: remove it, or override the class of single services", *class)
	}
	slices.Sort(b.result.Status.Warnings)
	b.result.Status.Warnings = slices.Compact(b.result.Status.Warnings)
}

func (b *builder) warnf(format string, args ...any) {
	b.result.Status.Warnings = append(b.result.Status.Warnings, fmt.Sprintf(format, args...))
}

func (b *builder) problemf(format string, args ...any) {
	b.result.Status.Problems = append(b.result.Status.Problems, fmt.Sprintf(format, args...))
}
