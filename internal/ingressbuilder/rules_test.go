package ingressbuilder

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/ingressbuilder/internal/build"
	"github.com/sluice/sluice/internal/managed"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/replica"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/memory"
)

func object(kind, name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: sluice/v1, kind: %s, metadata: {name: %s}, spec: {%s}}\n", kind, name, spec)
}

func clusterWith(config string) string { return object("Cluster", "default", "config: {"+config+"}") }

// driver has the service web, and then those given.
func driver(version string, services ...string) string {
	all := append([]string{"{name: web, scope: external, kind: http, port: 80}"}, services...)
	return object("Driver", "shop", fmt.Sprintf("version: %q, services: [%s]", version, strings.Join(all, ", ")))
}

func service(name, scope, kind string) string {
	return fmt.Sprintf("{name: %s, scope: %s, kind: %s, port: 80, selector: {app: %[1]s}}", name, scope, kind)
}

func deployment(version, config string) string {
	return object("Deployment", "shop-lab", fmt.Sprintf("driver: shop, version: %q, environment: lab, config: {%s}", version, config))
}

type fixture struct {
	*Builder
	t        *testing.T
	registry *manifest.Registry
}

func emptyFixture(t *testing.T, options Options) fixture {
	t.Helper()
	options.Log = slog.New(slog.DiscardHandler)
	options.Store = replica.NewMirror(memory.New(), "test", "", options.Log)
	b := New(options)
	return fixture{b, t, manifest.NewRegistry(options.Store, b.Kinds()...)}
}

// newFixture has the deployment shop-lab of version 1, with that config.
func newFixture(t *testing.T, config string) fixture {
	t.Helper()
	f := emptyFixture(t, Options{})
	f.apply(
		clusterWith("fqdn_suffix: example.com"), object("Environment", "lab", ""), deployment("1", config),
		driver("1", service("admin", "external", "https"), service("db", "internal", "http"), service("mqtt", "external", "tcp"), service("dns", "external", "udp")),
	)
	return f
}

func (f fixture) try(options manifest.Options, manifests ...string) (manifest.Outcome, error) {
	objects, err := manifest.Parse([]byte(strings.Join(manifests, "")))
	if err != nil {
		return manifest.Outcome{}, err
	}
	return f.registry.Apply(f.t.Context(), objects, options)
}

// apply returns the warnings.
func (f fixture) apply(manifests ...string) string {
	f.t.Helper()
	outcome, err := f.try(manifest.Options{}, manifests...)
	require.NoError(f.t, err)
	return strings.Join(outcome.Warnings, "\n")
}

// refused also checks that nothing is stored.
func (f fixture) refused(code manifest.Code, message string, manifests ...string) manifest.Details {
	f.t.Helper()
	before := f.options.Store.Health().Head.Revision
	_, err := f.try(manifest.Options{}, manifests...)
	var refusal *manifest.Error
	require.ErrorAs(f.t, err, &refusal, manifests)
	assert.Equal(f.t, code, refusal.Code, err)
	assert.Contains(f.t, err.Error(), message)
	assert.Equal(f.t, before, f.options.Store.Health().Head.Revision)
	return refusal.Details
}

func (f fixture) read() (config string, status managed.DeploymentStatus) {
	f.t.Helper()
	o, err := f.registry.Get(managed.DeploymentKind, "shop-lab", nil)
	require.NoError(f.t, err)
	var spec writtenDeployment
	require.NoError(f.t, json.Unmarshal(o.Spec, &spec))
	require.NoError(f.t, json.Unmarshal(o.Status, &status))
	return string(spec.Config), status
}

func (f fixture) config() string {
	config, _ := f.read()
	return config
}

func TestTheValuesOfAnOverrideFollowTheirRules(t *testing.T) {
	f := newFixture(t, "")
	long := strings.Repeat("a", 63)
	for field, values := range map[string]struct{ good, bad []string }{
		"ingress_class": {
			[]string{"a", "0", "a-b.c", strings.Repeat("a", 253)},
			[]string{"", "A", "a.-b", "a-.b", "-a", "a.", "a..b", "a_b", "a b", "a\n", strings.Repeat("a", 254)},
		},
		"fqdn_suffix": {
			[]string{"a", "0.a-b.c", long + ".example"},
			[]string{"", "A.com", ".a", "a.", "a..b", " a", "a\n", "a-.b", "*.a", "ü.example", long + "a.example", strings.Repeat(long+".", 3) + long[:62]},
		},
	} {
		for _, value := range values.good {
			f.apply(deployment("1", fmt.Sprintf("services: [{name: admin, %s: %q}]", field, value)))
		}
		for _, value := range values.bad {
			rows := fmt.Sprintf("services: [{name: web, tls: true}, {name: admin, %s: %q}]", field, value)
			assert.Equal(t, "admin", f.refused(manifest.Invalid, "services[1]."+field+": service 'admin'", deployment("1", rows)).Service)
			f.refused(manifest.Invalid, "spec.config."+field, clusterWith(fmt.Sprintf("%s: %q", field, value)))
		}
	}
}

