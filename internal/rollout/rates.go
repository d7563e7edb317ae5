package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

const rateWindow = time.Second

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
