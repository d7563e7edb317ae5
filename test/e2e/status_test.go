//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

const statusLease = `"lease":"kubernetes:status"`

// reporting is a cluster with the documented rights, whose replicas share the store.
type reporting struct {
	*testbed.Cluster

	t          *testing.T
	kubeconfig string
}

func startReporting(t *testing.T) reporting {
	cluster := testbed.Start(t)
	r := reporting{cluster, t, cluster.NewAccount("sluice", "sluice")}
	cluster.Apply(documentedRBAC(t), clusterStoreRBAC(t, "sluice"))
	deploy(cluster, "default", "web")
	return r
}

// replica starts one. The lines go into its kubernetes block.
func (r reporting) replica(lines ...string) controller {
	block := harness.Block("kubernetes", append(lines, "enabled = true", harness.Set("kubeconfig", r.kubeconfig))...)
	c := startStoreReplica(r.t, "kubernetes://sluice", block)
	c.awaitReady()
	return c
}

func (r reporting) add(name, service string) {
	r.Apply(ingress("default", name, name+".test", path("Prefix", "/", service)))
}

func (r reporting) addresses(name string) string {
	return r.Kubectl("get", "ingress", name, "--output=jsonpath={range .status.loadBalancer.ingress[*]}{.ip}{.hostname} {end}")
}

func (r reporting) awaitAddresses(name, want string) {
	r.t.Helper()
	harness.Await(r.t, fmt.Sprintf("%s has the addresses %q", name, want), func() bool { return r.addresses(name) == want })
}

func (r reporting) setStatus(namespace, object, status string) {
	r.Kubectl("patch", object, "--namespace="+namespace, "--subresource=status", "--type=merge", `--patch={"status": `+status+"}")
}

func (r reporting) version(name string) string {
	return r.Kubectl("get", "ingress", name, "--output=jsonpath={.metadata.resourceVersion}")
}

// events returns the UID of each Event of an Ingress.
func (r reporting) events(name string) []string {
	return strings.Fields(r.Kubectl("get", "events", "--field-selector=involvedObject.name="+name, "--output=jsonpath={.items[*].metadata.uid}"))
}

func (r reporting) awaitEvent(name string) {
	r.t.Helper()
	harness.Await(r.t, name+" has an Event", func() bool { return len(r.events(name)) > 0 })
}

func TestTwoReplicasReportAsOne(t *testing.T) {
	r := startReporting(t)
	r.Apply("apiVersion: v1\nkind: Service\nmetadata: {namespace: sluice, name: edge}\nspec: {type: LoadBalancer, ports: [{port: 80}]}")
	const setting, published = `publish_service = "sluice/edge"`, "203.0.113.7 203.0.113.9 edge.example.com"
	first := r.replica(setting)
	first.AwaitLog("holding a lease", statusLease)
	second := r.replica(setting)

	r.add("shop", "web")
	r.add("broken", "missing")
	r.Apply(ingress("default", "twin", "shop.test", path("Prefix", "/", "web")))
	r.Kubectl("create", "ingress", "foreign", "--class=other", "--rule=foreign.test/*=missing:80")
	r.Kubectl("create", "ingress", "skipped", "--class=sluice", "--rule=skipped.test/*=web:80", "--annotation=sluice.ingress/tls=maybe")
	for _, name := range []string{"broken", "twin", "skipped"} {
		r.awaitEvent(name)
	}
	assert.Regexp(t, `Warning +NotServedAsWritten .* sluice .*there is no Service default/missing: create it`, r.Kubectl("describe", "ingress", "broken"))
	assert.Regexp(t, `Warning .*Ingress default/shop claimed those requests first: remove`, r.Kubectl("describe", "ingress", "twin"))
	assert.Regexp(t, `Warning +Skipped .*write one of true, false`, r.Kubectl("describe", "ingress", "skipped"))
	assert.Contains(t, second.Stderr(), "there is no Service default/missing")
	assert.Empty(t, r.addresses("shop"), "the cluster IP does not stand in for a load balancer")
	event := r.events("broken")

	r.setStatus("sluice", "service/edge", `{"loadBalancer": {"ingress": [{"hostname": "edge.example.com"}, {"ip": "203.0.113.9"}, {"ip": "203.0.113.7"}]}}`)
	r.awaitAddresses("shop", published)
	r.awaitAddresses("broken", published)
	version := r.version("shop")

	first.Signal(syscall.SIGTERM)
	first.AwaitExit()
	second.AwaitLog("holding a lease", statusLease)
	r.add("later", "missing")
	r.awaitAddresses("later", published)
	r.awaitEvent("later") // by now, the new holder has offered the older Events again
	assert.Len(t, event, 1)
	assert.Equal(t, event, r.events("broken"))
	assert.Equal(t, version, r.version("shop"))

	r.setStatus("sluice", "service/edge", `{"loadBalancer": {"ingress": null}}`)
	second.AwaitLog("the status of Ingresses stays as it is, because the Service has no address: give it a load balancer, or use publish_address or publish_nodes")
	assert.Equal(t, version, r.version("shop"))
	r.setStatus("sluice", "service/edge", `{"loadBalancer": {"ingress": [{"ip": "2001:db8::1"}]}}`)
	r.awaitAddresses("shop", "2001:db8::1")

	assert.Empty(t, r.addresses("foreign")+r.addresses("skipped"))
	assert.Empty(t, r.events("foreign"))
	assert.Empty(t, r.events("shop"))
}

