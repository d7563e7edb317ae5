package kubernetes

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sluice/sluice/internal/loop"
)

// leaseAnnotation tells an operator what a Lease with a hashed name is for.
const leaseAnnotation = "sluice.ingress/lease"

// Acquire implements [store.Store]. A Lease counts in whole seconds, so ttl is rounded up.
func (s *Store) Acquire(ctx context.Context, name, holder string, ttl time.Duration) (held bool, _ error) {
	err := retry(ctx, func() error {
		var lease coordinationv1.Lease
		found, err := s.leases.get(ctx, hashedName(roleLease, name), &lease)
		switch {
		case err != nil:
			return err
		case !found:
			lease.ObjectMeta = newMeta(hashedName(roleLease, name), roleLease)
			metav1.SetMetaDataAnnotation(&lease.ObjectMeta, leaseAnnotation, name)
		case !isHeldBy(&lease, holder) && !s.sightings.hasLapsed(&lease):
			return nil
		}
		lease.Spec = coordinationv1.LeaseSpec{
			HolderIdentity:       &holder,
			LeaseDurationSeconds: new(max(1, int32(math.Ceil(ttl.Seconds())))),
			RenewTime:            new(metav1.NowMicro()),
		}
		err = s.leases.swap(ctx, &lease)
		held = err == nil
		return err
	})
	if held {
		loop.Wake(s.wrote)
	}
	return held, err
}

// Release implements [store.Store].
func (s *Store) Release(ctx context.Context, name, holder string) error {
	var lease coordinationv1.Lease
	if found, err := s.leases.get(ctx, hashedName(roleLease, name), &lease); !found || !isHeldBy(&lease, holder) {
		return err
	}
	return s.leases.remove(ctx, lease.ObjectMeta)
}

func isHeldBy(lease *coordinationv1.Lease, holder string) bool {
	return lease.Spec.HolderIdentity != nil && *lease.Spec.HolderIdentity == holder
}

// sweepLeases deletes the Leases that nobody has renewed or taken over since an earlier look.
func (s *Store) sweepLeases(ctx context.Context) error {
	var list coordinationv1.LeaseList
	if err := s.leases.selection(labels.Set{roleLabel: roleLease}).Do(ctx).Into(&list); err != nil {
		return err
	}
	s.sightings.keepOnly(list.Items)
	for _, lease := range list.Items {
		if s.sightings.hasLapsed(&lease) {
			if err := s.leases.remove(ctx, lease.ObjectMeta); err != nil {
				return err
			}
		}
	}
	return nil
}

// sightings judges Leases as client-go's leader election does: one has lapsed when
// this process has seen it unchanged for its duration. No two clocks need to agree.
type sightings struct {
	mu     sync.Mutex
	byName map[string]sighting
}

type sighting struct {
	resourceVersion string
	first           time.Time
}

func (s *sightings) hasLapsed(lease *coordinationv1.Lease) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName == nil {
		s.byName = map[string]sighting{}
	}
	if s.byName[lease.Name].resourceVersion != lease.ResourceVersion {
		s.byName[lease.Name] = sighting{lease.ResourceVersion, time.Now()}
	}
	seconds := lease.Spec.LeaseDurationSeconds
	return seconds == nil || time.Since(s.byName[lease.Name].first) >= time.Duration(*seconds)*time.Second
}

func (s *sightings) keepOnly(leases []coordinationv1.Lease) {
	exists := make(map[string]bool, len(leases))
	for _, lease := range leases {
		exists[lease.Name] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byName, func(name string, _ sighting) bool { return !exists[name] })
}
