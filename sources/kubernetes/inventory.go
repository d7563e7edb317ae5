package kubernetes

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/kubeclient"
	"github.com/sluice/sluice/sources/kubernetes/internal/translate"
)

// listTimeout is the API server's own limit for a request, and covers one that never arrives.
const listTimeout = time.Minute

// Inventory is what a [Survey] is made from: the objects of some files, or of a cluster.
type Inventory struct {
	// server is empty for files.
	server  string
	objects []kubeclient.Object
	// places is by origin.
	places map[string]string
	// read returns nil if there is no such object.
	read func(translate.Named) (kubeclient.Object, error)
	// partial says that a Service or Secret may exist unseen, and partialClasses that an IngressClass may.
	partial, partialClasses bool
	warnings, invalid       []string
}

// InventoryOf takes documents to be a part of a cluster. Namespace is that of objects which name none.
func InventoryOf(documents []Document, namespace string) *Inventory {
	c := checker{options: CheckOptions{Kubernetes: config.Kubernetes{Compatibility: config.IngressNginx}, Namespace: namespace}, places: map[string]string{}}
	for _, document := range documents {
		c.admit(document)
	}
	in := &Inventory{objects: c.all(), places: c.places, partial: true, partialClasses: true, invalid: c.Errors}
	named := byName(in.objects)
	in.read = func(name translate.Named) (kubeclient.Object, error) { return named[name], nil }
	return in
}

// ReadCluster only lists. It does without what a viewer may not see, and says so. Ctx must last as long as the inventory is used.
func ReadCluster(ctx context.Context, kubeconfig, kubeContext string, namespaces []string) (*Inventory, error) {
	connection, err := kubeclient.ConnectTo(kubeconfig, kubeContext, qps)
	if err != nil {
		return nil, err
	}
	api, err := connection.Groups()
	if err != nil {
		return nil, err
	}
	in := &Inventory{server: connection.Server}
	list := func(query kubeclient.Query, strip func(runtime.Object)) ([]kubeclient.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		objects, err := kubeclient.List(ctx, query, strip)
		if err != nil && !in.doesWithout(query, err) {
			return nil, fmt.Errorf("API server %s: %w", in.server, err)
		}
		return objects, nil
	}
	controllers := kubeclient.Query{Client: api.Core, Resource: "configmaps", Kind: &corev1.ConfigMap{}, Labels: nameLabel + "=" + config.IngressNginx}
	for _, query := range append(routeQueries(api, namespaces), controllers) {
		objects, err := list(query, stripKeepingInstance)
		if err != nil {
			return nil, err
		}
		in.objects = append(in.objects, objects...)
	}
	in.read = func(name translate.Named) (kubeclient.Object, error) {
		query, ok := queryFor(api.Core, name)
		if !ok {
			return nil, nil
		}
		objects, err := list(query, translate.StripNamed)
		if len(objects) == 0 {
			return nil, err
		}
		return objects[0], nil
	}
	return in, nil
}

// doesWithout reports whether a survey is still of use after a list has failed.
func (in *Inventory) doesWithout(query kubeclient.Query, err error) bool {
	var warning string
	switch {
	case !apierrors.IsForbidden(err):
		return false
	case query.Resource == "ingressclasses":
		in.partialClasses, warning = true, "this account may not list IngressClasses, so only one class is checked"
	case query.Resource == "secrets" && (query.Name == "" || in.partial):
		in.partial, warning = true, "this account may not list Secrets, so they are not checked"
	case query.Resource == "configmaps" && query.Name == "":
		warning = "this account may not list the ConfigMaps of every namespace, so the controller's cannot be looked for"
	default:
		return false
	}
	if !slices.Contains(in.warnings, warning) {
		in.warnings = append(in.warnings, warning)
	}
	return true
}

// stripKeepingInstance leaves the labels by which a class and a ConfigMap are known to be of one controller.
func stripKeepingInstance(object runtime.Object) {
	if o := object.(kubeclient.Object); o.GetLabels()[nameLabel] == config.IngressNginx {
		defer o.SetLabels(o.GetLabels())
	}
	translate.Strip(object)
}
