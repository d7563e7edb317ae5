package plan

import (
	"cmp"
	"slices"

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
