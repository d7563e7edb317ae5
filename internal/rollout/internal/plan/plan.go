// Package plan turns a request, and what a namespace holds, into steps. It does no I/O.
// Each step says what must come to be, so that it can be repeated by whoever takes over.
package plan

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

// The codes of this package.
const (
	LastEnabledGroup manifest.Code = "LAST_ENABLED_GROUP"
	WrongStrategy    manifest.Code = "WRONG_STRATEGY"
)

// Action is what a step does.
type Action string

// The actions. They are stored, so their names stay.
const (
	CreateGroup Action = "create-group"
	// Roll creates or edits the cluster's Deployment, so that it has the group's template.
	Roll         Action = "roll"
	AwaitReady   Action = "await-ready"
	Enable       Action = "enable"
	AwaitRouted  Action = "await-routed"
	Disable      Action = "disable"
	Drain        Action = "drain"
	Watch        Action = "watch"
	MarkFailed   Action = "mark-failed"
	Destroy      Action = "destroy"
	DrainSurplus Action = "drain-surplus"
	Scale        Action = "scale"
	// DetachPod has the group replace a pod that still serves, and RestorePod undoes that and DrainPod.
	DetachPod      Action = "detach-pod"
	RestorePod     Action = "restore-pod"
	DrainPod       Action = "drain-pod"
	DeletePod      Action = "delete-pod"
	PutBalancer    Action = "put-balancer"
	DeleteBalancer Action = "delete-balancer"
)

// Step is one action, with all that it needs.
type Step struct {
	Action Action `json:"action"`
	Text   string `json:"text"`
	// Target names a group, or a load balancer.
	Target string `json:"target"`
	// Timeout is zero for a step that waits only for the API server.
	Timeout servergroup.Duration `json:"timeout,omitempty"`
	// Reverts says that the plan's undo follows if this step fails or is cancelled.
	Reverts bool `json:"reverts,omitempty"`

	// Guarded has the load balancers that a disable must leave with a ready pod.
	Guarded []string           `json:"guarded,omitempty"`
	Size    *Size              `json:"size,omitempty"`
	Watch   *servergroup.Watch `json:"watch,omitempty"`
	Pod     string             `json:"pod,omitempty"`
	// UID is that of the pod, or of a load balancer that is to go.
	UID     types.UID          `json:"uid,omitempty"`
	Group   *appsv1.ReplicaSet `json:"group,omitempty"`
	Service *corev1.Service    `json:"service,omitempty"`
}

// Size is what a group is scaled to.
type Size struct {
	Replicas int32 `json:"replicas"`
	// Max is zero without an autoscaler.
	Min int32 `json:"min,omitempty"`
	Max int32 `json:"max,omitempty"`
	// Direct sets the count itself, where otherwise the autoscaler is waited for.
	Direct bool `json:"direct,omitempty"`
}

// Plan is all that an operation will do.
type Plan struct {
	// Group is the one that it makes or acts on.
	Group       string
	Steps, Undo []Step
	Warnings    []string
}
