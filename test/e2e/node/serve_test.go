//go:build e2e && linux

package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/testca"
)

func testHTTP(t *testing.T, s site) {
	reply := s.get(steady.plainURL() + "/a%2Fb?c=d")
	assert.Equal(t, http.StatusOK, reply.status)
	assert.Equal(t, "GET /a%2Fb?c=d ", reply.body)
	assert.Contains(t, s.pods("default", steady.name), reply.pod())
	assert.Equal(t, testbed.ClientAddress, reply.header.Get("App-Forwarded-For"), "the Service keeps client addresses")
	assert.Equal(t, http.StatusNotFound, s.get("http://unknown.test").status)
}

func testTLS(t *testing.T, s site) {
	redirect := s.get("http://" + steady.secureHost() + "/cart?item=1")
	assert.Equal(t, http.StatusPermanentRedirect, redirect.status)
	assert.Equal(t, steady.secureURL()+"/cart?item=1", redirect.header.Get("Location"), "the Service's port, not the container's")

	rotated := app{name: "rotated", replicas: 1}
	s.deploy(rotated)
	next, renewed := testca.New(t), s
	renewed.roots = next.Pool()
	s.Apply(rotated.secret(next.Issue(rotated.secureHost())))
	renewed.awaitServed(rotated)
	_, err := s.once(t.Context(), rotated.secureURL())
	assert.ErrorAs(t, err, new(*tls.CertificateVerificationError), "the old certificate is gone")
	assert.Equal(t, http.StatusOK, s.get(steady.secureURL()).status, "another host keeps its own")
}

func testGRPC(t *testing.T, s site) {
	conn, err := grpc.NewClient("passthrough:///"+steady.secureHost(),
		grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(s.roots, "")),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return s.Dial(ctx, s.https) }),
	)
	require.NoError(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	health := grpc_health_v1.NewHealthClient(conn)

	answer, err := health.Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, answer.GetStatus())

	_, err = health.Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: "unknown"})
	assert.Equal(t, codes.NotFound, status.Code(err), "%v", err)

	stream, err := health.Watch(ctx, &grpc_health_v1.HealthCheckRequest{})
	require.NoError(t, err)
	answer, err = stream.Recv()
	require.NoError(t, err, "a message arrives while its stream is open")
	assert.Equal(t, grpc_health_v1.HealthCheckResponse_SERVING, answer.GetStatus())
}

func testUpstreamService(t *testing.T, s site) {
	balanced := app{name: "balanced", replicas: 1, annotations: "sluice.ingress/upstream: service"}
	s.deploy(balanced)
	hosts := s.admin(s.adminToken(), "hosts")
	podIP := func(a app) string {
		return s.Kubectl("get", "pod", s.get(a.plainURL()).pod(), "--output=jsonpath={.status.podIP}")
	}
	assert.Contains(t, hosts, s.Kubectl("get", "service", balanced.name, "--output=jsonpath={.spec.clusterIP}")+":80")
	assert.NotContains(t, hosts, podIP(balanced)+":")
	assert.Contains(t, hosts, podIP(steady)+":8080")
}

func testStatus(_ *testing.T, s site) { s.awaitStatus(steady, balancerAddress) }

func testHostPorts(t *testing.T, s site) {
	s.enforce("privileged")
	s.upgrade("daemonset/sluice", 1, "kind=DaemonSet", "hostPorts.enabled=true", "hostPorts.https=4443")
	s.http, s.https = testbed.NodeAddress+":80", testbed.NodeAddress+":4443"
	s.awaitServed(steady)
	assert.Equal(t, testbed.ClientAddress, s.get(steady.plainURL()).header.Get("App-Forwarded-For"))
	assert.Equal(t, steady.secureURL()+":4443/cart", s.get("http://"+steady.secureHost()+"/cart").header.Get("Location"))
	s.awaitStatus(steady, testbed.NodeAddress)
}

func (s site) awaitServed(a app) {
	s.t.Helper()
	s.Await(a.name+" is served", func() error {
		reply, err := s.once(s.t.Context(), a.secureURL())
		if err == nil && reply.status != http.StatusOK {
			return fmt.Errorf("it answers %d %q", reply.status, reply.body)
		}
		return err
	})
}

func (s site) awaitStatus(a app, address string) {
	s.t.Helper()
	s.Await("the Ingress's status is "+address, func() error {
		if got := s.Kubectl("get", "ingress", a.name, "--output=jsonpath={.status.loadBalancer.ingress[*].ip}"); got != address {
			return fmt.Errorf("it is %q", got)
		}
		return nil
	})
}

type event struct {
	Type, Message string
	Count         int
}

// events returns those of an application's Ingress.
func (s site) events(a app) []event {
	s.t.Helper()
	var list struct{ Items []event }
	text := s.Kubectl("get", "events", "--field-selector=involvedObject.kind=Ingress,involvedObject.name="+a.name, "--output=json")
	require.NoError(s.t, json.Unmarshal([]byte(text), &list))
	return list.Items
}
