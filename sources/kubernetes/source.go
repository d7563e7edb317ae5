// Package kubernetes is the source that serves a cluster's Ingresses from the
// pods of their Services, and reports back on them.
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

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/internal/localcopy"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources"
	"github.com/sluice/sluice/sources/internal/contact"
	"github.com/sluice/sluice/sources/kubernetes/internal/feedback"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

const (
	// statusLease is held by the one replica that writes what follows from the Ingresses.
	statusLease = "kubernetes:status"
	// remindEvery paces the log line that says why the first sync is not done.
	remindEvery = 10 * time.Second
	// At client-go's default of 5 requests a second, listing many namespaces would hold up the start.
	qps = 50
)

// Options are what the source needs from its process.
type Options struct {
	config.Kubernetes

	// LetsEncrypt is nil while automatic certificates are off.
	LetsEncrypt *config.LetsEncrypt
	// Store holds the lease and the reservations. Its owner runs it.
	Store *replica.Mirror
	// CopyPath is where the local copy is kept, unless it is empty.
	CopyPath string
	Log      *slog.Logger
}

// Source follows the Ingresses of one class.
type Source struct {
	options    Options
	connection *kubeclient.Connection
	objects    *kubeclient.Mirror
	reporter   *feedback.Reporter
	contact    contact.Record

	// core reads objects by name.
	core   *rest.RESTClient
	limits namedLimits

	copy     *localcopy.Copy[contents]
	patience time.Duration
	// copied is when the local copy was saved, once that is served.
	copied atomic.Pointer[time.Time]
}

var _ sources.Source = (*Source)(nil)

// New finds the cluster and its credentials, and sends no request yet. It also
// makes the log that of client-go, which has one for the whole process.
func New(options Options) (*Source, error) {
	klog.SetSlogLogger(options.Log)
	connection, err := kubeclient.Connect(options.Kubeconfig, qps)
	if err != nil {
		return nil, fmt.Errorf("kubernetes: %w", err)
	}
	reading, err := connection.Groups()
	if err != nil {
		return nil, fmt.Errorf("kubernetes: %w", err)
	}
	writing, err := connection.Groups()
	if err != nil {
		return nil, fmt.Errorf("kubernetes: %w", err)
	}
	return &Source{
		options: options, connection: connection, reporter: feedback.New(options.Kubernetes, writing, options.Log),
		objects: kubeclient.NewMirror(translate.Strip, routeQueries(reading, options.Namespaces)...), core: reading.Core, limits: defaultNamedLimits(),
		copy: localcopy.New[contents](options.CopyPath, options.Log), patience: localcopy.Patience,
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
func (s *Source) Run(ctx context.Context, sink sources.Sink) error {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { s.objects.Run(ctx) })

	synced := make(chan struct{})
	f := &follower{
		Source:     s,
		amend:      sink.Amend,
		translator: translate.New(translate.Options{Kubernetes: s.options.Kubernetes, LetsEncrypt: s.options.LetsEncrypt}),
		markSynced: sync.OnceFunc(func() { close(synced) }),
	}
	f.named = newNamed(f.translator, s)
	defer f.named.watches.Wait()
	if s.options.ReserveHosts {
		f.reservations = newReservations(s.options.Store, s.options.IngressClass, s.options.Log)
	}
	// The copy outlasts ctx, to take the follower's last state.
	copying, stopCopying := context.WithCancel(context.WithoutCancel(ctx))
	defer stopCopying()
	group.Go(func() { s.copy.Run(copying) })
	group.Go(func() {
		select {
		case <-synced:
			s.options.Store.Lead(ctx, statusLease, f.lead)
		case <-ctx.Done():
		}
	})
	if saved := s.awaitSync(ctx); ctx.Err() == nil {
		f.saved, f.named.saved = saved.listed(), saved.named()
		f.run(ctx)
	}
	return nil
}

// awaitSync returns the local copy if its patience ends first. It logs each reason
// for the wait, because until the first state there is nothing to attach a problem to.
func (s *Source) awaitSync(ctx context.Context) contents {
	impatient := time.After(s.patience)
	reminder := time.NewTicker(remindEvery)
	defer reminder.Stop()
	var logged []string
	for len(s.objects.Pending()) > 0 {
		var reasons []string
		select {
		case <-ctx.Done():
			return contents{}
		case <-impatient:
			if saved, ok := s.loadCopy(); ok {
				return saved
			}
			continue
		case <-s.objects.Changed():
			reasons = s.objects.Failures()
		case <-reminder.C:
			reasons, logged = orUnlisted(s.objects.Failures(), s.objects.Pending()), nil
		}
		for _, reason := range reasons {
			if !slices.Contains(logged, reason) {
				s.logWait(reason)
			}
		}
		logged = reasons
	}
	return contents{}
}

func (s *Source) logWait(reason string) {
	s.options.Log.Warn("waiting for the Kubernetes API server", "server", s.connection.Server, "reason", "it "+reason)
}

// orUnlisted gives a reason for a sync that is not done, though nothing has failed.
func orUnlisted(failures, pending []string) []string {
	if len(failures) == 0 && len(pending) > 0 {
		return []string{"has not finished listing " + strings.Join(pending, ", ")}
	}
	return failures
}
