package cluster

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/kubeclient"
)

// Objects watches and writes the objects that Sluice has built. The watches
// only say where to look: every write rests on a fresh read.
type Objects struct {
	*Cluster

	mirrors map[build.Kind]*kubeclient.Mirror
	// listing holds a channel for each kind, which is closed once it has been listed or has failed to be.
	listing map[build.Kind]chan struct{}

	mu sync.Mutex
	// listed has the kinds whose first list is in byOwner.
	listed map[build.Kind]bool
	// byOwner also has what has been written but not yet seen, so that it can be pruned.
	byOwner map[Owner]map[build.Ref]Live
	owners  map[build.Ref]Owner
}

// Objects returns watches that have not started.
func (c *Cluster) Objects() *Objects {
	o := &Objects{
		Cluster: c, mirrors: map[build.Kind]*kubeclient.Mirror{}, listing: map[build.Kind]chan struct{}{},
		listed: map[build.Kind]bool{}, byOwner: map[Owner]map[build.Ref]Live{}, owners: map[build.Ref]Owner{},
	}
	for _, kind := range build.Kinds() {
		var queries []kubeclient.Query
		for _, namespace := range c.namespaces {
			queries = append(queries, kubeclient.Query{
				Client: c.clients[kind], Resource: kind.Resource(), Kind: &object{},
				Namespace: namespace, Labels: build.BuilderLabel + "," + build.DeploymentLabel, Optional: kind == build.Middleware,
			})
		}
		o.mirrors[kind], o.listing[kind] = kubeclient.NewMirror(strip, queries...), make(chan struct{})
	}
	return o
}

// Run names the deployment of each object that changes, until ctx ends.
func (o *Objects) Run(ctx context.Context, changed func(deployment string)) {
	var group sync.WaitGroup
	for kind, mirror := range o.mirrors {
		settle := sync.OnceFunc(func() { close(o.listing[kind]) })
		group.Go(func() {
			follow(ctx, mirror, func() {
				listed := len(mirror.Pending()) == 0
				for _, update := range mirror.Take() {
					seen := update.Object.(*object)
					ref := build.Ref{Kind: kind, Namespace: seen.Namespace, Name: seen.Name}
					if before, known := o.note(ref, seen, update.Gone); known && before != seen.owner() {
						changed(before.Deployment)
					}
					changed(seen.owner().Deployment)
				}
				o.mu.Lock()
				o.listed[kind] = listed
				o.mu.Unlock()
				if listed || len(mirror.Failures()) > 0 {
					settle()
				}
			})
		})
	}
	group.Wait()
}

// note files an object under its owner, and returns the one that it had.
func (o *Objects) note(ref build.Ref, seen *object, gone bool) (before Owner, known bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if before, known = o.owners[ref]; known {
		delete(o.owners, ref)
		if delete(o.byOwner[before], ref); len(o.byOwner[before]) == 0 {
			delete(o.byOwner, before)
		}
	}
	if gone || !seen.applied || seen.DeletionTimestamp != nil {
		return before, known
	}
	owner := seen.owner()
	if o.byOwner[owner] == nil {
		o.byOwner[owner] = map[build.Ref]Live{}
	}
	o.owners[ref], o.byOwner[owner][ref] = owner, Live{ref, seen.Labels, seen.CreationTimestamp.Time, seen.ResourceVersion}
	return before, known
}

// AwaitListed waits until each kind has been listed or has failed to be. It reports false if ctx ends first.
func (o *Objects) AwaitListed(ctx context.Context) bool {
	for _, listed := range o.listing {
		select {
		case <-listed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// Failures says why objects may be missed, as [kubeclient.Mirror.Failures] does.
func (o *Objects) Failures() (failures []string) {
	for _, mirror := range o.mirrors {
		failures = append(failures, mirror.Failures()...)
	}
	slices.Sort(failures)
	return slices.Compact(failures)
}

// Complete reports whether [Objects.Of] can be taken to leave nothing out.
func (o *Objects) Complete() bool {
	failures := o.Failures()
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(failures) == 0 && !slices.ContainsFunc(build.Kinds(), func(kind build.Kind) bool { return !o.listed[kind] })
}

// watched returns an object as the watch shows it, or nil if that fails or is behind Sluice's own requests.
func (o *Objects) watched(owner Owner, ref build.Ref) *object {
	mirror := o.mirrors[ref.Kind]
	seen, ok := mirror.Get(ref.Kind.Resource(), ref.Namespace, ref.Name).(*object)
	if !ok || len(mirror.Failures()) > 0 {
		return nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byOwner[owner][ref].version != seen.ResourceVersion {
		return nil
	}
	return seen
}

// Has reports whether an object exists and is the owner's.
func (o *Objects) Has(owner Owner, ref build.Ref) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, has := o.byOwner[owner][ref]
	return has
}

// HasRules reports whether the owner's Ingress already has the wanted hosts and backends.
func (o *Objects) HasRules(owner Owner, want build.Object) bool {
	seen := o.watched(owner, want.Ref)
	return seen != nil && reflect.DeepEqual(seen.Spec.Rules, want.Spec.Rules)
}

// Of returns an owner's objects, in the order of writing.
func (o *Objects) Of(owner Owner) []Live {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.SortedFunc(maps.Values(o.byOwner[owner]), func(a, b Live) int { return a.Compare(b.Ref) })
}
