package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

const (
	// ttlAnnotation is in milliseconds.
	ttlAnnotation = "cache.spinnaker.io/ttl"
	defaultTTL    = 2 * sightEvery
)

// List returns the server groups or the load balancers that a query covers.
func (m *Manager) List(ctx context.Context, kind string, query servergroup.Scope) (manifest.List, error) {
	sightings, stale, err := m.sight(ctx, query)
	if err != nil {
		return manifest.List{}, err
	}
	list := manifest.NewList()
	if list.Warnings = staleWarnings(stale); kind == servergroup.BalancerKind {
		for _, s := range sightings {
			for _, name := range slices.Sorted(maps.Keys(s.inv.Balancers)) {
				spec, status := s.inv.DescribeBalancer(s.inv.Balancers[name])
				list.Items = append(list.Items, object(kind, name, s.inv.Balancers[name].ResourceVersion, spec, status))
			}
		}
		return list, nil
	}
	meter, warnings := m.measure(ctx, sightings)
	list.Warnings = append(list.Warnings, warnings...)
	for _, s := range sightings {
		for i, g := range s.inv.Groups {
			status := s.describe(i, stale[s] != nil, time.Now())
			status.Rates = meter.rates(s.inv, g, s.pods[i])
			list.Items = append(list.Items, object(kind, g.Name, "", g.Described(s.inv.Scope), status))
		}
	}
	return list, nil
}

// Get returns one. Without a scope, it must be the only one of its name, or be in the default scope.
func (m *Manager) Get(ctx context.Context, kind, name string, query servergroup.Scope) (manifest.Object, error) {
	list, err := m.List(ctx, kind, query)
	if err != nil {
		return manifest.Object{}, err
	}
	found := slices.DeleteFunc(list.Items, func(o manifest.Object) bool { return o.Metadata.Name != name })
	if i := slices.IndexFunc(found, func(o manifest.Object) bool { return scopeOf(o) == withDefaults(query) }); i >= 0 || len(found) == 1 {
		return found[max(i, 0)], nil
	}
	refusal := manifest.Errorf(manifest.NotFound, "", "Sluice has not created it")
	if len(found) > 1 {
		refusal = manifest.Errorf(manifest.Invalid, "", "several have that name: give the account and the namespace")
	}
	refusal.Details.Object = manifest.Reference(kind, fmt.Sprintf("%.80s", name))
	return manifest.Object{}, refusal
}

func scopeOf(o manifest.Object) (scope servergroup.Scope) {
	_ = json.Unmarshal(o.Spec, &scope) // object has made it
	return scope
}

func object[Spec, Status any](kind, name, version string, spec Spec, status Status) manifest.Object {
	o := manifest.Object{APIVersion: manifest.APIVersion, Kind: kind, Metadata: manifest.Metadata{Name: name, ResourceVersion: version}}
	o.Spec, _ = json.Marshal(spec) // both hold only text and finite numbers
	o.Status, _ = json.Marshal(status)
	return o
}

func (s *sighting) describe(i int, stale bool, now time.Time) servergroup.Status {
	g := s.inv.Groups[i]
	status := servergroup.Status{
		Cluster: g.Cluster(), Version: g.Version(), Created: g.CreationTimestamp.UTC(), Enabled: g.Enabled(), Failed: g.Failed(),
		Superseded: g.Superseded(), Images: []string{}, Instances: []servergroup.Instance{},
	}
	if stale {
		status.LastSeen = s.at.UTC()
	}
	for _, c := range g.Spec.Template.Spec.Containers {
		status.Images = append(status.Images, c.Image)
	}
	for _, pod := range s.pods[i] {
		instance := servergroup.Instance{Name: pod.Name, Address: pod.Status.PodIP, Node: pod.Spec.NodeName}
		switch {
		case stale && now.Sub(s.at) > timeToLive(pod):
			instance.State = servergroup.Unknown
		case pod.DeletionTimestamp != nil:
			instance.State = servergroup.Terminating
		case plan.IsReady(pod):
			instance.State = servergroup.Ready
			status.Ready++
		default:
			instance.State, instance.Reason = servergroup.NotReady, plan.Trouble(pod)
		}
		status.Instances = append(status.Instances, instance)
	}
	return status
}

func timeToLive(pod *corev1.Pod) time.Duration {
	if millis, err := strconv.ParseUint(pod.Annotations[ttlAnnotation], 10, 40); err == nil {
		return time.Duration(millis) * time.Millisecond
	}
	return defaultTTL
}
