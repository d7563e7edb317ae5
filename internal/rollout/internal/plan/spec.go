package plan

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/servergroup"
)

// Each name becomes a part of a label's key.
const (
	maxClusterName  = validation.LabelValueMaxLength - len("-v000")
	maxBalancerName = validation.LabelValueMaxLength - len(balancerPrefix)
	maxBalancers    = 64
)

var groupName = regexp.MustCompile(`^(.+)-v\d{3}$`)

// ClusterOf returns the cluster that a group of that name would be in.
func ClusterOf(group string) string { return groupName.ReplaceAllString(group, "$1") }

func checkClusterName(name string) error {
	const field = "metadata.name"
	switch {
	case len(validation.IsDNS1123Label(name)) > 0 || len(name) > maxClusterName:
		return invalid(field, `%.80q would not make a valid label: use up to %d lower-case letters, digits and "-", with no "-" at either end`, name, maxClusterName)
	case groupName.MatchString(name):
		return invalid(field, "it names the cluster, and Sluice adds the version: write %s", ClusterOf(name))
	case strings.HasPrefix(name+"-", balancerPrefix) || name == versionLabel:
		return invalid(field, "%q would make a label that has another meaning: choose another name", name)
	}
	return nil
}

func checkBalancerName(field, name string) error {
	if len(validation.IsDNS1035Label(name)) > 0 || len(name) > maxBalancerName {
		return invalid(field, `%.80q would not make a valid Service and label: use up to %d lower-case letters, digits and "-", starting with a letter and not ending with "-"`, name, maxBalancerName)
	}
	return nil
}

// Check reports the first part of a spec that cannot work anywhere, and returns its template.
func Check(cluster string, spec servergroup.Spec) (template corev1.PodTemplateSpec, _ error) {
	err := cmp.Or(checkClusterName(cluster), checkSettings(spec))
	for _, name := range spec.LoadBalancers {
		err = cmp.Or(err, checkBalancerName("spec.loadBalancers", name))
	}
	if err == nil && spec.Template != nil {
		err = manifest.Decode(spec.Template, "spec.template", &template)
	}
	if err != nil {
		return template, err
	} else if len(template.Spec.Containers) == 0 {
		return template, invalid("spec.template.spec.containers", "it is required: give at least one container")
	}
	for _, key := range slices.Sorted(maps.Keys(template.Labels)) {
		const field = "spec.template.metadata.labels"
		switch {
		case len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(template.Labels[key])) > 0:
			return template, invalid(field, "%.80q is not a valid label, or has no valid value", key)
		case strings.HasPrefix(key, balancerPrefix):
			return template, invalid(field, "Sluice sets %s itself: name the load balancer in spec.loadBalancers", key)
		case groupName.MatchString(key), spec.Strategy == servergroup.Rolling && (key == versionLabel || key == cluster):
			return template, invalid(field, "%s is a label by which groups find their pods: remove it", key)
		}
	}
	return template, nil
}

func checkSettings(spec servergroup.Spec) error {
	strategies := []servergroup.Strategy{"", servergroup.None, servergroup.BlueGreen, servergroup.Highlander, servergroup.Rolling}
	switch watch := cmp.Or(spec.Watch, &servergroup.Watch{}); {
	case !slices.Contains(strategies, spec.Strategy):
		return invalid("spec.strategy", "it must be none, blue-green, highlander or rolling, not %.40q", spec.Strategy)
	case spec.Replicas != nil && (*spec.Replicas < 0 || *spec.Replicas > maxReplicas):
		return invalid("spec.replicas", "it must be from 0 to %d", maxReplicas)
	case len(spec.LoadBalancers) > maxBalancers:
		return invalid("spec.loadBalancers", "a group has at most %d", maxBalancers)
	case spec.Keep != nil && !keeps(spec.Strategy):
		return invalid("spec.keep", "it has an effect only with the strategies blue-green and rolling: remove it")
	case spec.Keep != nil && (*spec.Keep < 0 || *spec.Keep >= versions):
		return invalid("spec.keep", "it must be from 0 to %d", versions-1)
	case watch.Period == 0 && (watch.MaxErrorPercent != nil || watch.MinRequests != 0):
		return invalid("spec.watch.period", `it is required, as in "2m"`)
	case watch.Period > 0 && len(spec.LoadBalancers) == 0:
		return invalid("spec.watch", "a group without a load balancer gets no request to watch: name one in spec.loadBalancers")
	case watch.MaxErrorPercent != nil && (*watch.MaxErrorPercent < 0 || *watch.MaxErrorPercent >= 100):
		return invalid("spec.watch.maxErrorPercent", "it must be from 0 to under 100")
	case watch.MinRequests < 0:
		return invalid("spec.watch.minRequests", "it cannot be negative")
	}
	return nil
}

