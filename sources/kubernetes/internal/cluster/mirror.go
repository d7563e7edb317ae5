package cluster

import (
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// Mirror is a copy of a cluster's objects. While the API server is away, it keeps the last ones.
type Mirror struct {
	informers []informer
	changed   chan struct{}
}

type informer struct {
	cache.SharedInformer
	feed *feed
}

// NewMirror follows the given namespaces, or all of them if there are none.
func NewMirror(client *Client, namespaces []string) (*Mirror, error) {
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	m := &Mirror{changed: make(chan struct{}, 1)}
	err := m.follow(client.Networking, "ingressclasses", metav1.NamespaceAll, &networkingv1.IngressClass{})
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		err = errors.Join(err,
			m.follow(client.Networking, "ingresses", namespace, &networkingv1.Ingress{}),
			m.follow(client.Core, "services", namespace, &corev1.Service{}),
			m.follow(client.Discovery, "endpointslices", namespace, &discoveryv1.EndpointSlice{}),
		)
	}
	return m, err
}

func (m *Mirror) follow(client *rest.RESTClient, resource, namespace string, kind runtime.Object) error {
	feed := &feed{client: client, resource: resource, namespace: namespace, notify: m.notify}
	shared := cache.NewSharedInformer(&cache.ListWatch{ListWithContextFunc: feed.list, WatchFuncWithContext: feed.watch}, kind, 0)
	m.informers = append(m.informers, informer{shared, feed})
	_, err := shared.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { m.notify() },
		UpdateFunc: func(_, _ any) { m.notify() },
		DeleteFunc: func(any) { m.notify() },
	})
	return errors.Join(err, shared.SetTransform(strip), shared.SetWatchErrorHandlerWithContext(feed.gaveUp))
}

func strip(item any) (any, error) {
	if object, ok := item.(runtime.Object); ok {
		translate.Strip(object)
	}
	return item, nil
}

// Run keeps the mirror current until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	var group sync.WaitGroup
	for _, informer := range m.informers {
		group.Go(func() { informer.RunWithContext(ctx) })
		group.Go(func() {
			// An empty list causes no event, yet it may be the last that was missing.
			if cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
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
		if !cache.IsDone(informer.HasSyncedChecker()) {
			pending = append(pending, informer.feed.String())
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

// Objects returns the current objects, which must not be changed.
func (m *Mirror) Objects() translate.Objects {
	var objects translate.Objects
	for _, informer := range m.informers {
		for _, item := range informer.GetStore().List() {
			objects.Add(item.(runtime.Object))
		}
	}
	return objects
}
