package admin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
)

const (
	clusterManifest = `---
{apiVersion: sluice/v1, kind: Cluster, metadata: {name: default}, spec: {config: {
  fqdn_suffix: example.com, ip_whitelist: [192.0.2.1], external_url_scheme: http, external_url_port: 8080, cloudflare_proxied: false}}}
`
	environmentManifest = `---
{apiVersion: sluice/v1, kind: Environment, metadata: {name: lab}, spec: {config: {dedicated_ingress: {class: nginx}}}}
`
	driverManifest = `---
{apiVersion: sluice/v1, kind: Driver, metadata: {name: shop}, spec: {version: "1.0", values: {ID: "{{ .deployment.id }}"}, services: [
  {name: web, scope: external, kind: http, port: 80, selector: {app: web}}, {name: db, scope: internal, kind: tcp, port: 5432}]}}
`
	deploymentManifest = `---
{apiVersion: sluice/v1, kind: Deployment, metadata: {name: shop-lab}, spec: {driver: shop, version: "1.0", environment: lab,
  config: {service_names: {web: www}, services: [{name: web, tls: true}]}}}
`
)

func withDeployment(t *testing.T) *fixture {
	t.Helper()
	f := newFixture(t)
	assertReply(t, f.do("POST /api/v1/apply", deploymentManifest+driverManifest+environmentManifest+clusterManifest), http.StatusOK)
	return f
}

func TestAPutTakesOnlyTheObjectOfItsPath(t *testing.T) {
	f := newFixture(t)
	assertReply(t, f.do("PUT /api/v1/drivers/shop@2.0", driverManifest), http.StatusUnprocessableEntity, "the path names driver/shop@2.0")
	assertReply(t, f.do("PUT /api/v1/environments/default", clusterManifest), http.StatusUnprocessableEntity, "the path names environment/default")
	assertReply(t, f.do("PUT /api/v1/clusters/default", clusterManifest+driverManifest), http.StatusUnprocessableEntity, "one manifest")
	assertReply(t, f.do("GET /api/v1/drivers/shop", ""), http.StatusUnprocessableEntity, "NAME@VERSION")
	assertReply(t, f.do("GET /api/v1/drivers", ""), http.StatusOK, `"items":[]`)
}

func TestAPartOfADeploymentIsWrittenInCamelCaseByItsID(t *testing.T) {
	f := withDeployment(t)
	before, err := f.listen("").Deployment(t.Context(), "shop-lab")
	require.NoError(t, err)
	path := "/api/v1/deployments/" + before.Status.ID

	assertReply(t, f.do("PUT "+path+"/config", `{"envVars": {"someKey": 1}, "services": [{"name": "web", "ingressClass": "private", "fqdnSuffix": "corp.test"}]}`), http.StatusOK)
	assertReply(t, f.do("GET "+path, ""), http.StatusOK,
		`"config":{"env_vars":{"someKey":1},"services":[{"name":"web","ingress_class":"private","fqdn_suffix":"corp.test"}]}`,
		`"serviceIngressOverrides":[{"name":"web","ingressClass":"private","fqdnSuffix":"corp.test","tls":null}]`)
	assertReply(t, f.do("PUT "+path+"/config", `{"ipWhitelist": [], "ip_whitelist": []}`), http.StatusUnprocessableEntity, "given twice")
	assertReply(t, f.do("PUT "+path+"/config", `{}`, `If-Match: "`+before.Metadata.ResourceVersion+`"`), http.StatusPreconditionFailed)
	assertReply(t, f.do("PUT "+path+"/config", `[]`), http.StatusUnprocessableEntity, "a config is a mapping")
	assertReply(t, f.do("PUT /api/v1/deployments/other/config", `{}`), http.StatusNotFound)
	assertReply(t, f.do("GET /api/v1/status", ""), http.StatusOK, "deployment/shop-lab: the override takes the service web out from under ip_whitelist")
}

func TestTheClientChangesAVersionAndClearsAnOverrideAtOnce(t *testing.T) {
	f := withDeployment(t)
	c, ctx := f.listen(""), t.Context()
	_, err := c.Apply(ctx, []byte(strings.NewReplacer(`"1.0"`, `"2.0"`, "external", "internal").Replace(driverManifest)), client.WriteOptions{})
	require.NoError(t, err)

	_, err = c.UpdateDeploymentVersion(ctx, "shop-lab", "2.0", nil, client.WriteOptions{})
	var refusal *client.Error
	require.ErrorAs(t, err, &refusal)
	assert.Equal(t, http.StatusConflict, refusal.StatusCode)
	assert.Equal(t, []string{"SERVICE_INGRESS_OVERRIDE_WOULD_BE_DROPPED", "web"}, []string{refusal.Code, refusal.Details.Service})

	_, err = c.UpdateDeploymentVersion(ctx, "shop-lab", "2.0", &client.DeploymentConfig{}, client.WriteOptions{})
	require.NoError(t, err)
	after, err := c.Deployment(ctx, "shop-lab")
	require.NoError(t, err)
	assert.Equal(t, client.Deployment{Driver: "shop", Version: "2.0", Environment: "lab"}, after.Spec)
}

func TestAVersionChangeKeepsAConfigThatAnotherWritesMeanwhile(t *testing.T) {
	f := withDeployment(t)
	assertReply(t, f.do("POST /api/v1/apply", strings.Replace(driverManifest, `"1.0"`, `"2.0"`, 1)), http.StatusOK)
	other := newReplica(t, f.store.Store)
	f.store.beforeCommit = func() {
		f.store.beforeCommit = nil
		assertReply(t, other.do("PUT /api/v1/deployments/shop-lab/config", `{"env_vars": ["new"]}`), http.StatusOK)
	}
	assertReply(t, f.do("PUT /api/v1/deployments/shop-lab/version", `{"version": "2.0"}`), http.StatusOK)
	assertReply(t, f.do("GET /api/v1/deployments/shop-lab", ""), http.StatusOK, `"version":"2.0"`, `"config":{"env_vars":["new"]}`)
}

func TestADriverIsNotDeletedFromUnderADeploymentThatAnotherCreatesMeanwhile(t *testing.T) {
	f := withDeployment(t)
	assertReply(t, f.do("DELETE /api/v1/deployments/shop-lab", ""), http.StatusOK)
	other := newReplica(t, f.store.Store)
	f.store.beforeCommit = func() {
		f.store.beforeCommit = nil
		assertReply(t, other.do("POST /api/v1/apply", deploymentManifest), http.StatusOK)
	}
	assertReply(t, f.do("DELETE /api/v1/drivers/shop@1.0", ""), http.StatusConflict, "IN_USE", "shop-lab")
}