func TestAnOverrideNeedsAServiceWithAnIngress(t *testing.T) {
	f := newFixture(t, "")
	f.refused(UnknownService, "service 'shop': the driver shop@1 does not declare it: name one of its services (web, admin, db, mqtt, dns)",
		deployment("1", "service_names: {web: shop}, services: [{name: shop, tls: false}]"))
	f.refused(DuplicateService, "service 'web'", deployment("1", "services: [{name: web}, {name: web, tls: true}]"))
	for name, want := range map[string]string{"db": "internal http", "mqtt": "external tcp", "dns": "external udp"} {
		details := f.refused(IngressNotBuilt, "does not build its Ingress and the override has no effect", deployment("1", "services: [{name: "+name+", tls: true}]"))
		assert.Equal(t, name+" "+want, details.Service+" "+details.Scope+" "+details.Kind)
	}
}

func TestNoOverrideIsDroppedByAnotherVersionOrAnEditedDriver(t *testing.T) {
	const override = "services: [{name: admin, tls: true}]"
	const remedy = "Clear the override of 'admin' in the same request, or keep a driver version that declares it external with kind 'http' or 'https'."
	for _, services := range [][]string{nil, {service("admin", "internal", "http")}, {service("admin", "external", "tcp")}} {
		f := newFixture(t, override)
		f.apply(driver("2", services...))
		f.refused(OverrideDropped, remedy, deployment("2", ""))
		f.refused(OverrideDropped, remedy, deployment("2", override))
		assert.Equal(t, "driver/shop@1", f.refused(OverrideDropped, "in deployment/shop-lab", driver("1", services...), deployment("1", override)).Object)

		f.apply(driver("1", services...), deployment("1", "services: [{name: admin}]"))
		f.apply(driver("3", service("admin", "external", "http")), deployment("3", override))
		f.apply(deployment("2", "services: []"))
	}
}

func TestAConfigReplacesTheStoredOneUnlessItIsEmpty(t *testing.T) {
	f := newFixture(t, "components: [a], services: [{name: web, tls: false}, {name: gone, tls: null}, {name: admin, fqdnSuffix: a.test}]")
	const stored = `{"components":["a"],"services":[{"name":"admin","fqdn_suffix":"a.test"},{"name":"web","tls":false}]}`
	_, first := f.read()
	assert.JSONEq(t, stored, f.config())

	for _, spec := range []string{"", ", config: {}", ", config: null"} {
		assert.NotContains(t, f.apply(object("Deployment", "shop-lab", `driver: shop, version: "1", environment: lab`+spec)), "clears")
		assert.JSONEq(t, stored, f.config())
	}
	assert.Contains(t, f.apply(deployment("1", "env_vars: {A: b}")), "clears the override of admin, web")
	assert.JSONEq(t, `{"env_vars":{"A":"b"}}`, f.config())

	f.apply(deployment("1", "services: [{name: web, tls: true}]"))
	assert.NotContains(t, f.apply(deployment("1", "services: []")), "clears")
	assert.JSONEq(t, `{}`, f.config())

	f.apply(deployment("1", "ingress_class: nginx"))
	f.apply(deployment("1", "ingress_class: null"))
	assert.JSONEq(t, `{}`, f.config())
	f.refused(manifest.Invalid, `did you mean "ip_whitelist"`, deployment("1", "ip_whitelst: []"))

	f.apply(object("Environment", "other", ""), strings.Replace(deployment("1", ""), "environment: lab", "environment: other", 1))
	_, moved := f.read()
	assert.Equal(t, first.ID, moved.ID)
}

