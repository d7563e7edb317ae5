// Package tcpservice holds the manifests of TCP services and their nodes, as plain data.
package tcpservice

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"
)

// The kinds of manifest.
const (
	ServiceKind = "Service"
	NodeKind    = "Node"
)

// DefaultRouter is the hub's name among the routers.
const DefaultRouter = "default-router"

// Type says what a service's resource names.
type Type string

// The types.
const (
	// Microservice is the containers of a Compose project and service on one node.
	Microservice Type = "microservice"
	// Agent is a node's loopback.
	Agent Type = "agent"
	// Kubernetes is a name or an address in the hub's cluster.
	Kubernetes Type = "k8s"
	// External is any other that the hub can reach.
	External Type = "external"
)

// Spec is what a user writes of a service.
type Spec struct {
	Type Type `json:"type"`
	// Resource is stored as an id, if it names a microservice or a node.
	Resource   string `json:"resource"`
	TargetPort int    `json:"targetPort"`
	// DefaultBridge is [DefaultRouter], or an interior node, which is stored as its id.
	DefaultBridge string `json:"defaultBridge,omitempty"`
	ServicePort   int    `json:"servicePort,omitempty"`
	// K8sType is set only if a Kubernetes Service is made.
	K8sType string `json:"k8sType,omitempty"`
}

// State says how far a service has been provisioned.
type State string

// The states.
const (
	Pending State = "pending"
	Ready   State = "ready"
	Failed  State = "failed"
)

// Status is what Sluice has assigned to a service.
type Status struct {
	BridgePort         int    `json:"bridgePort"`
	ServiceEndpoint    string `json:"serviceEndpoint"`
	ProvisioningStatus State  `json:"provisioningStatus"`
	ProvisioningError  string `json:"provisioningError"`
	// WaitingFor says why it is pending, if that is known.
	WaitingFor string `json:"waitingFor,omitempty"`
	// ResourceName is the resource as a user would write it.
	ResourceName string    `json:"resourceName"`
	Connector    Connector `json:"connector"`
	// Listeners names the routers that are to listen on the bridge port.
	Listeners []string `json:"listeners"`
}

// Connector is the end of a service that dials its resource.
type Connector struct {
	// Address is the service's name, which its listeners share.
	Address   string `json:"address"`
	Site      string `json:"site"`
	Host      string `json:"host"`
	Port      int    `json:"port"`
	ProcessID string `json:"processId"`
}

// RouterMode says what part a node takes in carrying connections.
type RouterMode string

// The modes.
const (
	// Edge only dials out.
	Edge RouterMode = "edge"
	// Interior also accepts the nodes that name it as an upstream router.
	Interior RouterMode = "interior"
	// NoRouter carries no connection.
	NoRouter RouterMode = "none"
)

// NodeSpec is what an operator may decide for a node.
type NodeSpec struct {
	// Tags, unless it is null, replaces those that the node gives itself.
	Tags []string `json:"tags"`
}

// NodeState says whether a node can be reached.
type NodeState string

// The states.
const (
	Connected    NodeState = "connected"
	Disconnected NodeState = "disconnected"
	// Expected is a node that was applied, and has not joined yet.
	Expected NodeState = "expected"
	// Unknown is what a replica without a hub block can say.
	Unknown NodeState = "unknown"
)

// NodeStatus is what the hub knows of a node.
type NodeStatus struct {
	ID              string     `json:"id"`
	State           NodeState  `json:"state"`
	Tags            []string   `json:"tags"`
	Version         string     `json:"version,omitempty"`
	RouterMode      RouterMode `json:"routerMode,omitempty"`
	UpstreamRouters []string   `json:"upstreamRouters,omitempty"`
	Joined          time.Time  `json:"joined,omitzero"`
	// The next three are of its tunnel: since when, from where, and to which of the hub's replicas.
	Since         time.Time      `json:"since,omitzero"`
	Address       string         `json:"address,omitempty"`
	Replica       string         `json:"replica,omitempty"`
	Microservices []NodeWorkload `json:"microservices,omitempty"`
	Problems      []string       `json:"problems,omitempty"`
}

// NodeWorkload is a microservice: its name is "PROJECT/SERVICE".
type NodeWorkload struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

var label = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckName reports why a service or a node cannot have that name.
func CheckName(name string) error {
	if !label.MatchString(name) {
		return fmt.Errorf(`%.80q is not a DNS label: use up to 63 lower-case letters, digits and "-", with no "-" at either end`, name)
	}
	return nil
}

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// CheckNodeName is [CheckName], and keeps a name from passing for another router.
func CheckNodeName(name string) error {
	if name == DefaultRouter || uuid.MatchString(name) {
		return fmt.Errorf("%q could be taken for the hub or for a node's id: choose another name", name)
	}
	return CheckName(name)
}

// The limits on tags. One of a service may hold an annotation.
const (
	maxTags      = 64
	maxTagLength = 1024
)

// AllTag gives a node every service.
const AllTag = "all"

// Distributes reports whether a tag takes part in matching services with nodes.
func Distributes(tag string) bool { return !strings.ContainsAny(tag, ":=") }

// CheckTags reports the first tag that cannot be used.
func CheckTags(tags []string) error {
	if len(tags) > maxTags {
		return fmt.Errorf("there are %d tags, and at most %d are allowed", len(tags), maxTags)
	}
	for _, tag := range tags {
		if tag == "" || tag != strings.TrimSpace(tag) || len(tag) > maxTagLength || strings.ContainsFunc(tag, unicode.IsControl) {
			return fmt.Errorf("%.80q is not a tag: write one line of 1 to %d bytes, with no space at either end", tag, maxTagLength)
		}
	}
	return nil
}

// CheckNodeTags is [CheckTags], and refuses those that could match nothing.
func CheckNodeTags(tags []string) error {
	for _, tag := range tags {
		if !Distributes(tag) {
			return fmt.Errorf(`%.80q could match no service, as tags with ":" or "=" do not distribute`, tag)
		}
	}
	return CheckTags(tags)
}
