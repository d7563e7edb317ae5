package ingressbuilder

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/cluster"
	"github.com/sluice/sluice/internal/loop"
	"github.com/sluice/sluice/internal/store"
)

const (
	workers = 8
	// The wait before a deployment is tried again doubles between these. Nothing tells
	// of a namespace that appears or of a foreign object that goes.
	firstRetry = 100 * time.Millisecond
	lastRetry  = 15 * time.Second

	recordsPerCommit = 1000
	// recordEvery gathers outcomes, as each commit reaches every replica.
	recordEvery = 200 * time.Millisecond
)

// controller does the work of the replica that holds the lease.
type controller struct {
	*Builder

	objects *cluster.Objects
	// queue holds the names of deployments, and gives each to one worker at a time.
	queue      workqueue.TypedRateLimitingInterface[string]
	recordsDue chan struct{}

	mu       sync.Mutex
	tasks    map[string]task
	accepted time.Time
	outcomes map[string]outcome
	// orphans has the names that objects give as their deployment's, and that the store does not know.
	orphans map[string]bool
}

// task is what the store says of one name. The zero task is that of a name which it does not know.
type task struct {
	// built is nil for a deployment that has been deleted.
	built   *built
	builder string
	// held says that nothing is to be done for now.
	held bool
}

func (c *catalog) tasks() map[string]task {
	tasks := make(map[string]task, len(c.built))
	for name, r := range c.records {
		tasks[name] = task{builder: r.body.Builder, held: r.err != nil}
	}
	for name, d := range c.built {
		t, recorded := tasks[name]
		t.built, t.held = d, t.held || !recorded || d.err != nil
		tasks[name] = t
	}
	return tasks
}

// outcome is what came of a task. It outlasts its recording, as an import may put back an older record.
type outcome struct {
	task
	problems []string
}

func (b *Builder) lead(ctx context.Context) {
	objects := b.cluster.Objects()
	c := &controller{
		Builder: b, objects: objects, recordsDue: make(chan struct{}, 1), outcomes: map[string]outcome{}, orphans: map[string]bool{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)),
	}
	b.leading.Store(c)
	defer b.leading.Store(nil)

	var group sync.WaitGroup
	defer group.Wait()
	defer c.queue.ShutDown()
	c.assign()
	group.Go(func() { objects.Run(ctx, c.queue.Add) })
	group.Go(func() { c.keepRecords(ctx) })
	for range workers {
		group.Go(func() { c.work(ctx) })
	}
	changed, stop := b.options.Store.Subscribe()
	defer stop()
	for ctx.Err() == nil {
		select {
		case <-changed:
		case <-b.classesChanged:
		case <-ctx.Done():
		}
		c.assign()
	}
}

// assign queues each name whose task has changed.
func (c *controller) assign() {
	// The acceptance is read first: with an older catalog, it would vouch for what that lacks.
	acceptance, _ := store.Acceptances().Decode(c.options.Store.Get(store.AcceptanceKey()))
	tasks := c.catalog().tasks()
	loop.Wake(c.recordsDue)

	c.mu.Lock()
	defer c.mu.Unlock()
	for name, t := range tasks {
		if t != c.tasks[name] {
			c.queue.Forget(name)
			c.queue.Add(name)
		}
	}
	// An import removes a deployment together with its record.
	for name := range c.tasks {
		if _, known := tasks[name]; !known {
			c.queue.Add(name)
		}
	}
	if !acceptance.At.Equal(c.accepted) {
		for name := range c.orphans {
			c.queue.Add(name)
		}
	}
	c.tasks, c.accepted = tasks, acceptance.At
}

func (c *controller) work(ctx context.Context) {
	if !c.objects.AwaitListed(ctx) {
		return
	}
	for ctx.Err() == nil {
		name, shutDown := c.queue.Get()
		if shutDown {
			return
		}
		if done := c.options.Store.Health().Err == nil && c.reconcile(ctx, name); done {
			c.queue.Forget(name)
		} else {
			c.queue.AddRateLimited(name)
		}
		c.queue.Done(name)
	}
}

// keepRecords writes the records of new deployments, and the outcomes of tasks.
func (c *controller) keepRecords(ctx context.Context) {
	for failing := false; ctx.Err() == nil; {
		writes := c.recordWrites()
		if len(writes) == 0 {
			select {
			case <-c.recordsDue:
			case <-ctx.Done():
			}
			continue
		}
		_, err := c.options.Store.Commit(ctx, writes...)
		if err != nil && !failing && ctx.Err() == nil && !errors.Is(err, store.ErrConflict) {
			c.options.Log.Warn("the ingress builder cannot record its work, and builds no new deployment", "error", err)
		}
		failing = err != nil
		loop.Sleep(ctx, recordEvery)
	}
}

// recordWrites returns what the records lack.
func (c *controller) recordWrites() (writes []store.Write) {
	catalog, kind := c.catalog(), records()
	put := func(current store.Document, r record) {
		if write, err := kind.Put(current, r); err == nil { // an unreadable one shows in the status
			writes = append(writes, write)
		}
	}
	for name, d := range catalog.built {
		if catalog.records[name] == nil && len(writes) < recordsPerCommit {
			put(store.Document{Key: kind.Key(name)}, record{Builder: d.builder})
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for name, o := range c.outcomes {
		r := catalog.records[name]
		if r == nil || r.err != nil || o.built != catalog.built[name] || len(writes) >= recordsPerCommit {
			continue
		}
		switch {
		case o.built == nil && len(o.problems) == 0:
			// The record must not go from under a deployment that has come back.
			writes = append(writes,
				store.Write{Key: r.Key, Version: r.Version, Op: store.Delete},
				store.Write{Key: store.Key{Kind: deploymentDocument, Name: name}, Op: store.Check})
		case o.built != nil && (r.body.Inputs != o.built.digest || !slices.Equal(r.body.Problems, o.problems)):
			put(r.Document, record{Builder: r.body.Builder, Inputs: o.built.digest, Problems: o.problems})
		}
	}
	return writes
}