func TestAnAllowListThatCannotBeEnforcedIsRefusedAtEveryLevel(t *testing.T) {
	f := newFixture(t, "ingress_class: tailscale")
	const list, cannot = "ip_whitelist: [192.0.2.0/24]", "the class tailscale cannot enforce ip_whitelist"
	f.refused(manifest.Invalid, cannot, deployment("1", "ingress_class: tailscale, "+list))
	f.refused(manifest.Invalid, "environment/lab: in deployment/shop-lab", object("Environment", "lab", "config: {"+list+"}"))
	f.refused(manifest.Invalid, "cluster/default: in deployment/shop-lab", clusterWith("fqdn_suffix: example.com, "+list))
	for _, bad := range []string{"", "192.0.2.0/33", "example.com", `fe80::1%"x`, " 192.0.2.1"} {
		f.refused(manifest.Invalid, "ip_whitelist[0]", deployment("1", fmt.Sprintf("ip_whitelist: [%q]", bad)))
	}

	// Clearing is accepted all the same, and the service is then not published.
	escaped := f.apply(deployment("1", "ingress_class: tailscale, "+list+", services: [{name: web, tls: true}, {name: admin, tls: true}]"))
	assert.Contains(t, escaped, "the override takes the service admin out from under ip_whitelist")
	assert.Contains(t, f.apply(deployment("1", "ingress_class: tailscale, "+list+", services: [{name: web, tls: true}]")), cannot)
	_, status := f.read()
	assert.Equal(t, managed.Failing, status.State)
	assert.Nil(t, status.DeployedServices[1].IngressName)
}

func TestAClassWithoutAnIngressClassIsWarnedOfOnEveryApply(t *testing.T) {
	f := newFixture(t, "")
	f.classes.Store(&build.Classes{Own: "sluice", Controllers: map[string]string{"sluice": "sluice.ingress/controller"}})
	assert.NotContains(t, f.apply(deployment("1", "")), "IngressClass")
	for range 2 {
		assert.Contains(t, f.apply(deployment("1", "services: [{name: web, ingress_class: privat}]")), "there is no IngressClass privat")
	}
}

func TestTwoServicesCannotShareAHostOrAnObject(t *testing.T) {
	f := newFixture(t, "")
	second := func(environment, config string) string {
		return object("Deployment", "second", fmt.Sprintf(`driver: shop, version: "2", environment: %s, config: {%s}`, environment, config))
	}
	f.apply(driver("2"), object("Environment", "other", "namespace: lab"))
	f.refused(manifest.NameTaken, "the deployment shop-lab has the host web-lab.example.com already", second("lab", ""))
	f.refused(manifest.NameTaken, "two of its services would get the host admin-lab.example.com", deployment("1", "service_names: {web: admin}"))
	f.refused(manifest.NameTaken, "Service lab/db", strings.Replace(second("other", "service_names: {admin: b, mqtt: c, dns: d}"), `"2"`, `"1"`, 1))
	f.refused(manifest.NameTaken, "Ingress lab/shop-lab-web",
		driver("3", service("lab-web", "external", "http")), object("Deployment", "shop", `driver: shop, version: "3", environment: other`))

	// A change above them can cause it too, and one request can swap hosts.
	f.apply(second("lab", "fqdn_suffix: b.test"))
	f.refused(manifest.NameTaken, "cluster/default: in deployment/shop-lab", clusterWith("fqdn_suffix: b.test"))
	f.apply(clusterWith("fqdn_suffix: b.test"), second("lab", "fqdn_suffix: example.com"))
}

func TestWhatIsReferredToMustExistAndCannotBeDeleted(t *testing.T) {
	f := newFixture(t, "")
	f.refused(manifest.Invalid, "spec.driver: there is no driver shop@9", deployment("9", ""))
	f.refused(manifest.Invalid, "spec.environment: there is no environment lba", strings.Replace(deployment("1", ""), "t: lab", "t: lba", 1))
	f.refused(manifest.Invalid, "spec.cluster: there is no cluster other", object("Environment", "lab", "cluster: other"))
	f.refused(manifest.Invalid, "the service web gets no host", clusterWith(""))

	inOrder := [][2]string{{"Deployment", "shop-lab"}, {"Driver", "shop@1"}, {"Environment", "lab"}, {"Cluster", "default"}}
	for _, used := range inOrder[1:] {
		_, err := f.registry.Delete(t.Context(), used[0], used[1], manifest.Options{})
		var refusal *manifest.Error
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, manifest.InUse, refusal.Code)
	}
	for _, unused := range inOrder {
		_, err := f.registry.Delete(t.Context(), unused[0], unused[1], manifest.Options{})
		require.NoError(t, err)
	}
}

