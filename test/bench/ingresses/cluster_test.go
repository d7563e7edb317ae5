//go:build e2e

package ingresses

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const (
	class        = "bench"
	namespaces   = 50
	podPort      = 8080
	writesAtOnce = 16
	// published is the address in the status of Ingresses.
	published = "192.0.2.1"
	// The names under which the API server records who wrote which fields.
	kubectl         = "kubectl-client-side-apply"
	sliceController = "kube-controller-manager"
)

// cluster is a real API server, and the pods of its applications.
type cluster struct {
	kubeconfig string
	api        kubeclient.Groups
	// The applications below routed have an Ingress, and those below deployed a Service and pods.
	routed, deployed app
	// releases counts how often the pods of an application have been replaced.
	releases map[app]int
	// forNginx gives every Ingress annotations of ingress-nginx.
	forNginx bool
}

func startCluster(b *testing.B) *cluster {
	bed := testbed.Start(b)
	c := &cluster{kubeconfig: bed.NewAccount("bench", "bench"), releases: map[app]int{}}
	bed.Kubectl("create", "clusterrolebinding", "bench", "--clusterrole=cluster-admin", "--serviceaccount=bench:bench")
	var manifests []string
	for a := range app(namespaces) {
		manifests = append(manifests, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata: {name: %s}", a.namespace()))
	}
	bed.Apply(manifests...)

	const unlimited = -1
	connection, err := kubeclient.Connect(c.kubeconfig, unlimited)
	require.NoError(b, err)
	b.Cleanup(connection.Close)
	c.api, err = connection.Groups()
	require.NoError(b, err)

	// One server is all pods, as every address of their network is local. It keeps
	// no connection open, so that a proxy's memory is that of its routes.
	pods := harness.Endpoint{Protocol: wire.HTTP1, Address: fmt.Sprintf(":%d", podPort)}
	pods.Serve(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		_, _ = io.WriteString(w, r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr).IP.String())
	}))
	return c
}

// grow adds applications until so many have an Ingress, and spares more have all but that.
// The Ingresses have their status already, as in a cluster that has been running.
func (c *cluster) grow(b *testing.B, routed, spares app) {
	writers, ctx := errgroup.WithContext(b.Context())
	writers.SetLimit(writesAtOnce)
	for ; c.deployed < routed+spares; c.deployed++ {
		a := c.deployed
		writers.Go(func() error { return create(ctx, c.api.Core, "services", kubectl, a.service()) })
		writers.Go(func() error { return create(ctx, c.api.Discovery, "endpointslices", sliceController, a.slice(0)) })
	}
	for ; c.routed < routed; c.routed++ {
		a := c.routed
		writers.Go(func() error {
			if err := c.route(ctx, a); err != nil {
				return err
			}
			ingress := a.ingress(c.forNginx)
			ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: published}}
			return about(c.api.Networking.Put(), "ingresses", a).SubResource("status").Body(ingress).Do(ctx).Error()
		})
	}
	require.NoError(b, writers.Wait())
}

func create(ctx context.Context, client *rest.RESTClient, resource, manager string, object kubeclient.Object) error {
	return client.Post().Namespace(object.GetNamespace()).Resource(resource).Param("fieldManager", manager).Body(object).Do(ctx).Error()
}

func about(request *rest.Request, resource string, a app) *rest.Request {
	return request.Namespace(a.namespace()).Resource(resource).Name(a.name())
}

func (c *cluster) route(ctx context.Context, a app) error {
	return create(ctx, c.api.Networking, "ingresses", kubectl, a.ingress(c.forNginx))
}

// giveClassTo makes the Ingresses those of a controller, until b ends.
func (c *cluster) giveClassTo(b *testing.B, controller string) {
	const resource = "ingressclasses"
	object := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: class}, Spec: networkingv1.IngressClassSpec{Controller: controller}}
	require.NoError(b, c.api.Networking.Post().Resource(resource).Body(object).Do(b.Context()).Error())
	b.Cleanup(func() {
		require.NoError(b, c.api.Networking.Delete().Resource(resource).Name(class).Do(context.WithoutCancel(b.Context())).Error())
	})
}

// change is one write, after which one of pods serves the application.
type change struct {
	app   app
	pods  []string
	write func(context.Context) error
}

// newRoute gives a spare application its Ingress, until b ends.
func (c *cluster) newRoute(b *testing.B) change {
	a := c.routed
	require.Less(b, a, c.deployed, "no spare application is left: ask for fewer rounds")
	c.routed++
	b.Cleanup(func() {
		c.routed--
		require.NoError(b, about(c.api.Networking.Delete(), "ingresses", a).Do(context.WithoutCancel(b.Context())).Error())
	})
	return change{a, c.pods(a), func(ctx context.Context) error { return c.route(ctx, a) }}
}

// newPods replaces the pods of an application.
func (c *cluster) newPods(a app) change {
	c.releases[a]++
	slice := a.slice(c.releases[a])
	return change{a, c.pods(a), func(ctx context.Context) error {
		return about(c.api.Discovery.Put(), "endpointslices", a).Param("fieldManager", sliceController).Body(slice).Do(ctx).Error()
	}}
}

