//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

// oldController is what ingress-nginx has put in the cluster.
const oldController = `
{apiVersion: v1, kind: Namespace, metadata: {name: ingress-nginx}}
---
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: nginx}, spec: {controller: k8s.io/ingress-nginx}}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: ingress-nginx, name: ingress-nginx-controller, labels: {app.kubernetes.io/name: ingress-nginx}}
data: {proxy-body-size: 8m}`

func TestSluiceRunsBesideIngressNginx(t *testing.T) {
	cluster := testbed.Start(t)
	r := reporting{cluster, t, cluster.NewAccount("sluice", "sluice")}
	written := func(name string, annotations ...string) string {
		text := annotated(site("default", name, "web"), annotations...)
		return strings.NewReplacer("sluice.ingress/", "nginx.ingress.kubernetes.io/", "Name: sluice", "Name: nginx").Replace(text)
	}
	users := func(name, user string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {auth: '%s:{SHA}W6ph5Mm5Pz8GgiULbPgzG37mj9g='}}", name, user)
	}
	fields := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}, data: {X-From: %[1]s}}", name)
	}
	// The account has the right to write the status, so that only the setting keeps Sluice from it.
	cluster.Apply(documentedRBAC(t), clusterStoreRBAC(t, "sluice"), oldController, `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: maps}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: maps}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: maps}
subjects: [{kind: ServiceAccount, namespace: sluice, name: sluice}]`,
		users("first", "alice"), users("second", "bob"), fields("one"),
		written("admin", "auth-type", "basic", "auth-secret", "first"), written("shop"), written("walled", "enable-modsecurity", "true"),
	)
	deploy(cluster, "default", "web")
	r.setStatus("default", "ingress/walled", `{"loadBalancer": {"ingress": [{"ip": "203.0.113.7"}]}}`)
	version := r.version("walled")

	sluice := r.replica(`compatibility = "ingress-nginx"`, `nginx_configmap = "ingress-nginx/ingress-nginx-controller"`, "write_status = false")
	as := func(user string) int {
		return sluice.Get("admin.test/", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(user+":password"))).Status
	}
	assert.Equal(t, http.StatusOK, as("alice"), "the Secret is read before Sluice is ready")
	assert.Equal(t, []string{"503"}, sluice.answers("walled.test/"))

	// The check needs no more rights than the controller, and can do without those to Secrets.
	result := harness.New(t).Exec("check", "--ingress-nginx", "--cluster", "--kubeconfig", r.kubeconfig)
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `(?s)^configmap/ingress-nginx/ingress-nginx-controller: read.*proxy-body-size.*ingress/default/walled: CLOSED.*3: 2 served, 0 partly served, 1 closed`, result.Stdout)
	assert.NotContains(t, result.Stderr, "warning")
	viewer := cluster.NewAccount("sluice", "viewer")
	cluster.Kubectl("create", "clusterrole", "viewer", "--verb=list", "--resource=ingresses,services,endpointslices")
	cluster.Kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=viewer", "--serviceaccount=sluice:viewer")
	result = harness.New(t).Exec("check", "--ingress-nginx", "--cluster", "--kubeconfig", viewer)
	assert.Contains(t, result.Stdout, "3: 2 served, 0 partly served, 1 closed")
	assert.Contains(t, result.Stderr, "may not list Secrets")

	// Requests go on while edits name objects that Sluice has not read.
	load := sluice.StartLoad("shop.test")
	load.Await(5)
	cluster.Apply(written("shop", "custom-headers", "default/one"))
	harness.Await(t, "the ConfigMap applies", func() bool { return sluice.Get("shop.test/").Fields.Get("X-From") == "one" })
	cluster.Apply(written("shop", "auth-type", "basic", "auth-secret", "second", "satisfy", "any", "allowlist-source-range", "127.0.0.1"))
	harness.Await(t, "the Secret applies", func() bool { return sluice.Get("shop.test/").Fields.Get("X-From") == "" })
	load.Await(5)
	load.Stop()

	cluster.Apply(users("first", "carol"))
	harness.Await(t, "the new user holds", func() bool { return as("carol") == http.StatusOK })
	assert.Equal(t, http.StatusUnauthorized, as("alice"))
	cluster.Kubectl("delete", "secret", "first")
	harness.Await(t, "the route is closed", func() bool { return as("carol") == http.StatusServiceUnavailable })

	r.awaitEvent("walled")
	assert.Len(t, r.events("walled"), 1)
	assert.Regexp(t, `Warning +Skipped .*enable-modsecurity`, cluster.Kubectl("get", "events", "--all-namespaces", "--field-selector=source=sluice"))
	assert.Equal(t, version, r.version("walled"))
	assert.Empty(t, r.addresses("shop"))
	assert.NotContains(t, cluster.Kubectl("get", "ingresses,ingressclasses", "--output=jsonpath={..manager}", "--show-managed-fields"), "sluice")
	leases := cluster.Kubectl("get", "leases", "--all-namespaces", "--selector=sluice.ingress/store", `--output=jsonpath={range .items[*]}{.metadata.namespace}/{.metadata.name} {end}`)
	assert.Regexp(t, `^(sluice/sluice-lease-\S+ ?)+$`, leases, "none can be the old controller's")
}
