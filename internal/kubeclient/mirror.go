package kubeclient

import (
	"context"
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Object is an object of the API.
type Object interface {
	runtime.Object
	metav1.Object
}

// Query selects objects of one resource.
type Query struct {
	Client   *rest.RESTClient
	Resource string
	// Kind is an empty object of the resource's type.
	Kind Object
	// Namespace and the two selectors are empty for all objects.
	Namespace, Labels, Fields string
}

// Update is the latest state of an object, or its last one if it has gone.
type Update struct {
	Object Object
	Gone   bool
}

// Mirror is a copy of the objects that some queries select. While the API server
// is away, it keeps the last ones. The objects that it hands out must not be changed.
type Mirror struct {
	informers []informer
	changed   chan struct{}

	mu      sync.Mutex
	touched map[objectKey]Object
}

type informer struct {
	cache.SharedInformer
	feed *feed
	// delivered is done once the first list has reached touched.
	delivered cache.DoneChecker
}

type objectKey struct {
	resource string
	name     cache.ObjectName
}

// NewMirror sends no request yet. Strip, if not nil, removes in place what the caller never reads.
func NewMirror(strip func(runtime.Object), queries ...Query) (*Mirror, error) {
	m := &Mirror{changed: make(chan struct{}, 1), touched: map[objectKey]Object{}}
	for _, query := range queries {
		if err := m.follow(query, strip); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *Mirror) follow(query Query, strip func(runtime.Object)) error {
	feed := &feed{Query: query, notify: m.notify}
	shared := cache.NewSharedInformer(&cache.ListWatch{ListWithContextFunc: feed.list, WatchFuncWithContext: feed.watch}, query.Kind, 0)
	touch := func(item any) { m.touch(query.Resource, item) }
	handler, err := shared.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    touch,
		UpdateFunc: func(_, item any) { touch(item) },
		DeleteFunc: touch,
	})
	if err != nil {
		return err
	}
	m.informers = append(m.informers, informer{shared, feed, handler.HasSyncedChecker()})
	return errors.Join(shared.SetWatchErrorHandlerWithContext(feed.gaveUp), shared.SetTransform(func(item any) (any, error) {
		if object, ok := item.(runtime.Object); ok && strip != nil {
			strip(object)
		}
		return item, nil
	}))
}

func (m *Mirror) touch(resource string, item any) {
	if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
		item = missed.Obj
	}
	if object, ok := item.(Object); ok {
		m.mu.Lock()
		m.touched[objectKey{resource, cache.MetaObjectToName(object)}] = object
		m.mu.Unlock()
		m.notify()
	}
}

// Run keeps the mirror current until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	// client-go abandons a list when ctx ends, so that list must not read the process's logger.
	ctx = klog.NewContext(ctx, klog.Background())
	var group sync.WaitGroup
	for _, informer := range m.informers {
		group.Go(func() { informer.RunWithContext(ctx) })
		group.Go(func() {
			// An empty list causes no event, yet it may be the last that was missing.
			if cache.WaitFor(ctx, "", informer.delivered) {
				m.notify()
			}
		})
	}
	group.Wait()
}

// Changed receives a value when any method's result may have changed. Changes
// that come before the value is taken share it.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

func (m *Mirror) notify() {
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// Pending names the resources that have not been listed yet.
func (m *Mirror) Pending() []string {
	var pending []string
	for _, informer := range m.informers {
		if name := informer.feed.String(); !cache.IsDone(informer.delivered) && !slices.Contains(pending, name) {
			pending = append(pending, name)
		}
	}
	return pending
}

// Failures says why the mirror is out of date. Each completes a sentence that
// starts with the API server, and gives a remedy.
func (m *Mirror) Failures() []string {
	var failures []string
	for _, informer := range m.informers {
		if failure := informer.feed.lastFailure(); failure != "" {
			failures = append(failures, failure)
		}
	}
	slices.Sort(failures)
	return slices.Compact(failures)
}

// Take returns one update for each object that has changed since the last call, in no order.
func (m *Mirror) Take() []Update {
	m.mu.Lock()
	touched := m.touched
	m.touched = map[objectKey]Object{}
	m.mu.Unlock()

	updates := make([]Update, 0, len(touched))
	for key, last := range touched {
		// An object that has left one query may still be in another.
		if object := m.Get(key.resource, key.name.Namespace, key.name.Name); object != nil {
			updates = append(updates, Update{Object: object})
		} else {
			updates = append(updates, Update{Object: last, Gone: true})
		}
	}
	return updates
}

// Get returns an object, or nil.
func (m *Mirror) Get(resource, namespace, name string) Object {
	key := cache.NewObjectName(namespace, name).String()
	for _, informer := range m.informers {
		if f := informer.feed; f.Resource == resource && (f.Namespace == metav1.NamespaceAll || f.Namespace == namespace) {
			if item, ok, _ := informer.GetStore().GetByKey(key); ok {
				return item.(Object)
			}
		}
	}
	return nil
}

// Objects returns all objects, each once for every query that selects it.
func (m *Mirror) Objects() []Object {
	var objects []Object
	for _, informer := range m.informers {
		for _, item := range informer.GetStore().List() {
			objects = append(objects, item.(Object))
		}
	}
	return objects
}
