// Package servergroup holds the manifests of server groups and load balancers, and the operations on them, as plain data.
package servergroup

import (
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// The kinds of manifest.
const (
	GroupKind    = "ServerGroup"
	BalancerKind = "LoadBalancer"
)

// Default is the name of the account and of the namespace, where none is given.
const Default = "default"

// Scope is where an object is. In a query, an empty field stands for all.
type Scope struct {
	Account   string `json:"account,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Strategy says what a deploy does with a cluster's older groups.
type Strategy string

// The strategies.
const (
	// None leaves them as they are.
	None Strategy = "none"
	// BlueGreen disables them, and keeps some for a rollback.
	BlueGreen Strategy = "blue-green"
	// Highlander destroys them.
	Highlander Strategy = "highlander"
	// Rolling leaves them to a Kubernetes Deployment.
	Rolling Strategy = "rolling"
)

// Spec describes the next group of a cluster. In a clone, what it leaves out is the original's.
type Spec struct {
	Scope
	Settings

	Replicas      *int32   `json:"replicas,omitempty"`
	LoadBalancers []string `json:"loadBalancers,omitzero"`
	// Template is a pod template of Kubernetes. A read leaves it out, as it may hold secrets.
	Template json.RawMessage `json:"template,omitempty"`
}

// Settings are kept with a group, for its clones and the operations on it.
type Settings struct {
	Strategy Strategy `json:"strategy,omitempty"`
	// Keep is how many older groups stay.
	Keep         *int     `json:"keep,omitempty"`
	ReadyTimeout Duration `json:"readyTimeout,omitempty"`
	DrainTimeout Duration `json:"drainTimeout,omitempty"`
	Watch        *Watch   `json:"watch,omitempty"`
}

// Watch rolls a new group back if too many of its replies are 5xx. Without a period there is none.
type Watch struct {
	Period          Duration `json:"period"`
	MaxErrorPercent *float64 `json:"maxErrorPercent,omitempty"`
	// MinRequests is how many replies it takes to end the period early.
	MinRequests int `json:"minRequests,omitempty"`
}

// Duration is written as in "90s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if *d = Duration(parsed); err != nil || parsed < 0 || parsed > 24*time.Hour {
		return fmt.Errorf(`%.40q is not a duration of up to a day, such as "90s" or "5m"`, text)
	}
	return nil
}

// Status is what Kubernetes and the replicas say of a group.
type Status struct {
	Cluster string    `json:"cluster"`
	Version string    `json:"version"`
	Created time.Time `json:"created"`
	Images  []string  `json:"images"`
	Enabled bool      `json:"enabled"`
	// Superseded marks an earlier version of a Deployment, which cannot be enabled or resized.
	Superseded bool `json:"superseded,omitempty"`
	// Failed marks a group whose deploy was rolled back.
	Failed    bool       `json:"failed,omitempty"`
	Ready     int        `json:"ready"`
	Instances []Instance `json:"instances"`
	// Rates is absent unless a route leads to the pods behind its load balancers.
	Rates *Rates `json:"rates,omitempty"`
	// LastSeen is set while the API server cannot be reached.
	LastSeen time.Time `json:"lastSeen,omitzero"`
}

// Rates are those of all replicas, over about a second.
type Rates struct {
	RequestsPerSecond float64 `json:"requestsPerSecond"`
	ErrorsPerSecond   float64 `json:"errorsPerSecond"`
	InFlight          int64   `json:"inFlight"`
}

// Instance is a pod.
type Instance struct {
	Name    string        `json:"name"`
	Address string        `json:"address,omitempty"`
	Node    string        `json:"node,omitempty"`
	State   InstanceState `json:"state"`
	Reason  string        `json:"reason,omitempty"`
}

// InstanceState says whether a pod can take requests.
type InstanceState string

// The states.
const (
	Ready       InstanceState = "ready"
	NotReady    InstanceState = "not-ready"
	Terminating InstanceState = "terminating"
	// Unknown is that of a pod which was last seen longer ago than its time to live.
	Unknown InstanceState = "unknown"
)

// BalancerSpec describes a load balancer. Its fields mean what those of a Kubernetes Service do.
type BalancerSpec struct {
	Scope

	Type                     string            `json:"type,omitempty"`
	Ports                    []Port            `json:"ports"`
	ClusterIP                string            `json:"clusterIP,omitempty"`
	SessionAffinity          string            `json:"sessionAffinity,omitempty"`
	ExternalTrafficPolicy    string            `json:"externalTrafficPolicy,omitempty"`
	LoadBalancerClass        string            `json:"loadBalancerClass,omitempty"`
	LoadBalancerSourceRanges []string          `json:"loadBalancerSourceRanges,omitempty"`
	Annotations              map[string]string `json:"annotations,omitempty"`
}

// Port is one of a load balancer's.
type Port struct {
	Name        string             `json:"name,omitempty"`
	Protocol    string             `json:"protocol,omitempty"`
	AppProtocol string             `json:"appProtocol,omitempty"`
	Port        int32              `json:"port"`
	TargetPort  intstr.IntOrString `json:"targetPort,omitzero"`
	NodePort    int32              `json:"nodePort,omitempty"`
}

// BalancerStatus is what Kubernetes has assigned to a load balancer, and what is behind it.
type BalancerStatus struct {
	ClusterIP string   `json:"clusterIP,omitempty"`
	Addresses []string `json:"addresses,omitempty"`
	// Enabled and Disabled name its groups.
	Enabled  []string `json:"enabled"`
	Disabled []string `json:"disabled"`
}
