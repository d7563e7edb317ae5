package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/servergroup"
)

// Group is a ReplicaSet of Sluice's.
type Group struct {
	*appsv1.ReplicaSet

	// Deployment is set for the group whose template its cluster's Deployment has.
	Deployment *appsv1.Deployment
}

// Cluster returns the name of the group's.
func (g Group) Cluster() string { return g.Labels[clusterLabel] }

// Version returns the end of its name, as in "v007".
func (g Group) Version() string { return g.Name[strings.LastIndexByte(g.Name, '-')+1:] }

func (g Group) order() int {
	order, _ := strconv.Atoi(g.Annotations[orderNote]) // without one, it is the oldest
	return order
}

// settings returns those that it was deployed with.
func (g Group) settings() (settings servergroup.Settings) {
	_ = json.Unmarshal([]byte(g.Annotations[settingsNote]), &settings) // what cannot be read takes its default
	return settings
}

// isRolling reports whether a Deployment has a say in it.
func (g Group) isRolling() bool {
	return g.Spec.Selector != nil && g.Spec.Selector.MatchLabels[versionLabel] != ""
}

// Superseded reports whether it is an earlier version of a Deployment.
func (g Group) Superseded() bool { return g.isRolling() && g.Deployment == nil }

// Size returns how many pods it is to have.
func (g Group) Size() int32 {
	if g.Deployment != nil {
		return *cmp.Or(g.Deployment.Spec.Replicas, new(int32(1)))
	}
	return *cmp.Or(g.Spec.Replicas, new(int32(1)))
}

// Has reports whether a pod is the group's.
func (g Group) Has(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == g.UID })
}

// Failed reports whether its deploy was rolled back.
func (g Group) Failed() bool { return g.Annotations[FailedNote] != "" }

// Balancers returns those that it is attached to, enabled or not.
func (g Group) Balancers() []string { return balancersOf(g.Spec.Template.Labels) }

// balancersOf returns those that the labels of a pod name.
func balancersOf(labels map[string]string) (names []string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if name, ok := strings.CutPrefix(key, balancerPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// Switch returns the labels that must change to enable or to disable a pod.
func Switch(labels map[string]string, on bool) map[string]*string {
	changes, value := map[string]*string{}, strconv.FormatBool(on)
	for _, name := range balancersOf(labels) {
		if labels[balancerPrefix+name] != value {
			changes[balancerPrefix+name] = &value
		}
	}
	return changes
}

// EnabledBehind reports whether its new pods get the requests of a load balancer.
func (g Group) EnabledBehind(balancer string) bool {
	return g.Spec.Template.Labels[balancerPrefix+balancer] == "true"
}

// Enabled reports whether it is meant to serve.
func (g Group) Enabled() bool {
	switch balancers := g.Balancers(); {
	case g.Superseded():
		return false
	case len(balancers) == 0:
		return g.Annotations[DisabledNote] == ""
	default:
		return slices.ContainsFunc(balancers, g.EnabledBehind)
	}
}
