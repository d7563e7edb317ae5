package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/rollout/internal/plan"
	"github.com/sluice/sluice/internal/servergroup"
)

const (
	readTimeout = 5 * time.Second
	sightEvery  = time.Minute
	maxReaders  = 8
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
