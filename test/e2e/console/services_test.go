//go:build e2e

package console

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

func TestServicesAndNodes(t *testing.T) {
	t.Parallel() // it mostly waits for a service to fail
	const hubAddress, nodeAddress = "127.0.1.1", "127.0.1.2"
	join, tunnels := harness.Set("join_token", "the-join-token-of-the-console"), harness.ReserveAddress(t)
	hub := startSluice(t, harness.Block("hub", join, harness.Set("listen", tunnels), harness.Set("bridge_address", hubAddress)))
	b := open(t, hub, "/services")
	b.see("No services yet", "No nodes yet")
	b.checkLayout("services-empty")

	node := harness.Start(t,
		harness.Block("node", join, harness.Set("name", "factory-1"), harness.Set("hub", tunnels), harness.Set("bridge_address", nodeAddress),
			`tags = ["floor", "<b>own</b>"]`, "docker = false"),
		harness.Site("till.test", harness.Respond("the till")),
	)
	b.card("Nodes").row("factory-1").see("Connected", "<b>own</b>")
	port := strings.TrimPrefix(node.HTTP, "127.0.0.1:")

	b.click("New service")
	b.fill("Name", "till")
	b.choose("Type", "agent")
	b.fill("Resource", hostile)
	b.fill("Target port", port)
	b.fill("Tags", "floor\n"+hostile)
	b.click("Save")
	b.within(".field", "Resource").see(strconv.Quote(hostile) + " is not a DNS label")
	b.checkLayout("service-new")
	b.fill("Resource", "factory-1")
	b.click("Save")
	b.card("Services").row("till").see("factory-1:"+port, "10024", hostile, "Ready")
	b.within(".notice", "").see("has no effect")
	b.checkLayout("services")
	reply := harness.Get(t, hubAddress+":10024", "till.test/")
	assert.Equal(t, http.StatusOK, reply.Status)
	assert.Equal(t, "the till", reply.Body)

	b.click("till")
	b.card("Listeners").see("The hub", "factory-1")
	b.checkLayout("service")
	b.click("Edit")
	b.fill("Tags", "mine")
	applyManifests(t, hub, "{kind: Service, metadata: {name: till, namespace: shops, tags: [theirs]}, spec: {type: agent, resource: factory-1, targetPort: "+port+"}}")
	b.click("Save")
	b.see("Someone else has changed this meanwhile")
	b.clickAtOnce("Save", "Cancel")
	b.awaitNoDialog()
	b.within(".alerts", "").see("Someone else has changed this meanwhile")
	b.card("Summary").see("theirs")
	before := storedObject(t, hub, "Service", "till")
	b.click("Edit")
	b.fill("Tags", "theirs\noffice")
	b.click("Save")
	b.card("Summary").see("office")
	after := storedObject(t, hub, "Service", "till")
	assert.JSONEq(t, string(before.Spec), string(after.Spec))
	assert.Equal(t, "shops", after.Metadata.Namespace)
	b.card("Listeners").seeNo("factory-1")

	b.card("Connector").click("factory-1")
	b.click("Edit tags")
	b.fill("Tags", "a=b")
	b.click("Save")
	b.within(".field", "Tags").see("could match no service")
	b.fill("Tags", "office")
	b.click("Save")
	b.see("Tags, set at the hub office")
	b.checkLayout("node")
	b.click("Edit tags")
	b.click("Set the tags here, in place of the node's own")
	b.click("Save")
	b.see("Its own tags floor")

	reader := openAs(t, hub, readToken, "/services")
	for _, page := range [][2]string{{"/services", "till"}, {"/services/till", "Listeners"}, {"/services/nodes/factory-1", "Microservices"}} {
		reader.visit(page[0])
		reader.see(page[1])
		reader.awaitNothingToPress()
	}

	b.click("Delete")
	b.see("1 services depend on it")
	b.click("Cancel")
	storedObject(t, hub, "Node", "factory-1")
	b.click("Delete")
	b.see("Delete factory-1?")
	b.click("Delete")
	b.see("No nodes yet")

	b.click("till")
	b.see("has been removed")
	b.click("Try again")
	hub.AwaitLog("object reconciling", "till")
	b.click("Delete")
	b.see("Delete till?")
	b.click("Delete")
	b.see("No services yet")
}

// It runs alone: its container takes port 8080 on every address, also on those of another test's pods.
func TestANodesMicroserviceBecomesAService(t *testing.T) {
	const hubAddress, nodeAddress = "127.0.2.1", "127.0.2.2"
	// Whenever a network interface comes or goes, Chromium aborts what any tab is loading.
	engine := testbed.StartDocker(t, "--bridge=none")
	engine.RunWeb("checkout", "checkout.test", "--network=host", "--label=com.docker.compose.project=orders", "--label=com.docker.compose.service=checkout")
	join, tunnels := harness.Set("join_token", "the-join-token-of-the-console"), harness.ReserveAddress(t)
	hub := startSluice(t, harness.Block("hub", join, harness.Set("listen", tunnels), harness.Set("bridge_address", hubAddress)))
	harness.Start(t, harness.Block("node", join, harness.Set("name", "shop-1"), harness.Set("hub", tunnels), harness.Set("bridge_address", nodeAddress),
		harness.Set("docker_endpoint", engine.Endpoint())))

	b := open(t, hub, "/services")
	b.card("Nodes").click("shop-1")
	b.card("Microservices").see("orders/checkout")
	b.checkLayout("node-microservices")
	b.click("TCP services")
	b.click("New service")
	b.fill("Name", "checkout")
	b.fill("Resource", "orders/checkout")
	b.fill("Target port", "8080")
	b.click("Save")
	b.card("Services").row("checkout").see("orders/checkout:8080", "Ready")
	assert.Equal(t, "checkout", harness.Get(t, hubAddress+":10024", "checkout.test/").Body)
}
