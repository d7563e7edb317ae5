// Package kubernetes is the source that serves a cluster's Ingresses from the
// pods of their Services.
package kubernetes

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources"
	"github.com/sluice/sluice/sources/kubernetes/internal/cluster"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

const (
	// remindEvery paces the log line that says why the first sync is not done.
	remindEvery = 10 * time.Second
	// republishAfter is the wait before routes that were refused are offered again.
	republishAfter = time.Second
)

// Source follows the Ingresses of one class.
type Source struct {
	client     *cluster.Client
	namespaces []string
	options    translate.Options
	log        *slog.Logger
	contact    sources.Contact

	copy     *localcopy.Copy[contents]
	patience time.Duration
	// copied is when the local copy was saved, once that is served.
	copied atomic.Pointer[time.Time]
}

var _ sources.Source = (*Source)(nil)

// New finds the cluster and its credentials, and sends no request yet. It also
// makes log the logger of client-go, which has one for the whole process.
// The source keeps a local copy at copyPath, unless that is empty.
func New(cfg config.Kubernetes, copyPath string, log *slog.Logger) (*Source, error) {
	klog.SetSlogLogger(log)
	client, err := cluster.Connect(cfg.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("kubernetes: %w", err)
	}
	options := translate.Options{IngressClass: cfg.IngressClass, ExternalNames: cfg.ExternalNames}
	return &Source{
		client: client, namespaces: cfg.Namespaces, options: options, log: log,
		copy: localcopy.New[contents](copyPath, log), patience: localcopy.Patience,
	}, nil
}

// Name implements [sources.Source].
func (*Source) Name() route.Source { return route.Kubernetes }

// LastContact implements [sources.Source]. An open watch is contact.
func (s *Source) LastContact() time.Time {
	last := s.contact.Last()
	if copied := s.copied.Load(); last.IsZero() && copied != nil {
		return *copied
	}
	return last
}

// Run implements [sources.Source]. Until every kind of object has been listed, it
// publishes nothing or the local copy: a part of the cluster would give wrong answers.
func (s *Source) Run(ctx context.Context, publish sources.Publish) error {
	mirror, err := cluster.NewMirror(s.client, s.namespaces)
	if err != nil {
		return fmt.Errorf("kubernetes: %w", err)
	}
	var group sync.WaitGroup
	// client-go abandons a list when ctx ends, so that list must not read the process's logger.
	logger := klog.Background()
	group.Go(func() { mirror.Run(klog.NewContext(ctx, logger)) })
	group.Go(func() { s.copy.Run(ctx) })
	if saved := s.awaitSync(ctx, mirror); ctx.Err() == nil {
		s.follow(ctx, mirror.Changed(), func() route.State {
			if pending := mirror.Pending(); len(pending) > 0 {
				return s.state(*saved, orUnlisted(mirror.Failures(), pending))
			}
			saved = nil
			return s.liveState(mirror)
		}, publish)
	}
	group.Wait()
	return nil
}

// awaitSync returns the local copy if its patience ends first. It logs each reason
// for the wait, because until the first state there is nothing to attach a problem to.
func (s *Source) awaitSync(ctx context.Context, mirror *cluster.Mirror) *translate.Objects {
	impatient := time.After(s.patience)
	reminder := time.NewTicker(remindEvery)
	defer reminder.Stop()
	var logged []string
	for len(mirror.Pending()) > 0 {
		var reasons []string
		select {
		case <-ctx.Done():
			return nil
		case <-impatient:
			if saved := s.loadCopy(); saved != nil {
				return saved
			}
			continue
		case <-mirror.Changed():
			reasons = mirror.Failures()
		case <-reminder.C:
			reasons, logged = orUnlisted(mirror.Failures(), mirror.Pending()), nil
		}
		for _, reason := range reasons {
			if !slices.Contains(logged, reason) {
				s.log.Warn("waiting for the Kubernetes API server", "server", s.client.Server, "reason", "it "+reason)
			}
		}
		logged = reasons
	}
	return nil
}

// orUnlisted gives a reason for a sync that is not done, though nothing has failed.
func orUnlisted(failures, pending []string) []string {
	if len(failures) == 0 {
		return []string{"has not finished listing " + strings.Join(pending, ", ")}
	}
	return failures
}

// follow publishes the current state, now and after each event that changes it.
func (s *Source) follow(ctx context.Context, events <-chan struct{}, current func() route.State, publish sources.Publish) {
	var live *route.State
	for {
		started := time.Now()
		var retry <-chan time.Time
		if state, changed := sources.Reuse(live, current()); changed {
			if err := publish(state); err == nil {
				live = &state
			} else if ctx.Err() == nil {
				s.log.Error("the routes from Kubernetes were not applied", "error", err)
				retry = time.After(republishAfter)
			}
		}

		// A rest as long as the work gathers a burst into few states and leaves
		// half of a core to requests, while a lone change finds the loop waiting.
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Since(started)):
		}
		select {
		case <-ctx.Done():
			return
		case <-events:
		case <-retry:
		}
	}
}

// liveState also saves the objects of a synced mirror, unless some may be out of date.
func (s *Source) liveState(mirror *cluster.Mirror) route.State {
	objects, failures := mirror.Objects(), mirror.Failures()
	s.contact.Set(len(failures) == 0)
	if len(failures) == 0 {
		s.saveCopy(objects)
	}
	return s.state(objects, failures)
}

func (s *Source) state(objects translate.Objects, failures []string) route.State {
	state := translate.Routes(objects, s.options)
	state.Degraded = len(failures) > 0
	for _, failure := range failures {
		state.Problems = append(state.Problems, route.Problem{
			Origin:  "API server " + s.client.Server,
			Message: "the last known routes stay in use, because the API server " + failure,
		})
	}
	return state
}
