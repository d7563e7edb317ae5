//go:build e2e

package console

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

// shopCatalog has a driver whose second version makes the service admin internal.
const shopCatalog = `
{apiVersion: sluice/v1, kind: Cluster, metadata: {name: default}, spec: {config: {fqdn_suffix: example.com}}}
---
{apiVersion: sluice/v1, kind: Environment, metadata: {name: lab}, spec: {cluster: default}}
---
apiVersion: sluice/v1
kind: Driver
metadata: {name: shop}
spec:
  version: "1.9"
  services:
    - {name: web, scope: external, kind: http, port: 8080}
    - {name: admin, scope: external, kind: https, port: 8443}
    - {name: feed, scope: external, kind: tcp, port: 9000}
    - {name: db, scope: internal, kind: http, port: 5984}
  values: {BANNER: "` + hostile + `"}
---
apiVersion: sluice/v1
kind: Driver
metadata: {name: shop}
spec:
  version: "1.10"
  services:
    - {name: web, scope: external, kind: http, port: 8080}
    - {name: admin, scope: internal, kind: https, port: 8443}
`

// unshownConfig is what no form shows, in the API's own spelling. JSON.parse and JSON.stringify would change it.
const unshownConfig = `"ip_whitelist":[],"external_url_port":8443,"cloudflare_proxied":false,` +
	`"components":{"10":1.0,"9":[12345678901234567890,0.10000000000000000001],"__proto__":{"services":"\"},\\"}},` +
	`"env_vars":{"TITLE":"\u003cimg src=x onerror=alert(1)\u003e"}`

func storeShop(t *testing.T, s *harness.Sluice, config string) {
	t.Helper()
	applyManifests(t, s, `{"apiVersion": "sluice/v1", "kind": "Deployment", "metadata": {"name": "shop-lab"},
		"spec": {"driver": "shop", "version": "1.9", "environment": "lab", "config": {`+config+`}}}`)
}

// storedShopConfig returns the text between the braces of the config, since decoding it would hide a rounded number.
func storedShopConfig(t *testing.T, s *harness.Sluice) string {
	t.Helper()
	var spec struct{ Config json.RawMessage }
	require.NoError(t, json.Unmarshal(storedObject(t, s, "Deployment", "shop-lab").Spec, &spec))
	return string(spec.Config[1 : len(spec.Config)-1])
}

// override narrows the view to the fields of one service.
func (b *tab) override(service string) *tab { return b.within("fieldset", service) }

func (b *tab) reviewAndApply(difference ...string) {
	b.t.Helper()
	b.click("Review & apply")
	b.see(difference...)
	b.click("Apply")
	b.awaitNoDialog()
}

func testDeployOverrideAndUpgrade(t *testing.T, cluster *testbed.Cluster, s *harness.Sluice) {
	awaitIngresses := func(want string) {
		t.Helper()
		harness.Await(t, "the Ingresses are "+want, func() bool {
			return want == cluster.Kubectl("get", "ingresses", "-n", "lab", "-o",
				"jsonpath={range .items[*]}{.spec.ingressClassName} {.spec.rules[0].host} [{.spec.tls[*].hosts[*]}];{end}")
		})
	}
	b := open(t, s, "/deployments")
	b.see("No deployments yet")
	b.click("Deploy")
	b.see("There is no Driver yet")
	b.click("Close")
	applyManifests(t, s, shopCatalog)

	b.click("Deploy")
	assert.Equal(t, "1.10", b.value("Version"), "the highest")
	assert.Equal(t, 1, b.count("fieldset"))
	b.fill("Name", hostile)
	b.within(".field", "Name").see(`"` + hostile + `" is not a name of at most 63`)
	b.fill("Name", "shop-lab")
	b.choose("Version", "1.9")
	assert.Equal(t, 2, b.count("fieldset"), "neither an internal nor a tcp service has fields")
	assert.Equal(t, 4, b.count("fieldset [placeholder=inherited]"))
	b.override("admin").fill("Ingress class", "private")
	b.checkLayout("deploy")
	b.reviewAndApply("admin: Ingress class private", "Ingress lab/shop-lab-admin Created", "there is no IngressClass private")
	awaitIngresses("private admin-lab.example.com [];sluice web-lab.example.com [];")
	b.card("Summary").see("Ready")
	b.card("Values").see(hostile)
	b.checkLayout("deployment")

	b.click("Settings")
	networking := b.card("Networking")
	networking.see("web sluice Inherited web-lab.example.com Inherited Off", "admin private Overridden admin-lab.example.com Inherited Off", "feed No Ingress for tcp")
	networking.seeNo("db")
	b.click("Update Settings")
	b.override("admin").fill("FQDN suffix", "corp.example")
	b.override("admin").click("TLS hosts")
	b.click("Review & apply")
	b.see("admin: FQDN suffix inherited corp.example", "admin: TLS hosts not set on", "2 objects left untouched")
	b.within("del", "").see("host: admin-lab.example.com")
	b.within("ins", "").see("host: admin-lab.corp.example")
	b.checkLayout("deployment-review")
	b.click("Apply")
	b.awaitNoDialog()
	networking.see("admin private Overridden admin-lab.corp.example Overridden On")
	b.checkLayout("deployment-settings")
	awaitIngresses("private admin-lab.corp.example [admin-lab.corp.example];sluice web-lab.example.com [];")

	b.click("Upgrade")
	b.choose("Driver version", "1.10")
	b.click("Review & apply")
	b.see("its override would be dropped")
	b.checkLayout("deployment-upgrade")
	b.click("Clear admin")
	b.reviewAndApply("Version 1.9 1.10", "admin: Ingress class private inherited", "Ingress lab/shop-lab-admin Deleted")
	awaitIngresses("sluice web-lab.example.com [];")
	assert.Len(t, s.Logs("object configured", "shop-lab"), 2, "one write for the settings, and one for the version and the override together")

	b.visit("/deployments")
	b.row("shop-lab").see("shop 1.10 lab Ready")
	b.checkLayout("deployments")
	b.click("Deploy")
	b.fill("Name", "shop-lab")
	b.press(kb.Enter)
	b.within(".field", "Name").see("it exists already")
	b.click("Cancel")
	b.click("shop-lab")
	b.click("Delete")
	b.see("Delete shop-lab?")
	b.click("Delete")
	b.see("No deployments yet")
	awaitIngresses("")
}

