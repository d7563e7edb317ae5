// Package kubeclient finds a Kubernetes cluster and its credentials, mirrors its objects,
// and makes clients for single API groups. client-go's typed clients would link in every group.
package kubeclient

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// NeverStored is a resource version that no object has. The API server ignores it when an apply
// creates, and otherwise reports a conflict, so an object that appears meanwhile is not taken over.
const NeverStored = "1"

// OwnNamespace returns that of the pod, or "default" outside one.
func OwnNamespace() string {
	name, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace") // only a pod has it
	return cmp.Or(strings.TrimSpace(string(name)), "default")
}

// Connection leads to one API server. The clients of its groups share it.
type Connection struct {
	// Server is the API server's host and port.
	Server string

	config *rest.Config
	client *http.Client
}

// Connect uses the given kubeconfig file, else the pod's service account, else the files
// that kubectl would use. It sends no request yet. Each group may send qps requests a second.
func Connect(kubeconfig string, qps int) (*Connection, error) { return ConnectTo(kubeconfig, "", qps) }

// ConnectTo is [Connect] for a context of the kubeconfig, unless that is empty.
func ConnectTo(kubeconfig, context string, qps int) (*Connection, error) {
	config, err := findConfig(kubeconfig, context)
	if err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	config.UserAgent = "sluice"
	config.QPS, config.Burst = float32(qps), 2*qps

	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("the address of the API server cannot be used: %w", err)
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("the credentials for the API server %s cannot be used: %w", config.Host, err)
	}
	return &Connection{Server: server.Host, config: config, client: client}, nil
}

// Group returns a client for the API group whose types addToScheme registers.
func (c *Connection) Group(group schema.GroupVersion, addToScheme func(*runtime.Scheme) error) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return nil, err
	}
	config := *c.config
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.APIPath, config.GroupVersion = "/apis", &group
	if group.Group == "" {
		config.APIPath = "/api"
	}
	return rest.RESTClientForConfigAndClient(&config, c.client)
}

// Close ends the connections that no request is using.
func (c *Connection) Close() { utilnet.CloseIdleConnectionsFor(c.client.Transport) }

func findConfig(kubeconfig, context string) (*rest.Config, error) {
	if kubeconfig != "" {
		config, err := load(&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}, context)
		if clientcmd.IsEmptyConfig(err) {
			return nil, fmt.Errorf("kubeconfig %s selects no cluster: choose one with kubectl config use-context", kubeconfig)
		}
		if err != nil {
			return nil, fmt.Errorf("kubeconfig %s cannot be used: %w", kubeconfig, err)
		}
		return config, nil
	}

	config, podErr := rest.InClusterConfig()
	if podErr == nil && context == "" {
		return config, nil
	}
	files := clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	where := strings.Join(files, " or ")
	config, err := load(&clientcmd.ClientConfigLoadingRules{Precedence: files}, context)
	switch {
	case err == nil:
		return config, nil
	case !clientcmd.IsEmptyConfig(err) || context != "":
		return nil, fmt.Errorf("kubeconfig %s cannot be used: %w", where, err)
	case errors.Is(podErr, rest.ErrNotInCluster):
		return nil, fmt.Errorf("no cluster to connect to: this is not a pod, and no cluster is selected in %s; set kubeconfig in the kubernetes block, or KUBECONFIG", where)
	default:
		return nil, fmt.Errorf("this pod has no service account token (%w): set automountServiceAccountToken to true, or kubeconfig in the kubernetes block", podErr)
	}
}

func load(rules *clientcmd.ClientConfigLoadingRules, context string) (*rest.Config, error) {
	merged, err := rules.Load()
	if err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveClientConfig(*merged, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
}
