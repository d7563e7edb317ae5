package testbed

import (
	"fmt"
	"net"
	"strings"

	"github.com/sluice/sluice/test/internal/harness"
)

// StartTraefik serves the class traefik until the test ends, and returns the address of its entry point "web".
func (c *Cluster) StartTraefik() (address string) {
	c.t.Helper()
	manifests := []string{"{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: traefik}, spec: {controller: traefik.io/ingress-controller}}"}
	// Traefik waits for all its kinds. It decodes them itself, so they need no schema here.
	for kind := range strings.FieldsSeq("IngressRoute IngressRouteTCP IngressRouteUDP Middleware MiddlewareTCP ServersTransport ServersTransportTCP TLSOption TLSStore TraefikService") {
		manifests = append(manifests, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %ss.traefik.io}
spec:
  group: traefik.io
  scope: Namespaced
  names: {plural: %[1]ss, kind: %s}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`,
			strings.ToLower(kind), kind))
	}
	c.Apply(manifests...)
	c.Kubectl("wait", "customresourcedefinitions", "--all", "--for=condition=Established")

	address = harness.ReserveAddress(c.t)
	startProcess(c.t, c.dir, "env", "KUBECONFIG="+c.admin, "traefik", "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		"--entryPoints.web.address="+address, "--entryPoints.websecure.address="+harness.ReserveAddress(c.t),
		"--providers.kubernetesIngress", "--providers.kubernetesCRD", "--providers.providersThrottleDuration=0s")
	harness.Await(c.t, "Traefik listens", func() bool {
		conn, err := new(net.Dialer).DialContext(c.t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}