func TestDeploymentSettings(t *testing.T) {
	s := startSluice(t)
	applyManifests(t, s, shopCatalog)
	shared := open(t, s, "/deployments")
	edit := func(t *testing.T, config string) *tab {
		t.Helper()
		storeShop(t, s, config)
		b := *shared
		b.t = t
		b.visit("/deployments/shop-lab/settings")
		b.click("Update Settings")
		b.see("Service ingress overrides")
		return &b
	}

	t.Run("each bad value has its rule beside it", func(t *testing.T) {
		b := edit(t, unshownConfig)
		b.override("web").fill("FQDN suffix", hostile)
		b.override("admin").fill("Ingress class", "a.-b")
		b.fill("db", "9db")
		b.override("web").within(".field", "FQDN suffix").see(`"` + hostile + `" is not a DNS name: at most 253 characters`)
		b.override("admin").within(".field", "Ingress class").see(`"a.-b" is not the name of a Kubernetes object`)
		b.see(`"9db" is not a name`)
		b.checkLayout("deployment-edit")

		b.fill("db", "")
		b.click("Clear web")
		b.click("Review & apply")
		b.override("admin").awaitFocus("Ingress class")
		assert.Equal(t, 1, b.count("[aria-invalid]"))
		assert.Equal(t, unshownConfig, storedShopConfig(t, s))
	})

	t.Run("what the form does not show is kept", func(t *testing.T) {
		b := edit(t, unshownConfig+`,"service_names":{"gone":"old"},"services":[{"name":"web","tls":false}]`)
		b.override("web").see("Stored as off")
		b.override("admin").fill("Ingress class", "private")
		b.fill("db", "couch")
		b.reviewAndApply("db: Name inherited couch", "Kept as stored: ip_whitelist, external_url_port, cloudflare_proxied, components, env_vars")
		assert.Equal(t, unshownConfig+`,"service_names":{"db":"couch","gone":"old"},`+
			`"services":[{"name":"admin","ingress_class":"private"},{"name":"web","tls":false}]`, storedShopConfig(t, s))
		b.card("Other settings").see("12345678901234567890", hostile)
	})

	t.Run("an override is cleared by its button, or by emptying it", func(t *testing.T) {
		b := edit(t, `"services":[{"name":"admin","ingress_class":"private","tls":true},{"name":"web","fqdn_suffix":"a.test","tls":false}]`)
		b.click("Clear admin")
		assert.Empty(t, b.override("admin").value("Ingress class"))
		b.awaitFocus("Clear admin")
		b.override("web").fill("FQDN suffix", "")
		b.reviewAndApply("web: TLS hosts off not set")
		assert.Empty(t, storedShopConfig(t, s))
	})

	t.Run("a review that is cancelled does nothing", func(t *testing.T) {
		b := edit(t, `"fqdn_suffix":"a.test"`)
		b.click("Review & apply")
		b.see("There is nothing to apply")
		b.override("web").fill("Ingress class", "private")
		b.press(kb.Enter)
		b.see("Review the changes")
		b.press(kb.Enter + kb.Escape)
		assert.Equal(t, "private", b.override("web").value("Ingress class"))
		b.click("Cancel")
		b.awaitNoDialog()
		assert.Equal(t, `"fqdn_suffix":"a.test"`, storedShopConfig(t, s))
	})

	t.Run("a cancel that comes too late does not hide the write", func(t *testing.T) {
		b := edit(t, `"fqdn_suffix":"a.test"`)
		b.override("web").fill("Ingress class", "late")
		b.click("Review & apply")
		b.see("Review the changes")
		b.clickAtOnce("Apply", "Cancel")
		b.awaitNoDialog()
		b.card("Networking").see("web late Overridden")
	})

	t.Run("another user's changes are kept", func(t *testing.T) {
		b := edit(t, `"env_vars":{"N":1}`)
		b.override("admin").fill("Ingress class", "mine")
		storeShop(t, s, `"env_vars":{"N":2},"services":[{"name":"web","tls":true}]`)
		b.click("Review & apply")
		b.see("Someone else has changed this deployment", "admin: Ingress class inherited mine")
		b.seeNo("web: TLS hosts")

		storeShop(t, s, `"components":3,"services":[{"name":"admin","fqdn_suffix":"theirs.test"},{"name":"web","tls":true}]`)
		b.click("Apply")
		b.see("Kept as stored: components")
		assert.NotContains(t, storedShopConfig(t, s), "mine", "the new difference has not been confirmed")
		b.click("Apply")
		b.awaitNoDialog()
		assert.Equal(t, `"components":3,"services":[{"name":"admin","ingress_class":"mine","fqdn_suffix":"theirs.test"},{"name":"web","tls":true}]`, storedShopConfig(t, s))
	})

	t.Run("another user's change of the same field wins", func(t *testing.T) {
		const theirs = `"services":[{"name":"admin","ingress_class":"theirs"}]`
		b := edit(t, `"services":[{"name":"admin","ingress_class":"first"}]`)
		b.override("admin").fill("Ingress class", "mine")
		b.override("web").click("TLS hosts")
		storeShop(t, s, theirs)
		b.click("Review & apply")
		b.override("admin").see("Yours was: mine")
		assert.Equal(t, "theirs", b.override("admin").value("Ingress class"))
		b.reviewAndApply("web: TLS hosts not set on")
		assert.Equal(t, `"services":[{"name":"admin","ingress_class":"theirs"},{"name":"web","tls":true}]`, storedShopConfig(t, s))
	})

	t.Run("an upgrade keeps the rest of the config", func(t *testing.T) {
		b := edit(t, unshownConfig+`,"services":[{"name":"admin","tls":true},{"name":"web","tls":false}]`)
		b.click("Cancel")
		b.click("Upgrade")
		b.click("Clear admin")
		b.choose("Driver version", "1.10")
		b.reviewAndApply("Version 1.9 1.10")
		assert.Equal(t, unshownConfig+`,"services":[{"name":"web","tls":false}]`, storedShopConfig(t, s))
	})

	t.Run("a long list has pages", func(t *testing.T) {
		var manifests strings.Builder
		for i := range 60 {
			fmt.Fprintf(&manifests, `{"apiVersion": "sluice/v1", "kind": "Deployment", "metadata": {"name": "z%02d"}, "spec": {"driver": "shop", "version": "1.9",
				"environment": "lab", "config": {"fqdn_suffix": "z%02[1]d.test", "service_names": {"web": "w%[1]d", "admin": "a%[1]d", "feed": "f%[1]d", "db": "d%[1]d"}}}}`, i)
		}
		applyManifests(t, s, manifests.String())
		b := *shared
		b.t = t
		b.visit("/deployments")
		b.fill("Search deployments", "z")
		b.see("1–50 of 60", "z49")
		b.click("Next")
		b.see("51–60 of 60", "z59")
		b.seeNo("z49")
		b.awaitFocus("Previous") // Next cannot be pressed any more
		b.press(kb.Enter)
		b.see("1–50 of 60")
	})

	t.Run("the read-only token sees no form", func(t *testing.T) {
		b := openAs(t, s, readToken, "/deployments")
		b.fill("Search deployments", hostile)
		b.see("No deployment matches")
		b.awaitNothingToPress()
		b.fill("Search deployments", "WEB-lab")
		b.click("shop-lab")
		b.click("Settings")
		b.card("Networking").see("web-lab.example.com")
		b.awaitNothingToPress()
		b.visit("/deployments/" + hostile)
		b.within("h1", "").see(hostile)
		b.see("is not a name")
	})
}
