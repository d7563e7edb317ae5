// Package kube keeps the Kubernetes Services that lead to the hub's pods, and never touches one that is another's.
package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/kubeclient"
)

const (
	hubLabel = "sluice.ingress/hub"
	// nameLabel keeps a copy that someone has made under another name from counting as the hub's.
	nameLabel = "sluice.ingress/tcp-service"
	// digestLabel changes with what is wanted, also when that is only an annotation less.
	digestLabel = "sluice.ingress/digest"

	resource       = "services"
	fieldManager   = "sluice-hub"
	qps            = 200
	requestTimeout = 5 * time.Second
)

// Cluster leads to the hub's namespace.
type Cluster struct {
	client    *rest.RESTClient
	namespace string
	selector  map[string]string
}

// Connect sends no request yet. An empty namespace stands for the pod's own.
func Connect(kubeconfig, namespace string, selector map[string]string) (*Cluster, error) {
	connection, err := kubeclient.Connect(kubeconfig, qps)
	if err != nil {
		return nil, err
	}
	client, err := connection.Group(corev1.SchemeGroupVersion, corev1.AddToScheme)
	return &Cluster{client, cmp.Or(namespace, kubeclient.OwnNamespace()), selector}, err
}

// Services are those of one hub. Its mirror is run by the caller.
type Services struct {
	*Cluster
	*kubeclient.Mirror

	hub string
}

// Services returns those of the hub with that fingerprint.
func (c *Cluster) Services(hub string) *Services {
	query := kubeclient.Query{Client: c.client, Resource: resource, Kind: &corev1.Service{}, Namespace: c.namespace, Labels: hubLabel + "=" + hub}
	return &Services{c, kubeclient.NewMirror(nil, query), hub}
}

// Wanted is what the hub decides of a Service.
type Wanted struct {
	Name, Type       string
	Port, TargetPort int
	Annotations      map[string]string
}

func (s *Services) manifest(w Wanted) *corev1.Service {
	service := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: w.Name, Namespace: s.namespace, Annotations: w.Annotations},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceType(w.Type), Selector: s.selector,
			Ports: []corev1.ServicePort{{Name: "bridge", Protocol: corev1.ProtocolTCP, Port: int32(w.Port), TargetPort: intstr.FromInt(w.TargetPort)}},
		},
	}
	data, _ := json.Marshal(service) // it holds only text and numbers
	digest := sha256.Sum256(data)
	service.Labels = map[string]string{"app.kubernetes.io/managed-by": "sluice", hubLabel: s.hub, nameLabel: w.Name, digestLabel: hex.EncodeToString(digest[:8])}
	return service
}

func (s *Services) owns(live metav1.Object) bool {
	return live.GetLabels()[hubLabel] == s.hub && live.GetLabels()[nameLabel] == live.GetName()
}

// satisfies leaves room for what the cluster and its controllers add.
func satisfies(live, want *corev1.Service) bool {
	includes := func(all, some map[string]string) bool {
		for key, value := range some {
			if have, ok := all[key]; !ok || have != value {
				return false
			}
		}
		return true
	}
	port := want.Spec.Ports[0]
	return live.DeletionTimestamp == nil && includes(live.Labels, want.Labels) && includes(live.Annotations, want.Annotations) &&
		live.Spec.Type == want.Spec.Type && maps.Equal(live.Spec.Selector, want.Spec.Selector) &&
		slices.ContainsFunc(live.Spec.Ports, func(p corev1.ServicePort) bool {
			return p.Protocol == port.Protocol && p.Port == port.Port && p.TargetPort == port.TargetPort
		})
}

func addressOf(live *corev1.Service) string {
	if ingress := live.Status.LoadBalancer.Ingress; live.Spec.Type == corev1.ServiceTypeLoadBalancer && len(ingress) > 0 {
		return cmp.Or(ingress[0].IP, ingress[0].Hostname)
	}
	return ""
}

// Seen reports, without a request, whether a Service is as it is wanted, and its load balancer's address if it has one.
func (s *Services) Seen(w Wanted) (address string, ok bool) {
	live, _ := s.Get(resource, s.namespace, w.Name).(*corev1.Service)
	if live == nil || !satisfies(live, s.manifest(w)) {
		return "", false
	}
	return addressOf(live), true
}

// Ensure makes a Service as it is wanted, and returns what Seen soon will.
func (s *Services) Ensure(ctx context.Context, w Wanted) (address string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	want, live := s.manifest(w), &corev1.Service{}
	switch err := s.named(s.client.Get(), w.Name).Do(ctx).Into(live); {
	case apierrors.IsNotFound(err):
		live.ResourceVersion = kubeclient.NeverStored
	case err != nil:
		return "", s.fault(w.Name, "cannot be read", err)
	case !s.owns(live):
		return "", s.fault(w.Name, "exists and is left alone", errors.New("this hub did not make it: delete it, or use another name"))
	case live.DeletionTimestamp != nil:
		return "", s.fault(w.Name, "is being deleted", errors.New("see to its finalizers"))
	case satisfies(live, want):
		return addressOf(live), nil
	}
	want.ResourceVersion = live.ResourceVersion
	data, _ := json.Marshal(want)
	written := &corev1.Service{}
	err := s.named(s.client.Patch(types.ApplyPatchType), w.Name).Param("fieldManager", fieldManager).Param("force", "true").Body(data).Do(ctx).Into(written)
	if apierrors.IsInvalid(err) && live.UID != "" {
		// Someone has changed the port's number, and an apply would add a second port of its name.
		live.Spec.Ports = want.Spec.Ports
		if err = s.named(s.client.Put(), w.Name).Param("fieldManager", fieldManager).Body(live).Do(ctx).Into(written); err == nil && !satisfies(written, want) {
			err = errors.New("its ports had to be replaced first")
		}
	}
	if err == nil && !satisfies(written, want) {
		err = errors.New("it is changed as it is written: exempt it from the admission webhook that does that")
	}
	if err != nil {
		return "", s.fault(w.Name, "cannot be written", err)
	}
	return addressOf(written), nil
}

// Prune deletes the hub's Services that are not wanted, and returns the first failure.
func (s *Services) Prune(ctx context.Context, wanted func(name string) bool) error {
	for _, live := range s.Objects() {
		if !s.owns(live) || wanted(live.GetName()) || live.GetDeletionTimestamp() != nil {
			continue
		}
		options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: new(live.GetResourceVersion())}}
		err := s.named(s.client.Delete(), live.GetName()).Body(options).Timeout(requestTimeout).Do(ctx).Error()
		// After a conflict, the mirror tells of the change.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return s.fault(live.GetName(), "cannot be deleted", err)
		}
	}
	return nil
}

func (s *Services) named(request *rest.Request, name string) *rest.Request {
	return request.Namespace(s.namespace).Resource(resource).Name(name)
}

func (s *Services) fault(name, what string, err error) error {
	return fmt.Errorf("the Kubernetes Service %s/%s %s: %w", s.namespace, name, what, err)
}