func TestMissingRightsToReportAreNamedAndOutlasted(t *testing.T) {
	r := startReporting(t)
	const rules = `[{"op": "test", "path": "/rules/1/resources/0", "value": "ingresses/status"}, {"op": "remove", "path": "/rules/3"}, {"op": "remove", "path": "/rules/1"}]`
	r.Kubectl("patch", "clusterrole", "sluice-routes", "--type=json", "--patch="+rules)
	for name, addresses := range map[string]string{
		"a": `{"type": "InternalIP", "address": "10.1.0.1"}, {"type": "ExternalIP", "address": "203.0.113.1"}`,
		"b": `{"type": "InternalIP", "address": "10.1.0.2"}, {"type": "Hostname", "address": "b"}`,
		"c": `{"type": "InternalIP", "address": "10.1.0.3"}`,
	} {
		r.Apply("apiVersion: v1\nkind: Node\nmetadata: {name: " + name + "}")
		r.setStatus("", "node/"+name, `{"addresses": [`+addresses+`]}`)
	}
	runOn := func(readyOnB bool) {
		r.Apply(fmt.Sprintf(`
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {namespace: sluice, name: edge, labels: {kubernetes.io/service-name: edge}}
addressType: IPv4
endpoints: [{addresses: [10.2.0.1], nodeName: a}, {addresses: [10.2.0.2], nodeName: b, conditions: {ready: %t}}]`, readyOnB))
	}
	runOn(true)
	r.add("shop", "missing")

	sluice := r.replica(`publish_nodes = "sluice/edge"`)
	sluice.awaitProblem("Published address", "refuses to show nodes")
	r.Kubectl("create", "clusterrole", "nodes", "--verb=list,watch", "--resource=nodes")
	r.Kubectl("create", "clusterrolebinding", "nodes", "--clusterrole=nodes", "--serviceaccount=sluice:sluice")
	sluice.awaitProblem("Published address", "there is no Service sluice/edge: create it, or correct publish_nodes")
	r.Apply(testbed.Service("sluice", "edge", "http"))
	sluice.awaitProblem("Status of Ingresses", "let Sluice's account patch ingresses/status")
	sluice.awaitProblem("Events", "let Sluice's account create events")
	assert.Contains(t, sluice.Stderr(), "let Sluice's account patch ingresses/status")

	r.Kubectl("create", "role", "report", "--verb=create,patch", "--resource=events,ingresses/status")
	r.Kubectl("create", "rolebinding", "report", "--role=report", "--serviceaccount=sluice:sluice")
	r.awaitEvent("shop")
	r.awaitAddresses("shop", "10.1.0.2 203.0.113.1")
	runOn(false)
	r.awaitAddresses("shop", "203.0.113.1")
	deploy(r.Cluster, "default", "missing")
	sluice.awaitNoProblem()
}