func (c *cluster) replaceAllPods(b *testing.B) {
	writers, ctx := errgroup.WithContext(b.Context())
	writers.SetLimit(writesAtOnce)
	for a := range c.routed {
		ch := c.newPods(a)
		writers.Go(func() error { return ch.write(ctx) })
	}
	require.NoError(b, writers.Wait())
}

func (c *cluster) pods(a app) []string { return a.pods(c.releases[a]) }

func (c *cluster) hasStatus(b *testing.B, a app) bool {
	var ingress networkingv1.Ingress
	require.NoError(b, about(c.api.Networking.Get(), "ingresses", a).Do(b.Context()).Into(&ingress))
	return len(ingress.Status.LoadBalancer.Ingress) > 0
}

// app is the number of an application.
type app int

func (a app) name() string      { return fmt.Sprintf("application-%05d", a) }
func (a app) namespace() string { return fmt.Sprintf("team-%02d", a%namespaces) }
func (a app) host() string      { return a.name() + ".example.com" }

// pods returns two addresses that no other application has, nor the release before.
func (a app) pods(release int) []string {
	address := func(pod int) string {
		n := 256 + 4*int(a) + 2*(release%2) + pod
		return netip.AddrFrom4([4]byte{10, 244, byte(n >> 8), byte(n)}).String()
	}
	return []string{address(0), address(1)}
}

func (a app) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: a.namespace(), Name: a.name(), Labels: map[string]string{
		"app.kubernetes.io/name": a.name(), "app.kubernetes.io/part-of": a.namespace(), "app.kubernetes.io/version": "1.4.2",
	}}
}

// applied adds the copy of the manifest that kubectl apply leaves in an object.
func applied[T kubeclient.Object](object T) T {
	manifest, _ := json.Marshal(object) // the API's types always can be
	annotations := map[string]string{corev1.LastAppliedConfigAnnotation: string(manifest)}
	maps.Copy(annotations, object.GetAnnotations())
	object.SetAnnotations(annotations)
	return object
}

// nginxAnnotations are ten of the most used. Some values are the application's own, as real ones are.
func (a app) nginxAnnotations() map[string]string {
	annotations := map[string]string{}
	for name, value := range map[string]string{
		"use-regex": "true", "rewrite-target": "/$1", "proxy-body-size": "8m", "proxy-read-timeout": "120", "affinity": "cookie",
		"whitelist-source-range": "127.0.0.0/8,10.0.0.0/8", "limit-rps": "5000", "enable-cors": "true", "cors-allow-origin": "https://" + a.host(),
		"configuration-snippet": fmt.Sprintf("more_set_headers \"X-Application: %s\";\n", a.name()),
	} {
		annotations["nginx.ingress.kubernetes.io/"+name] = value
	}
	return annotations
}

func (a app) ingress(forNginx bool) *networkingv1.Ingress {
	meta, path := a.meta(), networkingv1.HTTPIngressPath{Path: "/", PathType: new(networkingv1.PathTypePrefix)}
	if forNginx {
		meta.Annotations, path.Path, path.PathType = a.nginxAnnotations(), "/(.*)", new(networkingv1.PathTypeImplementationSpecific)
	}
	path.Backend.Service = &networkingv1.IngressServiceBackend{Name: a.name(), Port: networkingv1.ServiceBackendPort{Name: "http"}}
	rule := networkingv1.IngressRule{Host: a.host()}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{path}}
	return applied(&networkingv1.Ingress{
		TypeMeta: metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"}, ObjectMeta: meta,
		Spec: networkingv1.IngressSpec{IngressClassName: new(class), Rules: []networkingv1.IngressRule{rule}},
	})
}

func (a app) service() *corev1.Service {
	return applied(&corev1.Service{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}, ObjectMeta: a.meta(),
		Spec: corev1.ServiceSpec{
			Selector: map[string]string{"app.kubernetes.io/name": a.name()},
			Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("http")}},
		},
	})
}

// slice has the fields that Kubernetes' own controller writes.
func (a app) slice(release int) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: a.meta(), AddressType: discoveryv1.AddressTypeIPv4,
		Ports: []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(podPort))}},
	}
	slice.Labels[discoveryv1.LabelServiceName] = a.name()
	slice.Labels[discoveryv1.LabelManagedBy] = "endpointslice-controller.k8s.io"
	slice.Annotations = map[string]string{corev1.EndpointsLastChangeTriggerTime: time.Now().UTC().Format(time.RFC3339)}
	slice.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "v1", Kind: "Service", Name: a.name(), UID: uid(), Controller: new(true), BlockOwnerDeletion: new(true),
	}}
	for i, address := range a.pods(release) {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses:  []string{address},
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			NodeName:   new(fmt.Sprintf("node-%03d", (int(a)+i)%100)), Zone: new("zone-a"),
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: a.namespace(), Name: fmt.Sprintf("%s-%010d-%05d", a.name(), release, i), UID: uid()},
		})
	}
	return slice
}

// uid is as long as a real one.
func uid() types.UID { return types.UID((rand.Text() + rand.Text())[:36]) }
