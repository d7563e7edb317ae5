package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice/sluice/internal/servergroup"
)

// The labels and annotations on what Sluice creates. Pods get none of them.
const (
	AccountLabel = "sluice.ingress/account"
	// nameLabel keeps a copy that someone has made under another name from counting as Sluice's.
	nameLabel    = "sluice.ingress/name"
	clusterLabel = "sluice.ingress/cluster"

	// orderNote rises within a cluster, as versions wrap and creation times are whole seconds.
	orderNote    = "sluice.ingress/order"
	settingsNote = "sluice.ingress/settings"
	// replacesNote names the group that served when this one was deployed.
	replacesNote = "sluice.ingress/replaces"
	// OperationNote tells a group that an operation has made from one that another has.
	OperationNote = "sluice.ingress/operation"
	// DisabledNote is for a group without load balancers, which has no label to say so.
	DisabledNote = "sluice.ingress/disabled"
	FailedNote   = "sluice.ingress/failed"

	balancerPrefix = "load-balancer-"
	versionLabel   = "version"
)

func ownLabels(account, name string) map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "sluice", AccountLabel: account, nameLabel: name}
}

// Owns reports whether Sluice has created an object through that account.
func Owns(account string, object metav1.Object) bool {
	return object.GetLabels()[AccountLabel] == account && object.GetLabels()[nameLabel] == object.GetName()
}

// Inventory is what an account has in one namespace.
type Inventory struct {
	servergroup.Scope

	// Groups go from the oldest to the newest of each cluster.
	Groups []Group
	// These are by name. Only the autoscalers need not be Sluice's.
	Deployments map[string]*appsv1.Deployment
	Balancers   map[string]*corev1.Service
	Autoscalers map[string]*autoscalingv2.HorizontalPodAutoscaler
}

// Group is a ReplicaSet of Sluice's.
type Group struct {
	*appsv1.ReplicaSet

	// Deployment is set for the group whose template its cluster's Deployment has.
	Deployment *appsv1.Deployment
}

// SetGroups comes after the Deployments are known.
func (inv *Inventory) SetGroups(sets []*appsv1.ReplicaSet) {
	for _, set := range sets {
		g := Group{ReplicaSet: set}
		if d := inv.Deployments[g.Cluster()]; d != nil && d.Spec.Template.Labels[g.Name] == "true" {
			g.Deployment = d
		}
		if set.DeletionTimestamp == nil {
			inv.Groups = append(inv.Groups, g)
		}
	}
	slices.SortFunc(inv.Groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(a.Cluster(), b.Cluster()), cmp.Compare(a.order(), b.order()), cmp.Compare(a.Name, b.Name))
	})
}

// Group returns the one of that name.
func (inv *Inventory) Group(name string) (Group, bool) {
	if i := slices.IndexFunc(inv.Groups, func(g Group) bool { return g.Name == name }); i >= 0 {
		return inv.Groups[i], true
	}
	return Group{}, false
}

// Cluster returns its groups, from the oldest.
func (inv *Inventory) Cluster(name string) []Group {
	return slices.DeleteFunc(slices.Clone(inv.Groups), func(g Group) bool { return g.Cluster() != name })
}

// Autoscaler returns the one that has the name of the group's controller and points at it, or nil.
func (inv *Inventory) Autoscaler(g Group) *autoscalingv2.HorizontalPodAutoscaler {
	kind, name := "ReplicaSet", g.Name
	if g.isRolling() {
		kind, name = "Deployment", g.Cluster()
	}
	if a := inv.Autoscalers[name]; a != nil && a.Spec.ScaleTargetRef.Kind == kind && a.Spec.ScaleTargetRef.Name == name {
		return a
	}
	return nil
}

// Abandoned returns the first of those load balancers that would have no ready pod without the groups that leave.
func (inv *Inventory) Abandoned(balancers []string, leaving ...string) string {
	for _, name := range balancers {
		stays := func(g Group) bool {
			return g.Status.ReadyReplicas > 0 && g.EnabledBehind(name) && !slices.Contains(leaving, g.Name)
		}
		if inv.Balancers[name] != nil && !slices.ContainsFunc(inv.Groups, stays) {
			return name
		}
	}
	return ""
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
	case g.isRolling() && g.Deployment == nil:
		return false
	case len(balancers) == 0:
		return g.Annotations[DisabledNote] == ""
	default:
		return slices.ContainsFunc(balancers, g.EnabledBehind)
	}
}

// IsReady reports whether a pod takes requests, if its labels let it.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// IsActive reports whether a pod counts toward its group's size.
func IsActive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

// Trouble says why a pod is not ready, if Kubernetes does.
func Trouble(pod *corev1.Pod) string {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.State.Waiting != nil {
			return c.State.Waiting.Reason
		} else if c.State.Terminated != nil && c.State.Terminated.ExitCode != 0 {
			return c.State.Terminated.Reason
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Status == corev1.ConditionFalse && c.Reason != "" && (c.Type == corev1.PodScheduled || c.Type == corev1.PodReady) {
			return c.Reason
		}
	}
	return pod.Status.Reason
}
