//go:build e2e && linux

package node

import (
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
)

// testHub has two replicas. The node links to one, so the other has to reach that at its peer address.
func testHub(t *testing.T, s site) {
	s.enableFeatures()
	origin := httptest.NewServer(harness.Named("at the edge"))
	defer origin.Close()
	clusterIP := func(service string) string {
		return s.Kubectl("get", "service", service, "--namespace=sluice", "--output=jsonpath={.spec.clusterIP}")
	}
	// The old pods may still be there, but have no port for this Service.
	var replicas []string
	s.Await("the hub's Service has both replicas", func() error {
		replicas = strings.Fields(s.Kubectl("get", "endpointslices", "--namespace=sluice", "--selector=kubernetes.io/service-name=sluice-hub",
			`--output=jsonpath={.items[?(@.ports)].endpoints[?(@.conditions.ready==true)].addresses[0]}`))
		if len(replicas) != 2 {
			return fmt.Errorf("it has %q", replicas)
		}
		return nil
	})

	edge := harness.Start(t, harness.Block("node", harness.Set("name", "edge"), "docker = false",
		harness.Set("hub", clusterIP("sluice-hub")+":45671"), harness.Set("join_token", s.token("sluice-join"))))
	edge.Env = []string{"SLUICE_SERVER=http://" + replicas[0] + ":7555", "SLUICE_TOKEN=" + s.adminToken()}
	s.Await("the node has joined", func() error {
		if result := edge.Exec("describe", "node", "edge"); result.Code != 0 {
			return fmt.Errorf("%s%s", result.Stderr, edge.Stderr())
		}
		return nil
	})
	edge.WriteFile("service.yaml", fmt.Sprintf(`
apiVersion: sluice/v1
kind: Service
metadata: {name: till}
spec: {type: agent, resource: edge, targetPort: %d, k8sType: ClusterIP, servicePort: 80}`, origin.Listener.Addr().(*net.TCPAddr).Port))
	result := edge.Exec("apply", "-f", "service.yaml", "--wait")
	require.Zero(t, result.Code, result.Stderr)

	s.http = clusterIP("till") + ":80"
	s.Await("kube-proxy leads to the hub", func() error {
		_, err := s.once(t.Context(), "http://till")
		return err
	})
	assert.Equal(t, "at the edge", s.get("http://till").body)
	bridgePort := s.Kubectl("get", "service/till", "--namespace=sluice", "--output=jsonpath={.spec.ports[0].targetPort}")
	for _, replica := range replicas {
		s.http = net.JoinHostPort(replica, bridgePort)
		assert.Equal(t, "at the edge", s.get("http://till").body, replica)
	}

	result = edge.Exec("delete", "service", "till")
	require.Zero(t, result.Code, result.Stderr)
	s.Kubectl("wait", "service/till", "--namespace=sluice", "--for=delete", "--timeout=1m")
}
