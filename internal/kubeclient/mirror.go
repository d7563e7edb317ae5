package kubeclient

import (
	"context"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/sluice/sluice/internal/loop"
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
	// Kind is an empty object of the resource's type. Unless that has a protobuf encoding, JSON is asked for.
	Kind Object
	// Namespace and the two selectors are empty for all objects.
	Namespace, Labels, Fields string
	// Name, if set, selects one object in place of Fields. A role may grant that for the name alone.
	Name string
	// Optional says that the resource may not be installed, and then has no objects.
	Optional bool
}

// Update is the latest state of an object, or its last one if it has gone.
type Update struct {
	Object Object
	Gone   bool
}

// Mirror is a copy of the objects that some queries select. While the API server
// is away, it keeps the last ones. The objects that it hands out must not be changed.
type Mirror struct {
	shelves []*shelf
	changed chan struct{}

	mu      sync.Mutex
	touched map[objectKey]Object
}

type objectKey struct {
	resource string
	name     cache.ObjectName
}

// NewMirror sends no request yet. Strip, if not nil, removes in place what the caller never reads.
func NewMirror(strip func(runtime.Object), queries ...Query) *Mirror {
	m := &Mirror{changed: make(chan struct{}, 1), touched: map[objectKey]Object{}}
	if strip == nil {
		strip = func(runtime.Object) {}
	}
	for _, query := range queries {
		m.shelves = append(m.shelves, &shelf{mirror: m, feed: &feed{Query: query, strip: strip, notify: m.notify}})
	}
	return m
}

// Run keeps the mirror current until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	// client-go abandons a list when ctx ends, so that list must not read the process's logger.
	ctx = klog.NewContext(ctx, klog.Background())
	var group sync.WaitGroup
	for _, shelf := range m.shelves {
		group.Go(func() { shelf.feed.fill(ctx, shelf) })
	}
	group.Wait()
}

// Changed receives a value when any method's result may have changed. Changes
// that come before the value is taken share it.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

func (m *Mirror) notify() { loop.Wake(m.changed) }

// Pending names the resources that have not been listed yet.
func (m *Mirror) Pending() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var pending []string
	for _, shelf := range m.shelves {
		if shelf.objects != nil {
			continue
		}
		if name := shelf.feed.String(); !slices.Contains(pending, name) {
			pending = append(pending, name)
		}
	}
	return pending
}

// Failures says why the mirror is out of date. Each completes a sentence that
// starts with the API server, and gives a remedy.
func (m *Mirror) Failures() []string {
	var failures []string
	for _, shelf := range m.shelves {
		if failure := shelf.feed.lastFailure(); failure != "" {
			failures = append(failures, failure)
		}
	}
	slices.Sort(failures)
	return slices.Compact(failures)
}

// Take returns one update for each object that has changed since the last call, in no order.
func (m *Mirror) Take() []Update {
	m.mu.Lock()
	defer m.mu.Unlock()
	touched := m.touched
	m.touched = map[objectKey]Object{}

	updates := make([]Update, 0, len(touched))
	for key, last := range touched {
		// An object that has left one query may still be in another.
		if object := m.find(key); object != nil {
			updates = append(updates, Update{Object: object})
		} else {
			updates = append(updates, Update{Object: last, Gone: true})
		}
	}
	return updates
}

// Get returns an object, or nil.
func (m *Mirror) Get(resource, namespace, name string) Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.find(objectKey{resource, cache.NewObjectName(namespace, name)})
}

func (m *Mirror) find(key objectKey) Object {
	for _, shelf := range m.shelves {
		if f := shelf.feed; f.Resource == key.resource && (f.Namespace == metav1.NamespaceAll || f.Namespace == key.name.Namespace) {
			if object, ok := shelf.objects[key.name]; ok {
				return object
			}
		}
	}
	return nil
}

// Objects returns all objects, each once for every query that selects it.
func (m *Mirror) Objects() []Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	var objects []Object
	for _, shelf := range m.shelves {
		objects = slices.AppendSeq(objects, maps.Values(shelf.objects))
	}
	return objects
}
