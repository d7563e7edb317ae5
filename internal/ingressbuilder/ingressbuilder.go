// Package ingressbuilder publishes the services of managed deployments as
// Ingresses. It holds the rules of their manifests, and keeps Kubernetes in step with them.
package ingressbuilder

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/ingressbuilder/internal/cluster"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
)

const (
	lease = "kubernetes:ingress-builder"
	// maxListed bounds a list of names or warnings in one message or answer.
	maxListed = 20
)

// Options are what a builder needs from its process.
type Options struct {
	// Store is run by its owner.
	Store *replica.Mirror
	// Kubernetes is nil without a kubernetes block.
	Kubernetes *config.Kubernetes
	// Offline says that the store holds nothing but what is being checked, so what is not in it may yet exist.
	Offline bool
	Log     *slog.Logger
}

// Builder checks and shows manifests. Once it is connected, it also builds them.
type Builder struct {
	options Options
	// cluster is nil unless this replica takes part in building.
	cluster *cluster.Cluster

	classes        atomic.Pointer[build.Classes]
	classesChanged chan struct{}
	// leading is nil unless this replica holds the lease.
	leading atomic.Pointer[controller]

	mu   sync.Mutex
	last *catalog
}

// New returns a builder that is not connected.
func New(options Options) *Builder {
	if options.Kubernetes == nil {
		options.Kubernetes = &config.Kubernetes{}
		options.Kubernetes.SetDefaults()
	}
	b := &Builder{options: options, classesChanged: make(chan struct{}, 1), last: &catalog{}}
	b.classes.Store(&build.Classes{Own: options.Kubernetes.IngressClass})
	return b
}

// Connect finds the cluster and its credentials, and sends no request yet. It comes before any other call.
func (b *Builder) Connect() (err error) {
	b.cluster, err = cluster.Connect(b.options.Kubernetes.Kubeconfig, b.options.Kubernetes.Namespaces)
	return err
}

// Run builds whenever this replica holds the lease, until ctx ends. The builder must be connected.
func (b *Builder) Run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() {
		b.cluster.FollowClasses(ctx, func(controllers map[string]string) {
			if known := b.classes.Load(); known.Controllers == nil || !maps.Equal(known.Controllers, controllers) {
				b.classes.Store(&build.Classes{Own: known.Own, Controllers: controllers})
				loop.Wake(b.classesChanged)
			}
		})
	})
	// A class's name alone may give the wrong kind of allow list.
	select {
	case <-b.classesChanged:
		b.options.Store.Lead(ctx, lease, b.lead)
	case <-ctx.Done():
	}
}

// Warnings says what needs an operator's attention.
func (b *Builder) Warnings() (warnings []string) {
	if c := b.leading.Load(); c != nil {
		warnings = c.warnings()
	}
	if b.cluster != nil && b.classes.Load().Controllers == nil {
		for _, failure := range b.cluster.ClassFailures() {
			warnings = append(warnings, "the ingress builder has not started, because the API server "+failure)
		}
	}
	c := b.catalog()
	for _, name := range slices.Sorted(maps.Keys(c.built)) {
		status := b.status(c, name)
		for _, message := range slices.Concat(status.Problems, status.Warnings) {
			warnings = append(warnings, manifest.Reference(managed.DeploymentKind, name)+": "+message)
		}
	}
	if more := len(warnings) - maxListed; more > 0 {
		warnings = append(warnings[:maxListed], fmt.Sprintf(`%d more warnings are in "sluice describe deployments"`, more))
	}
	return warnings
}

// catalog returns the store as it is now.
func (b *Builder) catalog() *catalog {
	b.mu.Lock()
	defer b.mu.Unlock()
	if classes := b.classes.Load(); b.last.head != b.options.Store.Health().Head || b.last.classes != classes {
		documents, head := b.options.Store.Snapshot(storedKinds()...)
		b.last = b.last.next(documents, classes)
		b.last.head = head
	}
	return b.last
}
