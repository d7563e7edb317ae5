// Package managed describes managed deployments as plain data: what operators
// write about them, and what a read adds. Package ingressbuilder gives it meaning.
package managed

import "encoding/json"

// The kinds of manifest.
const (
	ClusterKind     = "Cluster"
	EnvironmentKind = "Environment"
	DriverKind      = "Driver"
	DeploymentKind  = "Deployment"
)

// Kinds returns them all. Each refers only to those before it.
func Kinds() []string { return []string{ClusterKind, EnvironmentKind, DriverKind, DeploymentKind} }

// Settings may stand at every level. One that is nil is inherited.
type Settings struct {
	IngressClass *string `json:"ingress_class,omitzero"`
	FQDNSuffix   *string `json:"fqdn_suffix,omitzero"`
	// IPWhitelist holds addresses and ranges. An empty list admits everybody.
	IPWhitelist       []string `json:"ip_whitelist,omitzero"`
	ExternalURLScheme *string  `json:"external_url_scheme,omitzero"`
	ExternalURLPort   *int     `json:"external_url_port,omitzero"`
	CloudflareProxied *bool    `json:"cloudflare_proxied,omitzero"`

	// Components and EnvVars are kept for other tools, and never read.
	Components json.RawMessage `json:"components,omitzero"`
	EnvVars    json.RawMessage `json:"env_vars,omitzero"`
}

// Cluster holds the settings that its environments inherit.
type Cluster struct {
	Config Settings `json:"config"`
}

// Environment is a namespace, with the settings that its deployments inherit.
type Environment struct {
	Cluster   string            `json:"cluster"`
	Namespace string            `json:"namespace"`
	Config    EnvironmentConfig `json:"config"`
}

// EnvironmentConfig is the config of an [Environment].
type EnvironmentConfig struct {
	Settings
	DedicatedIngress *DedicatedIngress `json:"dedicated_ingress,omitzero"`
}

// DedicatedIngress is a controller that serves one environment.
type DedicatedIngress struct {
	// Class defaults to "sluice-ENVIRONMENT".
	Class *string `json:"class,omitzero"`
}

// Driver is one version of an application.
type Driver struct {
	Version  string          `json:"version"`
	Services []DriverService `json:"services"`
	// Values are Go templates, whose results go into a ConfigMap.
	Values map[string]string `json:"values,omitempty"`
}

// DriverName returns how a driver is addressed.
func DriverName(name, version string) string { return name + "@" + version }

// DriverService is a port that an application serves.
type DriverService struct {
	Name  string      `json:"name"`
	Scope Scope       `json:"scope"`
	Kind  ServiceKind `json:"kind"`
	Port  int32       `json:"port"`
	// Selector, if set, has Sluice create the Service.
	Selector map[string]string `json:"selector,omitzero"`
}

// HasIngress reports whether Sluice publishes the service.
func (s DriverService) HasIngress() bool {
	return s.Scope == External && (s.Kind == HTTP || s.Kind == HTTPS)
}

// Scope says who a service is for.
type Scope string

// The scopes.
const (
	Internal Scope = "internal"
	External Scope = "external"
)

// ServiceKind is what a service speaks.
type ServiceKind string

// The kinds of service.
const (
	HTTP  ServiceKind = "http"
	HTTPS ServiceKind = "https"
	TCP   ServiceKind = "tcp"
	UDP   ServiceKind = "udp"
)

// Deployment is a driver's version in an environment.
type Deployment struct {
	Driver      string           `json:"driver"`
	Version     string           `json:"version"`
	Environment string           `json:"environment"`
	Config      DeploymentConfig `json:"config"`
}

// DeploymentConfig is the config of a [Deployment]. Both of its own fields name services as the driver does.
type DeploymentConfig struct {
	Settings
	ServiceNames map[string]string `json:"service_names,omitzero"`
	Services     []Override        `json:"services,omitzero"`
}

// Override publishes one service apart from the others.
type Override struct {
	Name         string  `json:"name"`
	IngressClass *string `json:"ingress_class,omitzero"`
	FQDNSuffix   *string `json:"fqdn_suffix,omitzero"`
	TLS          *bool   `json:"tls,omitzero"`
}

// IsSet reports whether any field is. A row without one is no override.
func (o Override) IsSet() bool { return o != Override{Name: o.Name} }

// VersionChange moves a deployment to another version of its driver.
type VersionChange[Config any] struct {
	Version string `json:"version"`
	// Config, if it is there, replaces the stored one.
	Config Config `json:"config,omitzero"`
}
