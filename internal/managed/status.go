package managed

// Usage is the status of a cluster, an environment or a driver.
type Usage struct {
	// UsedBy names the environments of a cluster, or else the deployments.
	UsedBy []string `json:"usedBy"`
}

// State says how far a deployment's objects are.
type State string

// The states.
const (
	// Pending has not been written to Kubernetes in this form yet.
	Pending State = "pending"
	Ready   State = "ready"
	// Failing has an object that is not as it should be.
	Failing State = "failing"
)

// DeploymentStatus is what Sluice has made of a deployment.
type DeploymentStatus struct {
	ID        string `json:"id"`
	State     State  `json:"state"`
	Namespace string `json:"namespace"`
	// PrimaryFQDN is the application address, whether or not an Ingress carries it.
	PrimaryFQDN *string `json:"primaryFqdn"`
	// ServiceIngressOverrides are sorted by name.
	ServiceIngressOverrides []OverrideStatus `json:"serviceIngressOverrides"`
	// DeployedServices are in the driver's order.
	DeployedServices []DeployedService `json:"deployedServices"`
	// Values are the results of the driver's templates.
	Values   map[string]string `json:"values,omitempty"`
	Problems []string          `json:"problems,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`
}

// OverrideStatus is an [Override] as a read spells it.
type OverrideStatus struct {
	Name         string  `json:"name"`
	IngressClass *string `json:"ingressClass"`
	FQDNSuffix   *string `json:"fqdnSuffix"`
	TLS          *bool   `json:"tls"`
}

// DeployedService is a driver's service in one deployment. Its addresses are nil while it has no suffix.
type DeployedService struct {
	DriverServiceName string `json:"driverServiceName"`
	// Name is that of the Service, and starts the readable host.
	Name  string      `json:"name"`
	Scope Scope       `json:"scope"`
	Kind  ServiceKind `json:"kind"`
	Port  int32       `json:"port"`

	// IngressName and IngressClass are nil, and Hosts is empty, unless it has an Ingress.
	IngressName            *string  `json:"ingressName"`
	IngressClass           *string  `json:"ingressClass"`
	IngressClassOverridden bool     `json:"ingressClassOverridden"`
	Hosts                  []string `json:"hosts"`
	TLS                    bool     `json:"tls"`

	HumanReadableFQDN    *string `json:"humanReadableFqdn"`
	HumanReadableURL     *string `json:"humanReadableUrl"`
	FQDNSuffixOverridden bool    `json:"fqdnSuffixOverridden"`
	PrimaryFQDN          *string `json:"primaryFqdn"`
}
