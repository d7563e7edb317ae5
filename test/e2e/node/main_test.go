//go:build e2e && linux

// Package node tests Sluice as its chart installs it, on a real node with real pods.
package node

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
)

const (
	chart = "../../../deploy/kubernetes/chart"
	// balancerAddress is what the test, in the part of a cloud, gives Sluice's Service.
	balancerAddress = "203.0.113.10"
)

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

// TestChart shares one release. Each step can run alone, and those that change its shape come last.
func TestChart(t *testing.T) {
	node, ca := testbed.StartNode(t), testca.New(t)
	in := func(t *testing.T) site {
		return site{Node: node.In(t), t: t, ca: ca, entrance: entrance{node, ca.Pool(), balancerAddress + ":80", balancerAddress + ":443"}}
	}
	in(t).install()
	for _, step := range []struct {
		name string
		run  func(*testing.T, site)
	}{
		{"HTTP", testHTTP},
		{"TLS", testTLS},
		{"GRPC", testGRPC},
		{"UpstreamService", testUpstreamService},
		{"Status", testStatus},
		{"NoLostRequest", testNoLostRequest},
		{"Upgrade", testUpgrade},
		{"Hub", testHub},
		{"Rollouts", testRollouts},
		{"HostPorts", testHostPorts},
	} {
		t.Run(step.name, func(t *testing.T) {
			s := in(t)
			defer s.explainFailure()
			step.run(t, s)
		})
	}
}

// site is the cluster with Sluice in it, as one test has it.
type site struct {
	*testbed.Node
	entrance

	t  *testing.T
	ca *testca.CA
}

// entrance is where clients reach Sluice, and whom they trust.
type entrance struct {
	node        *testbed.Node
	roots       *x509.CertPool
	http, https string
}

func (s site) in(t *testing.T) site {
	s.Node, s.t = s.In(t), t
	return s
}

// install returns once [steady] is served. Applications do not wait for Sluice, so they start meanwhile.
func (s site) install() {
	defer s.explainFailure()
	s.Kubectl("create", "namespace", "sluice")
	s.enforce("restricted")
	repository, tag, _ := strings.Cut(testbed.SluiceImage, ":")
	s.Helm("install", "sluice", chart, "--namespace=sluice",
		"--set=image.repository="+repository, "--set=image.tag="+tag, "--set=image.pullPolicy=Never",
		// The defaults leave time for a cloud's load balancer. Here only kube-proxy has to notice.
		"--set=shutdownDelay=5s", "--set=minReadySeconds=0",
	)
	s.Kubectl("patch", "service/sluice", "--namespace=sluice", "--subresource=status", "--type=merge",
		fmt.Sprintf(`--patch={"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, balancerAddress))
	s.deploy(steady)
	s.awaitRollout("sluice", "daemonset/sluice")
}

// enforce sets the Pod Security level of Sluice's namespace.
func (s site) enforce(level string) {
	s.Kubectl("label", "namespace/sluice", "--overwrite", "pod-security.kubernetes.io/enforce="+level)
}

// upgrade changes values of the release, and waits until count new pods have replaced all that it had.
func (s site) upgrade(workload string, count int, values ...string) {
	s.t.Helper()
	old := s.pods("sluice", "sluice")
	s.Helm("upgrade", "sluice", chart, "--namespace=sluice", "--reuse-values", "--set="+strings.Join(values, ","))
	s.awaitRollout("sluice", workload)
	s.Await("Sluice's old pods have exited", func() error {
		pods := s.pods("sluice", "sluice")
		if len(pods) != count || slices.ContainsFunc(pods, func(pod string) bool { return slices.Contains(old, pod) }) {
			return fmt.Errorf("it had %q, and has %q", old, pods)
		}
		return nil
	})
}

// enableFeatures serves several steps, as an upgrade that changes nothing leaves the pods alone.
func (s site) enableFeatures() {
	s.t.Helper()
	s.Helm("upgrade", "sluice", chart, "--namespace=sluice", "--reuse-values", "--set=kind=Deployment,replicas=2,hub.enabled=true,rollouts.enabled=true")
	s.awaitRollout("sluice", "deployment/sluice")
}

func (s site) awaitRollout(namespace, workload string) {
	s.t.Helper()
	s.Kubectl("rollout", "status", workload, "--namespace="+namespace, "--timeout=2m")
}

// pods returns the names of a program's pods, also of those that are terminating.
func (s site) pods(namespace, name string) []string {
	s.t.Helper()
	return strings.Fields(s.Kubectl("get", "pods", "--namespace="+namespace, "--selector=app.kubernetes.io/name="+name, "--output=jsonpath={.items[*].metadata.name}"))
}

func (s site) adminToken() string { return s.token("sluice-admin") }

func (s site) token(secret string) string {
	s.t.Helper()
	token, err := base64.StdEncoding.DecodeString(s.Kubectl("get", "secret/"+secret, "--namespace=sluice", "--output=jsonpath={.data.token}"))
	require.NoError(s.t, err)
	require.NotEmpty(s.t, token)
	return string(token)
}

// admin returns what the admin API of one of Sluice's pods says.
func (s site) admin(token, route string) string {
	s.t.Helper()
	ip := s.Kubectl("get", "pod", s.pods("sluice", "sluice")[0], "--namespace=sluice", "--output=jsonpath={.status.podIP}")
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+net.JoinHostPort(ip, "7555")+"/api/v1/"+route, nil)
	require.NoError(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, response.StatusCode, "%s", body)
	return string(body)
}

// explainFailure is deferred, as kubectl does not run during a test's cleanup.
func (s site) explainFailure() {
	if s.t.Failed() {
		s.t.Log(s.Kubectl("get", "pods", "--all-namespaces", "--output=wide"))
		s.t.Log(s.Kubectl("get", "events", "--all-namespaces", "--field-selector=type=Warning"))
		s.t.Log(s.Kubectl("logs", "--namespace=sluice", "--selector=app.kubernetes.io/name=sluice", "--prefix", "--tail=50", "--ignore-errors"))
	}
}
