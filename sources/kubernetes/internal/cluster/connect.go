// Package cluster connects to a Kubernetes API server and keeps a live copy of
// the objects that routes are made from.
package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Client speaks to the API groups that Sluice uses, over one connection.
// client-go's typed clients would link in every other group as well.
type Client struct {
	// Server is the API server's host and port.
	Server                      string
	Core, Discovery, Networking *rest.RESTClient
}

// Connect uses the given kubeconfig file, else the pod's service account, else
// the files that kubectl would use. It sends no request yet.
func Connect(kubeconfig string) (*Client, error) {
	config, err := findConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("the credentials for the API server %s cannot be used: %w", config.Host, err)
	}
	return client, nil
}

func findConfig(kubeconfig string) (*rest.Config, error) {
	if kubeconfig != "" {
		config, err := load(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig})
		if clientcmd.IsEmptyConfig(err) {
			return nil, fmt.Errorf("kubeconfig %s selects no cluster: choose one with kubectl config use-context", kubeconfig)
		}
		if err != nil {
			return nil, fmt.Errorf("kubeconfig %s cannot be used: %w", kubeconfig, err)
		}
		return config, nil
	}

	config, podErr := rest.InClusterConfig()
	if podErr == nil {
		return config, nil
	}
	files := clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	where := strings.Join(files, " or ")
	config, err := load(&clientcmd.ClientConfigLoadingRules{Precedence: files})
	switch {
	case err == nil:
		return config, nil
	case !clientcmd.IsEmptyConfig(err):
		return nil, fmt.Errorf("kubeconfig %s cannot be used: %w", where, err)
	case errors.Is(podErr, rest.ErrNotInCluster):
		return nil, fmt.Errorf("no cluster to connect to: this is not a pod, and no cluster is selected in %s; set kubeconfig in the kubernetes block, or KUBECONFIG", where)
	default:
		return nil, fmt.Errorf("this pod has no service account token (%w): set automountServiceAccountToken to true, or kubeconfig in the kubernetes block", podErr)
	}
}

func load(rules *clientcmd.ClientConfigLoadingRules) (*rest.Config, error) {
	merged, err := rules.Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveClientConfig(*merged, "", &clientcmd.ConfigOverrides{}, rules).ClientConfig()
}

func newClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), networkingv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = "sluice"
	// At the default of 5 a second, listing many namespaces would hold up the start.
	config.QPS, config.Burst = 50, 100

	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, coreErr := groupClient(*config, transport, "/api", corev1.SchemeGroupVersion)
	discovery, discoveryErr := groupClient(*config, transport, "/apis", discoveryv1.SchemeGroupVersion)
	networking, networkingErr := groupClient(*config, transport, "/apis", networkingv1.SchemeGroupVersion)
	if err := cmp.Or(coreErr, discoveryErr, networkingErr); err != nil {
		return nil, err
	}
	return &Client{Server: core.Get().URL().Host, Core: core, Discovery: discovery, Networking: networking}, nil
}

func groupClient(config rest.Config, transport *http.Client, root string, group schema.GroupVersion) (*rest.RESTClient, error) {
	config.APIPath, config.GroupVersion = root, &group
	return rest.RESTClientForConfigAndClient(&config, transport)
}