func TestADriverIsChecked(t *testing.T) {
	f := newFixture(t, "")
	withValue := func(text string) string {
		return strings.Replace(driver("1"), "spec: {", fmt.Sprintf("spec: {values: {A: %q}, ", text), 1)
	}
	for text, want := range map[string]string{
		driver(""):                                                                  "spec.version: it is required",
		driver("1@2"):                                                               "is not a version",
		object("Driver", "shop", "version: 1.0"):                                    "spec.version: it must be text",
		driver("1", service("a", "public", "http")):                                 "services[1].scope",
		driver("1", service("a", "external", "grpc")):                               "services[1].kind",
		driver("1", service("1a", "external", "http")):                              "starts with a letter",
		driver("1", "{name: a, scope: internal, kind: tcp}"):                        "services[1].port",
		driver("1", "{name: a, scope: internal, kind: tcp, port: 1, selector: {}}"): "would select no pod",
		withValue("{{ .services"):                                                   "spec.values.A",
		withValue(`{{ index .services "wbe" }}`):                                    `there is no "wbe"`,
		withValue(`{{ .services.web.url }}`):                                        `no entry for key "url"`,
		withValue(`{{ range 1000000000 }}{{ end }}`):                                "range can go only over .services",
		withValue(`{{ define "a" }}{{ end }}{{ template "a" }}`):                    "cannot call a template",
		withValue(`{{ "\xff" }}`):                                                   "is not UTF-8",
		withValue(`{{ $a := "` + strings.Repeat("a", 10_000) + `" }}` + strings.Repeat(`{{ $b := js $a }}`, 100)): "more than 1 MiB",
		withValue(`{{ printf "%999999d" 1 }}`):                                      "at most two digits",
		withValue(`{{ $a := "a" }}` + strings.Repeat(`{{ $a = print $a $a }}`, 40)): "more than 256 KiB",
	} {
		f.refused(manifest.Invalid, want, text)
	}
	f.refused(DuplicateService, "service 'web'", driver("1", service("web", "internal", "tcp")))
}

func TestAnEnvironmentLiesInTheWatchedNamespaces(t *testing.T) {
	f := emptyFixture(t, Options{Kubernetes: &config.Kubernetes{IngressClass: "sluice", Namespaces: []string{"shop"}}})
	f.apply(clusterWith(""), object("Environment", "lab", "namespace: shop"))
	f.refused(manifest.Invalid, "add it to namespaces", object("Environment", "lab", ""))
}

func TestOfflineWhatIsOutOfSightIsOnlyAWarning(t *testing.T) {
	f := emptyFixture(t, Options{Offline: true})
	assert.Contains(t, f.apply(deployment("1", "services: [{name: x, tls: true}]")), "not checked against the driver shop@1")
	f = emptyFixture(t, Options{Offline: true})
	f.refused(UnknownService, "'x'", driver("1"), deployment("1", "services: [{name: x, tls: true}]"))
	assert.Contains(t, f.apply(driver("1"), deployment("1", ""), object("Environment", "lab", ""),
		clusterWith("fqdn_suffix: a.test, ingress_class: inner, ip_whitelist: [192.0.2.1]")), "cannot enforce")
}

func TestADryRunShowsTheObjectsAndTheirDifference(t *testing.T) {
	f := newFixture(t, "")
	outcome, err := f.try(manifest.Options{DryRun: true}, deployment("1", "service_names: {admin: staff}"))
	require.NoError(t, err)
	shown := map[string]manifest.Preview{}
	for _, o := range outcome.Objects {
		shown[fmt.Sprint(o.Kind, " ", o.Name, " ", o.Action)] = o
	}
	assert.Len(t, shown, 7)
	assert.Contains(t, shown["Ingress shop-lab-admin configured"].Diff, "\n-  - host: admin-lab.example.com\n+  - host: staff-lab.example.com\n")
	assert.Contains(t, shown["Ingress shop-lab-admin configured"].Diff, "\n kind: Ingress\n")
	assert.Contains(t, string(shown["Ingress shop-lab-web unchanged"].Object), `"host":"web-lab.example.com"`)
	assert.Contains(t, shown["Service staff created"].Diff, "+kind: Service")
	assert.Contains(t, shown["Service admin deleted"].Diff, "-kind: Service")
	assert.JSONEq(t, `{}`, f.config())
}

func TestADeploymentThatCannotBeReadIsNotTakenForDeleted(t *testing.T) {
	f := newFixture(t, "")
	d := f.options.Store.Get(store.Key{Kind: deploymentDocument, Name: "shop-lab"})
	onRecord, err := records().Put(store.Document{Key: records().Key("shop-lab")}, record{Builder: "sluice"})
	require.NoError(t, err)
	_, err = f.options.Store.Commit(t.Context(), onRecord, store.Write{Key: d.Key, Version: d.Version, Data: []byte(`{"schema": 2, "body": {}}`)})
	require.NoError(t, err)

	assert.True(t, f.catalog().tasks()["shop-lab"].held)
	assert.Contains(t, strings.Join(f.Warnings(), "\n"), "its objects are left as they are")
}

