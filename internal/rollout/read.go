package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

const (
	readTimeout = 5 * time.Second
	sightEvery  = time.Minute
	rateWindow  = time.Second
	maxReaders  = 8

	// ttlAnnotation is in milliseconds.
	ttlAnnotation = "cache.spinnaker.io/ttl"
	defaultTTL    = 2 * sightEvery
)

// sighting is a site as it was read at one time. It is never changed.
type sighting struct {
	inv  *plan.Inventory
	pods [][]*corev1.Pod // as the groups
	at   time.Time
}

// keepSightings gives a replica something to show even if nobody has asked it before an outage.
func (m *Manager) keepSightings(ctx context.Context) {
	for ctx.Err() == nil {
		_, _, _ = m.sight(ctx, servergroup.Scope{}) // whoever asks is told
		loop.Sleep(ctx, sightEvery)
	}
}

// sight reads the sites of a query. For one that cannot be read, it returns the last sighting if there is one, and a warning.
func (m *Manager) sight(ctx context.Context, query servergroup.Scope) (sightings []*sighting, stale map[*sighting]error, _ error) {
	sites, err := m.sites(query)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	sightings, stale = make([]*sighting, len(sites)), map[*sighting]error{}
	var reads errgroup.Group
	reads.SetLimit(maxReaders)
	for i, s := range sites {
		reads.Go(func() error {
			now, err := s.sight(ctx)
			m.mu.Lock()
			defer m.mu.Unlock()
			if err == nil {
				m.seen[s.Scope] = now
			}
			if sightings[i] = m.seen[s.Scope]; sightings[i] == nil && len(sites) == 1 {
				return err
			} else if sightings[i] == nil {
				sightings[i] = &sighting{inv: &plan.Inventory{Scope: s.Scope}}
			}
			if err != nil {
				stale[sightings[i]] = asRefusal(err)
			}
			return nil
		})
	}
	err = reads.Wait()
	return sightings, stale, asRefusal(err)
}

func (s site) sight(ctx context.Context) (*sighting, error) {
	now := &sighting{at: time.Now()}
	var err error
	if now.inv, err = s.inventory(ctx, false); err != nil {
		return nil, err
	}
	now.pods = make([][]*corev1.Pod, len(now.inv.Groups))
	var reads errgroup.Group
	reads.SetLimit(maxReaders)
	for i, g := range now.inv.Groups {
		reads.Go(func() (err error) {
			now.pods[i], err = s.pods(ctx, g)
			for _, pod := range now.pods[i] { // it is kept
				pod.ManagedFields, pod.Spec = nil, corev1.PodSpec{NodeName: pod.Spec.NodeName}
			}
			return err
		})
	}
	return now, reads.Wait()
}

func staleWarnings(stale map[*sighting]error) (warnings []string) {
	for s, err := range stale {
		what := "is not shown"
		if !s.at.IsZero() {
			what = "is shown as it was at " + s.at.UTC().Format(time.RFC3339)
		}
		warnings = append(warnings, fmt.Sprintf("the namespace %s of the account %s %s: %v", s.inv.Namespace, s.inv.Account, what, err))
	}
	slices.Sort(warnings)
	return warnings
}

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
		Images: []string{}, Instances: []servergroup.Instance{},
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

// meter holds two readings of the replicas' counters.
type meter struct {
	before, after observation
	elapsed       time.Duration
}

// measure takes a second only if a route leads to one of the load balancers.
func (m *Manager) measure(ctx context.Context, sightings []*sighting) (r meter, warnings []string) {
	var uids []string
	for _, s := range sightings {
		for _, service := range s.inv.Balancers {
			uids = append(uids, string(service.UID))
		}
	}
	if len(uids) == 0 {
		return r, nil
	}
	start, routed := time.Now(), false
	r.before.replicas, r.before.unlisted = m.options.Traffic(ctx, uids)
	for _, replica := range r.before.replicas {
		if routed = routed || len(replica.Services) > 0; replica.Error != "" {
			warnings = append(warnings, fmt.Sprintf("the rates lack those of the replica %s: %s", replica.Replica, replica.Error))
		}
	}
	if r.before.unlisted != nil {
		warnings = append(warnings, "the rates are those of this replica alone: "+r.before.unlisted.Error())
	}
	if routed {
		loop.Sleep(ctx, rateWindow)
		r.elapsed = time.Since(start)
		r.after.replicas, _ = m.options.Traffic(ctx, uids) // the first reading has said why
	}
	return r, warnings
}

func (r meter) rates(inv *plan.Inventory, g plan.Group, pods []*corev1.Pod) (rates *servergroup.Rates) {
	for _, name := range g.Balancers() {
		if inv.Balancers[name] == nil {
			continue
		}
		uid := string(inv.Balancers[name].UID)
		for _, replica := range r.after.replicas {
			service := replica.Services[uid]
			i := slices.IndexFunc(r.before.replicas, func(t report.Traffic) bool { return t.Replica == replica.Replica && t.Error == "" })
			if !service.ByPod || i < 0 {
				continue
			}
			rates = cmp.Or(rates, &servergroup.Rates{})
			for _, pod := range pods {
				before, after := podTraffic(r.before.replicas[i].Services[uid], pod), podTraffic(service, pod)
				rates.InFlight += after.InFlight
				rates.RequestsPerSecond += float64(after.Requests-min(before.Requests, after.Requests)) / r.elapsed.Seconds()
				rates.ErrorsPerSecond += float64(after.Errors-min(before.Errors, after.Errors)) / r.elapsed.Seconds()
			}
		}
	}
	return rates
}
