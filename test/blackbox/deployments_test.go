package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/test/internal/harness"
)

const shopManifests = `
{apiVersion: sluice/v1, kind: Cluster, metadata: {name: default}, spec: {config: {fqdn_suffix: example.com}}}
---
{apiVersion: sluice/v1, kind: Environment, metadata: {name: lab}, spec: {}}
---
apiVersion: sluice/v1
kind: Driver
metadata: {name: shop}
spec:
  version: "1.0"
  services:
    - {name: db, scope: internal, kind: tcp, port: 5432}
    - {name: admin, scope: external, kind: http, port: 8080}
---
{apiVersion: sluice/v1, kind: Driver, metadata: {name: shop}, spec: {version: "2.0"}}
---
apiVersion: styrmin/v1
kind: Deployment
metadata: {name: shop-lab}
spec:
  driver: shop
  version: "1.0"
  environment: lab
  config:
    env_vars: {Z: "on", A: "<&>"}
    services: [{name: admin, ingress_class: private, fqdnSuffix: corp.example, tls: true}]
`

func startWithShop(t *testing.T) *harness.Sluice {
	t.Parallel()
	s := startForCommands(t)
	s.WriteFile("shop.yaml", shopManifests)
	commandOutput(t, s, "apply -f shop.yaml")
	return s
}

func TestDeploymentIsShownAndWhatIsReadAppliesUnchanged(t *testing.T) {
	s := startWithShop(t)
	assert.Contains(t, commandOutput(t, s, "check shop.yaml"), "deployment/shop-lab is valid\n")
	assert.Regexp(t, `shop-lab +\w{12} +shop@1.0 +lab +pending +admin +admin-lab.corp.example\n`, commandOutput(t, s, "get deployments"))
	assert.Regexp(t, `Class: +private \(overridden\)`, commandOutput(t, s, "describe deployment shop-lab"))
	for _, kind := range []string{"clusters", "environments", "drivers", "deployments"} {
		s.WriteFile("read.yaml", commandOutput(t, s, "get -o yaml "+kind))
		assert.Regexp(t, `^(\S+ unchanged\n)+$`, commandOutput(t, s, "apply -f read.yaml"))
	}
}

func TestDeploymentRefusalsHaveTheirCodeAndStoreNothing(t *testing.T) {
	s := startWithShop(t)
	before := commandOutput(t, s, "get deployments -o json")
	const update = "deployments update shop-lab --config "
	for line, want := range map[string]string{
		update + `{"services":[{"name":"web","tls":true}]}`:          `UNKNOWN_SERVICE_INGRESS_OVERRIDE: .*'web'.*\(db, admin\)`,
		update + `{"services":[{"name":"db","tls":true}]}`:           `SERVICE_INGRESS_NOT_BUILT: .*'db'`,
		update + `{"services":[{"name":"admin"},{"name":"admin"}]}`:  `DUPLICATE_SERVICE_NAME: .*'admin'`,
		update + `{"services":[{"name":"admin","ingressClass":""}]}`: `VALIDATION_ERROR: .*'admin'`,
		update + "@config.json":                                      `VALIDATION_ERROR: --config: .*for a file`,
		"deployments update-version shop-lab 2.0":                    `SERVICE_INGRESS_OVERRIDE_WOULD_BE_DROPPED: .*'admin'`,
		"delete driver shop@1.0":                                     `IN_USE: .*shop-lab`,
		"delete driver shop@1.0 --dry-run":                           `IN_USE: .*shop-lab`,
	} {
		result := s.Exec(strings.Fields(line)...)
		assert.Equal(t, 1, result.Code, line)
		assert.Regexp(t, "^error: "+want, result.Stderr)
		assert.Empty(t, result.Stdout, line)
	}
	assert.Equal(t, before, commandOutput(t, s, "get deployments -o json"))
}

func TestDeploymentUpdateByIDWarnsOfWhatItClears(t *testing.T) {
	s := startWithShop(t)
	c, err := client.New(s.Admin, commandsToken)
	require.NoError(t, err)
	d, err := c.Deployment(t.Context(), "shop-lab")
	require.NoError(t, err)

	assert.Contains(t, commandOutput(t, s, "deployments update shop-lab --config {} --dry-run"), "\n+  - host: admin-lab.example.com\n")
	result := s.Exec("deployments", "update-version", d.Status.ID, "2.0", "--config", "{}")
	assert.Zero(t, result.Code)
	assert.Equal(t, "deployment/shop-lab configured\n", result.Stdout)
	assert.Regexp(t, "(?m)^warning: deployment/shop-lab: .* clears the override of admin$", result.Stderr)
	d, err = c.Deployment(t.Context(), d.Status.ID)
	require.NoError(t, err)
	assert.Equal(t, client.Deployment{Driver: "shop", Version: "2.0", Environment: "lab"}, d.Spec)
}

func TestDeploymentIsDeletedWithWhatItUsesAsTheDryRunSays(t *testing.T) {
	s := startWithShop(t)
	rehearsed := commandOutput(t, s, "delete -f shop.yaml --dry-run")
	deleted := commandOutput(t, s, "delete -f shop.yaml")
	assert.Equal(t, 5, strings.Count(deleted, " deleted\n"))
	for line := range strings.Lines(deleted) {
		assert.Contains(t, rehearsed, strings.TrimSpace(line)+" (dry run)\n")
	}
}
