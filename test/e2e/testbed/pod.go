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
	// Ready is what [EndpointSlice] says of it.
	Ready bool
	// Stop closes its listener and its connections.
	Stop func()
}

// StartPod runs a ready pod until it is stopped or the test ends.
func (c *Cluster) StartPod(handler http.Handler) *Pod {
	c.t.Helper()
	c.pods++
	ip := fmt.Sprintf("10.244.%d.%d", 1+c.pods/250, 1+c.pods%250)
	endpoint := harness.Endpoint{Protocol: wire.HTTP1, Address: fmt.Sprintf("%s:%d", ip, podPort)}
	return &Pod{IP: ip, Ready: true, Stop: endpoint.Serve(c.t, handler)}
}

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
		endpoints = append(endpoints, fmt.Sprintf("{addresses: [%s], conditions: {ready: %[2]t, serving: %[2]t}}", pod.IP, pod.Ready))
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
