package admin

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/rollout"
)

const (
	balancerManifest = "{apiVersion: sluice/v1, kind: LoadBalancer, metadata: {name: one}, spec: {ports: [{port: 80, targetPort: web}]}}"
	// The group never has a ready pod, so an operation that waits for one stays under way.
	storedGroup = `{"metadata": {"name": "shop-v000", "uid": "group", "creationTimestamp": "2026-01-01T00:00:00Z",
		"labels": {"sluice.ingress/account": "default", "sluice.ingress/name": "shop-v000", "sluice.ingress/cluster": "shop"}},
		"spec": {"replicas": 1, "template": {"metadata": {"labels": {"load-balancer-one": "true"}}, "spec": {"containers": [{"image": "shop"}]}}}}`
	storedPod = `{"metadata": {"name": "shop-v000-a", "ownerReferences": [{"uid": "group"}]}, "status": {"podIP": "10.0.0.1"}}`
)

// standIn gives the handlers something to answer from. What operations do is tested against a real API server.
type standIn struct {
	mu      sync.Mutex
	service string
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.Header().Set("Content-Type", jsonType)
	items, isList := map[string]string{"replicasets": storedGroup, "pods": storedPod, "services": s.service, "deployments": "", "endpointslices": ""}[path.Base(r.URL.Path)]
	kind := map[string]string{"replicasets": "ReplicaSet", "pods": "Pod", "services": "Service", "deployments": "Deployment", "endpointslices": "EndpointSlice"}[path.Base(r.URL.Path)]
	body, _ := io.ReadAll(r.Body)
	switch {
	case isList:
		version, _, _ := strings.Cut(strings.SplitN(r.URL.Path, "/", 3)[2], "/namespaces/")
		fmt.Fprintf(w, `{"apiVersion": %q, "kind": "%sList", "items": [%s]}`, version, kind, items)
	case r.Method == http.MethodPatch:
		if !r.URL.Query().Has("dryRun") {
			s.service = string(body)
		}
		_, _ = w.Write(body)
	case s.service == "":
		w.WriteHeader(http.StatusNotFound)
	default:
		fmt.Fprint(w, s.service)
	}
}

// withAccount runs a manager whose account leads to a [standIn].
func (f *fixture) withAccount() *fixture {
	server := httptest.NewServer(&standIn{})
	f.t.Cleanup(server.Close)
	kubeconfig := filepath.Join(f.t.TempDir(), "kubeconfig")
	text := fmt.Sprintf("{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	require.NoError(f.t, os.WriteFile(kubeconfig, []byte(text), 0o600))
	manager, err := rollout.New(rollout.Options{
		Accounts: []config.Account{{Name: "default", Kubeconfig: kubeconfig, Namespaces: []string{"default"}}},
		Store:    f.options.Mirror, Log: slog.New(slog.DiscardHandler),
		Traffic: func(context.Context, []string) ([]report.Traffic, error) { return nil, nil },
	})
	require.NoError(f.t, err)
	f.options.Rollouts = manager
	var running sync.WaitGroup
	running.Go(func() { manager.Run(f.t.Context()) })
	f.t.Cleanup(running.Wait)
	return f
}

func TestRolloutsNeedAnAccount(t *testing.T) {
	f := newFixture(t)
	for line, body := range map[string]string{
		"GET /api/v1/servergroups": "", "PUT /api/v1/loadbalancers/one": balancerManifest, "DELETE /api/v1/loadbalancers/one": "",
		"POST /api/v1/operations": `{"type": "enable", "name": "shop-v000"}`,
	} {
		assertReply(t, f.do(line, body), 501, "add a block such as account")
	}
}

func TestClientListsServerGroupsInItsScope(t *testing.T) {
	c := newFixture(t).withAccount().listen("")
	list, err := c.ServerGroups(t.Context())
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	group := list.Items[0]
	assert.Equal(t, "shop-v000", group.Metadata.Name)
	assert.Equal(t, []string{"one"}, group.Spec.LoadBalancers)
	assert.Equal(t, []string{"shop"}, group.Status.Images)

	_, err = c.In(client.Scope{Account: "another"}).ServerGroups(t.Context())
	assert.ErrorContains(t, err, "another")
}

func TestRequestsForOperationsAreReadStrictly(t *testing.T) {
	f := newFixture(t).withAccount()
	for body, want := range map[string]string{
		`{"type": "grow", "name": "a"}`:                                             "type: it must be one of",
		`{"type": "enable", "name": "a", "replica": 1}`:                             `did you mean`,
		`{"type": "enable", "name": "a", "replicas": 1}`:                            "replicas has no effect",
		`{"type": "enable", "name": "../a"}`:                                        "not the name of a Kubernetes object",
		`{"type": "disable", "name": "a", "drainTimeout": 5}`:                       "drainTimeout: it must be text",
		`{"type": "deploy", "name": "a"}`:                                           "a deploy needs spec",
		`{"type": "deploy", "name": "a", "account": "b", "spec": {"account": "c"}}`: "leave one out",
	} {
		assertReply(t, f.do("POST /api/v1/operations", body), 422, want)
	}
	assertReply(t, f.do("POST /api/v1/operations", `{"type": "enable", "name": "a", "namespace": "kube-system"}`), 403, "may not act in")
	assertReply(t, f.do("POST /api/v1/apply", "{apiVersion: sluice/v1, kind: ServerGroup, metadata: {name: a}, spec: {}}"), 422, "sluice rollout deploy -f")
}

func TestALoadBalancerIsWrittenOnlyIfTheRestOfItsRequestIs(t *testing.T) {
	f := newFixture(t).withAccount()
	assertReply(t, f.do("POST /api/v1/apply", balancerManifest+"\n---\n"+routeManifest("a.test", "nonsense")), 422, "route/a.test")
	assertReply(t, f.do("GET /api/v1/loadbalancers/one", ""), 404)
	assertReply(t, f.do("POST /api/v1/apply", strings.Replace(balancerManifest, "80", "0", 1)+"\n---\n"+routeManifest("a.test", site("a"))), 422, "loadbalancer/one")
	assertReply(t, f.do("GET /api/v1/routes/a.test", ""), 404)
	assert.Empty(t, f.options.Rollouts.Operations(scopeIn(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))))
	assertReply(t, f.do("POST /api/v1/apply", balancerManifest+"\n---\n"+routeManifest("a.test", site("a"))), 200, `"kind":"Route"`, `"kind":"LoadBalancer"`)
}
