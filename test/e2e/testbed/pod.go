package testbed

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const podPort = 8080

// Pod is a server in the test's own process, on an address of the pod network.
// It speaks HTTP/1.1 and h2c.
type Pod struct {
	IP string
	// Ready and Terminating are what [EndpointSlice] says of it. With both, it still serves.
	Ready, Terminating bool
	// Stop closes its listener and its connections.
	Stop func()
}

// StartPod runs a ready pod until it is stopped or the test ends.
func (c *Cluster) StartPod(handler http.Handler) *Pod {
	c.t.Helper()
	pod := c.NewPod()
	endpoint := harness.Endpoint{Protocol: wire.HTTP1, Address: pod.Address()}
	pod.Stop = endpoint.Serve(c.t, handler)
	return pod
}

// NewPod returns a ready pod without Stop, at whose address the test runs a program.
func (c *Cluster) NewPod() *Pod {
	n := c.pods.Add(1)
	return &Pod{IP: fmt.Sprintf("10.244.%d.%d", 1+n/250, 1+n%250), Ready: true}
}

// Address returns where the pod listens.
func (p *Pod) Address() string { return fmt.Sprintf("%s:%d", p.IP, podPort) }

// Service returns the manifest of a Service whose port 80 is named "http".
func Service(namespace, name, appProtocol string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {namespace: %s, name: %s}
spec:
  ports: [{name: http, port: 80, targetPort: app, appProtocol: %s}]`, namespace, name, appProtocol)
}

// EndpointSlice returns the manifest that puts pods behind a [Service].
func EndpointSlice(namespace, service string, pods ...*Pod) string {
	var endpoints []string
	for _, pod := range pods {
		endpoints = append(endpoints, fmt.Sprintf("{addresses: [%s], conditions: {ready: %t, serving: %t, terminating: %t}}",
			pod.IP, pod.Ready && !pod.Terminating, pod.Ready, pod.Terminating))
	}
	return fmt.Sprintf(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  namespace: %s
  name: %[2]s-pods
  labels: {kubernetes.io/service-name: %[2]s}
addressType: IPv4
ports: [{name: http, port: %d}]
endpoints: [%s]`, namespace, service, podPort, strings.Join(endpoints, ", "))
}