func TestWritersOfOneReplicaDoNotCrowdEachOtherOut(t *testing.T) {
	f := newFixture(t, "")
	var writers sync.WaitGroup
	for i := range 40 {
		writers.Go(func() {
			_, err := f.try(manifest.Options{}, object("Environment", fmt.Sprint("e", i), ""))
			assert.NoError(t, err)
		})
	}
	writers.Wait()
}

func TestWhatIsKeptCanBeReadAndAppliedAgain(t *testing.T) {
	f := newFixture(t, "components: [{name: z, id: 9007199254740993}]")
	assert.Contains(t, f.config(), `[{"id":9007199254740993,"name":"z"}]`)

	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	f.apply(deployment("1", "components: "+nested(maxKeptDepth)))
	f.refused(manifest.Invalid, "spec.config.components: it nests over 32 levels", deployment("1", "components: "+nested(maxKeptDepth+1)))
	f.refused(manifest.Invalid, `spec.config.env_vars: duplicate field "A"`, deployment("1", "env_vars: {A: b, A: c}"))
	f.refused(manifest.Invalid, "a number that is too large",
		`{"apiVersion": "sluice/v1", "kind": "Cluster", "metadata": {"name": "a"}, "spec": {"config": {"env_vars": [1e999]}}}`)
}

func TestLeavingOutAnAllowListIsWarnedOf(t *testing.T) {
	const list = "ip_whitelist: [192.0.2.0/24]"
	f := newFixture(t, list)
	assert.NotContains(t, f.apply(deployment("1", "")), "ip_whitelist")
	assert.Contains(t, f.apply(deployment("1", "services: []")), "has no ip_whitelist, so it removes the deployment's own (192.0.2.0/24)")
	f.apply(deployment("1", list))
	assert.NotContains(t, f.apply(deployment("1", "ip_whitelist: []")), "ip_whitelist")
}

func TestClearingIsAcceptedThoughItDropsWhatIsOnlyKept(t *testing.T) {
	f := newFixture(t, "env_vars: {A: b}, services: [{name: web, fqdn_suffix: a.test}, {name: admin, fqdn_suffix: a.test}]")
	f.apply(clusterWith(""))
	assert.Contains(t, f.apply(deployment("1", "services: []")), "the service web gets no host")
}

func TestAMissingDriverCannotBeSwappedForAnother(t *testing.T) {
	f := newFixture(t, "")
	d := f.options.Store.Get(store.Key{Kind: driverDocument, Name: "shop@1"})
	_, err := f.options.Store.Commit(t.Context(), store.Write{Key: d.Key, Version: d.Version, Op: store.Delete})
	require.NoError(t, err)
	f.refused(manifest.Invalid, "there is no driver shop@9", deployment("9", ""))
}

func TestADryRunSaysWhereItStopsShowing(t *testing.T) {
	f := newFixture(t, "")
	value := fmt.Sprintf(`{{ $a := %q }}`, strings.Repeat("a", 50_000)) + strings.Repeat("{{ $a }}", 5)
	manifests := []string{object("Driver", "large", fmt.Sprintf(`version: "1", values: {A: %q}`, value))}
	for i := range 40 {
		manifests = append(manifests, object("Deployment", fmt.Sprintf("d%02d", i), `driver: large, version: "1", environment: lab`))
	}
	outcome, err := f.try(manifest.Options{DryRun: true}, manifests...)
	require.NoError(t, err)
	assert.Len(t, outcome.Results, 41)
	assert.Len(t, outcome.Objects, 34)
	assert.Contains(t, strings.Join(outcome.Warnings, "\n"), "deployment/d34: its objects and those of 5 more deployments were checked but are not shown")
}

func TestAConfigThatComesBackIsPendingAgain(t *testing.T) {
	f := newFixture(t, "ingress_class: first")
	done, err := records().Put(store.Document{Key: records().Key("shop-lab")}, record{Builder: "sluice", Inputs: f.catalog().built["shop-lab"].digest})
	require.NoError(t, err)
	_, err = f.options.Store.Commit(t.Context(), done)
	require.NoError(t, err)
	_, status := f.read()
	require.Equal(t, managed.Ready, status.State)

	f.apply(deployment("1", "ingress_class: second"))
	f.apply(deployment("1", "ingress_class: first"))
	_, status = f.read()
	assert.Equal(t, managed.Pending, status.State)
}
