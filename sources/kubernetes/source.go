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
	"time"

	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/config"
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
}

var _ sources.Source = (*Source)(nil)

// New finds the cluster and its credentials, and sends no request yet. It also
// makes log the logger of client-go, which has one for the whole process.
func New(cfg config.Kubernetes, log *slog.Logger) (*Source, error) {
	klog.SetSlogLogger(log)
	client, err := cluster.Connect(cfg.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("kubernetes: %w", err)
	}
	options := translate.Options{IngressClass: cfg.IngressClass, ExternalNames: cfg.ExternalNames}
	return &Source{client: client, namespaces: cfg.Namespaces, options: options, log: log}, nil
}

// Name implements [sources.Source].
func (*Source) Name() route.Source { return route.Kubernetes }

// LastContact implements [sources.Source]. An open watch is contact.
func (s *Source) LastContact() time.Time { return s.contact.Last() }

// Run implements [sources.Source]. It publishes nothing until every kind of
// object has been listed: a part of the cluster would give wrong answers.
func (s *Source) Run(ctx context.Context, publish sources.Publish) error {
	mirror, err := cluster.NewMirror(s.client, s.namespaces)
	if err != nil {
		return fmt.Errorf("kubernetes: %w", err)
	}
	var group sync.WaitGroup
	// client-go abandons a list when ctx ends, so that list must not read the process's logger.
	logger := klog.Background()
	group.Go(func() { mirror.Run(klog.NewContext(ctx, logger)) })
	if s.awaitSync(ctx, mirror) {
		s.follow(ctx, mirror.Changed(), func() route.State { return s.state(mirror) }, publish)
	}
	group.Wait()
	return nil
}

// awaitSync reports false if ctx ends first. It logs each reason for the wait,
// because until the first state there is nothing to attach a problem to.
func (s *Source) awaitSync(ctx context.Context, mirror *cluster.Mirror) bool {
	reminder := time.NewTicker(remindEvery)
	defer reminder.Stop()
	var logged []string
	for len(mirror.Pending()) > 0 {
		var reasons []string
		select {
		case <-ctx.Done():
			return false
		case <-mirror.Changed():
			reasons = mirror.Failures()
		case <-reminder.C:
			reasons, logged = mirror.Failures(), nil
			if len(reasons) == 0 {
				reasons = []string{"has not finished listing " + strings.Join(mirror.Pending(), ", ")}
			}
		}
		for _, reason := range reasons {
			if !slices.Contains(logged, reason) {
				s.log.Warn("waiting for the Kubernetes API server", "server", s.client.Server, "reason", "it "+reason)
			}
		}
		logged = reasons
	}
	return true
}

// follow publishes the current state, now and after each event that changes it.
func (s *Source) follow(ctx context.Context, events <-chan struct{}, current func() route.State, publish sources.Publish) {
	var live *route.State
	for {
		started := time.Now()
		var retry <-chan time.Time
		if state, changed := reuse(live, current()); changed {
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

func (s *Source) state(mirror *cluster.Mirror) route.State {
	state := translate.Routes(mirror.Objects(), s.options)
	state.Degraded = len(mirror.Failures()) > 0
	s.contact.Set(!state.Degraded)
	for _, failure := range mirror.Failures() {
		state.Problems = append(state.Problems, route.Problem{
			Origin:  "API server " + s.client.Server,
			Message: "the last known routes stay in use, because the API server " + failure,
		})
	}
	return state
}
