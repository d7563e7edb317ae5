// Package cluster reads and writes the Kubernetes objects of deployments, and never one that is another's.
package cluster

import (
	"context"
	"fmt"
	"sync"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/kubeclient"
)

// qps is for each kind. The number of workers bounds the load first, and the API server has its own fairness.
const qps = 500

// Cluster leads to one API server.
type Cluster struct {
	namespaces []string
	clients    map[build.Kind]*rest.RESTClient
	classes    *kubeclient.Mirror
}

// Connect sends no request yet. Without namespaces, all are watched.
func Connect(kubeconfig string, namespaces []string) (*Cluster, error) {
	connection, err := kubeclient.Connect(kubeconfig, qps)
	if err != nil {
		return nil, err
	}
	c := &Cluster{namespaces: namespaces, clients: map[build.Kind]*rest.RESTClient{}}
	if len(namespaces) == 0 {
		c.namespaces = []string{metav1.NamespaceAll}
	}
	for _, kind := range build.Kinds() {
		name := schema.FromAPIVersionAndKind(kind.APIVersion(), kind.String())
		c.clients[kind], err = connection.Group(name.GroupVersion(), func(scheme *runtime.Scheme) error {
			scheme.AddKnownTypeWithName(name, &object{})
			metav1.AddToGroupVersion(scheme, name.GroupVersion())
			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kind.Resource(), err)
		}
	}
	groups, err := connection.Groups()
	if err != nil {
		return nil, err
	}
	c.classes = kubeclient.NewMirror(nil, kubeclient.Query{Client: groups.Networking, Resource: "ingressclasses", Kind: &networkingv1.IngressClass{}})
	return c, nil
}

// FollowClasses gives the controller of each IngressClass once they are listed, and whenever they may have changed, until ctx ends.
func (c *Cluster) FollowClasses(ctx context.Context, known func(controllers map[string]string)) {
	follow(ctx, c.classes, func() {
		if c.classes.Take(); len(c.classes.Pending()) > 0 {
			return
		}
		controllers := map[string]string{}
		for _, class := range c.classes.Objects() {
			controllers[class.GetName()] = class.(*networkingv1.IngressClass).Spec.Controller
		}
		known(controllers)
	})
}

// ClassFailures says why the IngressClasses are not known, as [kubeclient.Mirror.Failures] does.
func (c *Cluster) ClassFailures() []string { return c.classes.Failures() }

func follow(ctx context.Context, mirror *kubeclient.Mirror, changed func()) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { mirror.Run(ctx) })
	for {
		select {
		case <-mirror.Changed():
			changed()
		case <-ctx.Done():
			return
		}
	}
}
