package servergroup

import "time"

// Verb is what an operation does.
type Verb string

// The verbs. The comments say what a request's name is.
const (
	Deploy         Verb = "deploy"    // a cluster
	Rollback       Verb = "rollback"  // a cluster
	Clone          Verb = "clone"     // a group
	Resize         Verb = "resize"    // a group
	Enable         Verb = "enable"    // a group
	Disable        Verb = "disable"   // a group
	Destroy        Verb = "destroy"   // a group
	Terminate      Verb = "terminate" // a pod
	ApplyBalancer  Verb = "apply-load-balancer"
	DeleteBalancer Verb = "delete-load-balancer"
)

// Request asks for an operation.
type Request struct {
	Type Verb   `json:"type"`
	Name string `json:"name"`
	Scope

	// Spec is for a deploy or a clone, and Cluster for a clone that goes to another.
	Spec    *Spec  `json:"spec,omitempty"`
	Cluster string `json:"cluster,omitempty"`
	// Replicas is for a resize. For an autoscaler it is the lower bound, and the default of the upper one.
	Replicas    *int32 `json:"replicas,omitempty"`
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
	// To is the group that a rollback goes to, unless that is the previous one.
	To           string        `json:"to,omitempty"`
	LoadBalancer *BalancerSpec `json:"loadBalancer,omitempty"`
	// Force allows what would leave a load balancer without pods.
	Force bool `json:"force,omitempty"`
	// These replace the group's own, for this operation.
	ReadyTimeout Duration `json:"readyTimeout,omitempty"`
	DrainTimeout Duration `json:"drainTimeout,omitempty"`
}

// State says how far an operation or a step has come.
type State string

// The states. Only a step is skipped, and only an operation is rolled back.
const (
	Pending    State = "pending"
	Running    State = "running"
	Succeeded  State = "succeeded"
	Failed     State = "failed"
	Skipped    State = "skipped"
	RolledBack State = "rolled-back"
)

// Over reports whether nothing more will happen.
func (s State) Over() bool { return s != Pending && s != Running }

// Operation is a request with its steps.
type Operation struct {
	// ID is empty in a dry run.
	ID   string `json:"id"`
	Type Verb   `json:"type"`
	Name string `json:"name"`
	Scope

	// Group is the one that it makes or acts on.
	Group    string   `json:"group,omitempty"`
	State    State    `json:"state"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
	Steps    []Step   `json:"steps"`
	// Runner is the replica that last worked on it.
	Runner    string    `json:"runner,omitempty"`
	Cancelled bool      `json:"cancelled,omitempty"`
	Created   time.Time `json:"created"`
	Ended     time.Time `json:"ended,omitzero"`
}

// Step is one part of an operation.
type Step struct {
	Text       string    `json:"text"`
	State      State     `json:"state"`
	WaitingFor string    `json:"waitingFor,omitempty"`
	Started    time.Time `json:"started,omitzero"`
	Ended      time.Time `json:"ended,omitzero"`
}