func keeps(strategy servergroup.Strategy) bool {
	return strategy == servergroup.BlueGreen || strategy == servergroup.Rolling
}

// Described returns what a group would be deployed from, without its template.
func (g Group) Described(scope servergroup.Scope) servergroup.Spec {
	return servergroup.Spec{Scope: scope, Settings: g.settings(), Replicas: new(g.Size()), LoadBalancers: g.Balancers()}
}

// Clone returns the cluster and the spec of a group, with what the request overrides. Templates
// merge as in "kubectl patch", so a container is found by its name.
func Clone(inv *Inventory, request servergroup.Request) (cluster string, _ servergroup.Spec, _ error) {
	g, err := inv.find(request.Name)
	if err != nil {
		return "", servergroup.Spec{}, err
	}
	spec, over := g.Described(inv.Scope), cmp.Or(request.Spec, &servergroup.Spec{})
	// The pods of a Deployment's earlier version have gone to its current one.
	if d := inv.Deployments[g.Cluster()]; d != nil {
		spec.Replicas = d.Spec.Replicas
	}
	spec.Account, spec.Namespace = cmp.Or(over.Account, spec.Account), cmp.Or(over.Namespace, spec.Namespace)
	if spec.Strategy = cmp.Or(over.Strategy, spec.Strategy); !keeps(spec.Strategy) {
		spec.Keep = nil
	}
	spec.Keep, spec.Watch, spec.Replicas = cmp.Or(over.Keep, spec.Keep), mergeWatch(spec.Watch, over.Watch), cmp.Or(over.Replicas, spec.Replicas)
	spec.ReadyTimeout, spec.DrainTimeout = cmp.Or(over.ReadyTimeout, spec.ReadyTimeout), cmp.Or(over.DrainTimeout, spec.DrainTimeout)
	if over.LoadBalancers != nil {
		spec.LoadBalancers = over.LoadBalancers
	}

	template := g.Spec.Template.DeepCopy()
	maps.DeleteFunc(template.Labels, func(key, _ string) bool {
		return strings.HasPrefix(key, balancerPrefix) || key == g.Name || g.isRolling() && (key == versionLabel || key == g.Cluster())
	})
	if spec.Template, err = json.Marshal(template); err == nil && over.Template != nil {
		// The merge would drop what it does not know, where a deploy refuses it.
		if !strings.Contains(string(over.Template), `"$`) {
			if err := manifest.Decode(over.Template, "spec.template", new(corev1.PodTemplateSpec)); err != nil {
				return "", spec, err
			}
		}
		if spec.Template, err = strategicpatch.StrategicMergePatch(spec.Template, over.Template, corev1.PodTemplateSpec{}); err != nil {
			err = invalid("spec.template", "it cannot be merged with that of %s: %v", g.Name, err)
		}
	}
	return cmp.Or(request.Cluster, g.Cluster()), spec, err
}

// mergeWatch takes an empty override to mean no watch.
func mergeWatch(original, over *servergroup.Watch) *servergroup.Watch {
	if original == nil || over == nil || *over == (servergroup.Watch{}) {
		return cmp.Or(over, original)
	}
	return &servergroup.Watch{
		Period: cmp.Or(over.Period, original.Period), MinRequests: cmp.Or(over.MinRequests, original.MinRequests),
		MaxErrorPercent: cmp.Or(over.MaxErrorPercent, original.MaxErrorPercent),
	}
}
