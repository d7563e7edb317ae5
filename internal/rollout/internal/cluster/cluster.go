// Package cluster reads and writes the objects of one account, a request at a time.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/kubeclient"
)

const (
	qps            = 200
	requestTimeout = 10 * time.Second
	fieldManager   = "sluice-rollout"
)

// Cluster leads to one API server.
type Cluster struct {
	groups            kubeclient.Groups
	apps, autoscaling *rest.RESTClient
}

// Connect sends no request yet. Kubeconfig and its context may be empty.
func Connect(kubeconfig, context string) (*Cluster, error) {
	connection, err := kubeclient.ConnectTo(kubeconfig, context, qps)
	if err != nil {
		return nil, err
	}
	groups, groupsErr := connection.Groups()
	apps, appsErr := connection.Group(appsv1.SchemeGroupVersion, appsv1.AddToScheme)
	autoscaling, autoscalingErr := connection.Group(autoscalingv2.SchemeGroupVersion, autoscalingv2.AddToScheme)
	return &Cluster{groups, apps, autoscaling}, cmp.Or(groupsErr, appsErr, autoscalingErr)
}

// Resources are those of one namespace that rollouts use.
type Resources struct {
	ReplicaSets Resource[appsv1.ReplicaSet, *appsv1.ReplicaSet]
	Deployments Resource[appsv1.Deployment, *appsv1.Deployment]
	Autoscalers Resource[autoscalingv2.HorizontalPodAutoscaler, *autoscalingv2.HorizontalPodAutoscaler]
	Pods        Resource[corev1.Pod, *corev1.Pod]
	Services    Resource[corev1.Service, *corev1.Service]
	Secrets     Resource[corev1.Secret, *corev1.Secret]
	Slices      Resource[discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]
}

// In returns the resources of a namespace.
func (c *Cluster) In(namespace string) *Resources {
	var n Resources
	n.ReplicaSets.place = place{c.apps, namespace, "replicasets"}
	n.Deployments.place = place{c.apps, namespace, "deployments"}
	n.Autoscalers.place = place{c.autoscaling, namespace, "horizontalpodautoscalers"}
	n.Pods.place = place{c.groups.Core, namespace, "pods"}
	n.Services.place = place{c.groups.Core, namespace, "services"}
	n.Secrets.place = place{c.groups.Core, namespace, "secrets"}
	n.Slices.place = place{c.groups.Discovery, namespace, "endpointslices"}
	return &n
}

type place struct {
	client              *rest.RESTClient
	namespace, resource string
}

func (p place) request(verb string) *rest.Request {
	return p.client.Verb(verb).Namespace(p.namespace).Resource(p.resource).Timeout(requestTimeout)
}

func (p place) write(verb string, dryRun bool) *rest.Request {
	request := p.request(verb).Param("fieldManager", fieldManager)
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request
}

// Resource is the objects of one kind in a namespace.
type Resource[T any, P interface {
	*T
	kubeclient.Object
}] struct{ place }

// Get returns nil for an object that does not exist.
func (r Resource[T, P]) Get(ctx context.Context, name string) (P, error) {
	object := P(new(T))
	if err := r.request("GET").Name(name).Do(ctx).Into(object); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return object, nil
}

// List returns the objects that a label selector chooses.
func (r Resource[T, P]) List(ctx context.Context, selector string) (objects []P, _ error) {
	list, err := r.request("GET").Param("labelSelector", selector).Do(ctx).Get()
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(P))
		return nil
	})
	return objects, err
}

// Create has the API server store an object, or only check it.
func (r Resource[T, P]) Create(ctx context.Context, object P, dryRun bool) error {
	return r.write("POST", dryRun).Body(object).Do(ctx).Error()
}

// Update replaces an object, if it is as it was read.
func (r Resource[T, P]) Update(ctx context.Context, object P) error {
	return r.write("PUT", false).Name(object.GetName()).Body(object).Do(ctx).Error()
}

// Apply sets the fields that an object has, and removes those that it had last time. Live is nil if there is none.
func (r Resource[T, P]) Apply(ctx context.Context, object, live P, dryRun bool) (P, error) {
	object = object.DeepCopyObject().(P)
	if object.SetResourceVersion(kubeclient.NeverStored); live != nil {
		object.SetResourceVersion(live.GetResourceVersion())
	}
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	result := P(new(T))
	request := r.write("PATCH", dryRun).SetHeader("Content-Type", string(types.ApplyPatchType)).Param("force", "true")
	return result, request.Name(object.GetName()).Body(data).Do(ctx).Into(result)
}

// Change is a merge patch (RFC 7386) of the fields that rollouts edit.
type Change struct {
	Metadata Metadata   `json:"metadata"`
	Spec     SpecChange `json:"spec,omitzero"`
}

// Metadata has nil for a label or an annotation that goes.
type Metadata struct {
	UID         types.UID          `json:"uid,omitempty"`
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

// SpecChange spans ReplicaSets, Deployments and autoscalers.
type SpecChange struct {
	Replicas    *int32  `json:"replicas,omitempty"`
	MinReplicas *int32  `json:"minReplicas,omitempty"`
	MaxReplicas *int32  `json:"maxReplicas,omitempty"`
	Paused      *bool   `json:"paused,omitempty"`
	Template    *Change `json:"template,omitempty"`
}

// Patch changes that very object, and not a later one of its name. One that has gone is no error.
func (r Resource[T, P]) Patch(ctx context.Context, object P, change Change) error {
	change.Metadata.UID = object.GetUID()
	data, err := json.Marshal(change)
	if err == nil {
		err = r.write("PATCH", false).SetHeader("Content-Type", string(types.MergePatchType)).Name(object.GetName()).Body(data).Do(ctx).Error()
	}
	return unlessGone(err)
}

// Delete is as [Resource.Patch] in which object it means.
func (r Resource[T, P]) Delete(ctx context.Context, object P) error {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(object.GetUID())}, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return unlessGone(r.request("DELETE").Name(object.GetName()).Body(options).Do(ctx).Error())
}

func unlessGone(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
