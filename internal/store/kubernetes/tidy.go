package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/loop"
)

const (
	// sweepEvery keeps the lists of 200 replicas to about one a second.
	sweepEvery  = 10 * time.Minute
	tidyTimeout = 2 * time.Minute
	// restAfterFailure keeps a stream of commits from repeating a compaction that cannot succeed.
	restAfterFailure = 10 * time.Second
)

// tidy compacts and sweeps until ctx ends. Only writes set it off, so a reader changes nothing.
func (s *Store) tidy(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.Logger{}) // client-go would log each request that Close cuts off
	var nextSweep time.Time
	for {
		job := s.compact
		select {
		case <-s.crowded:
		case <-s.wrote:
			if time.Now().Before(nextSweep) {
				continue
			}
			job, nextSweep = s.sweep, time.Now().Add(wait.Jitter(sweepEvery, 0.5))
		case <-ctx.Done():
			return
		}
		jobCtx, cancel := context.WithTimeout(ctx, tidyTimeout)
		err := job(jobCtx)
		cancel()
		if err != nil && !errors.Is(err, errStale) && ctx.Err() == nil {
			klog.Background().Error(err, "cannot tidy the store", "namespace", s.secrets.namespace)
			loop.Sleep(ctx, restAfterFailure)
		}
	}
}

// sweep also makes up for a writer that ended before it could compact.
func (s *Store) sweep(ctx context.Context) error {
	return cmp.Or(s.sweepSegments(ctx), s.sweepExpiring(ctx), s.sweepLeases(ctx), s.compact(ctx))
}

// sweepSegments deletes what failed writers have left. It moves the fence after
// it has listed, so a writer that was only slow cannot name what is deleted.
func (s *Store) sweepSegments(ctx context.Context) error {
	parts, err := s.secrets.listMeta(ctx, roleSegment)
	if err != nil {
		return err
	}
	err = retry(ctx, func() error {
		h, err := s.readHead(ctx)
		if err != nil {
			return err
		}
		named := map[string]bool{}
		for _, g := range h.Segments {
			for i := range g.Parts {
				named[g.partName(i)] = true
			}
		}
		// Without a head there is no fence, and the operator may be about to restore it.
		parts = slices.DeleteFunc(parts, func(part metav1.PartialObjectMetadata) bool {
			return !h.exists() || named[part.Name] || !hasExpired(part.ObjectMeta)
		})
		if len(parts) == 0 {
			return nil
		}
		h.Fence = rand.Text()
		return s.writeHead(ctx, h)
	})
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := s.secrets.remove(ctx, part.ObjectMeta); err != nil {
			return err
		}
	}
	return nil
}
