//go:build e2e

package console

import (
	"encoding/json"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/servergroup"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

func podOf(image string) json.RawMessage {
	return json.RawMessage(`{"spec": {"containers": [{"name": "app", "image": "` + image + `"}]}}`)
}

// startDeploy starts the next group of the cluster shop, as another user would.
func startDeploy(t *testing.T, api *client.Client, image string) (id string) {
	t.Helper()
	spec := &servergroup.Spec{
		Scope: servergroup.Scope{Namespace: "lab"}, Settings: servergroup.Settings{Strategy: servergroup.BlueGreen}, LoadBalancers: []string{"front"},
		Template: podOf(image),
	}
	operation, err := api.StartOperation(t.Context(), client.OperationRequest{Type: servergroup.Deploy, Name: "shop", Spec: spec}, client.WriteOptions{})
	require.NoError(t, err)
	return operation.ID
}

func awaitSuccess(t *testing.T, api *client.Client, id string) {
	t.Helper()
	harness.Await(t, "the operation has succeeded", func() bool {
		operation, err := api.Operation(t.Context(), id)
		require.NoError(t, err)
		require.Empty(t, operation.Error)
		return operation.State == servergroup.Succeeded
	})
}

// carryOut confirms once that step is planned, and follows the operation to its success.
func (b *tab) carryOut(action, step string) {
	b.t.Helper()
	b.within(".plan", "").see(step)
	b.click(action)
	b.within(".outcome", "").see("Succeeded")
	b.click("Close")
}

func testServerGroups(t *testing.T, cluster *testbed.Cluster, s *harness.Sluice) {
	api := apiOf(t, s).In(client.Scope{Namespace: "lab"})
	assertGroups := func(want string) {
		t.Helper()
		assert.Equal(t, want, cluster.Kubectl("get", "replicasets", "-n", "lab", "-o",
			"jsonpath={range .items[*]}{.spec.replicas} {.spec.template.metadata.labels.load-balancer-front};{end}"))
	}
	operations := func() int {
		t.Helper()
		list, err := api.Operations(t.Context())
		require.NoError(t, err)
		return len(list.Items)
	}
	b := open(t, s, "/servergroups?namespace=lab")
	b.see("No server groups yet")
	applyManifests(t, s, "{apiVersion: sluice/v1, kind: LoadBalancer, metadata: {name: front}, spec: {namespace: lab, ports: [{port: 80}]}}")
	awaitSuccess(t, api, startDeploy(t, api, hostile))
	awaitSuccess(t, api, startDeploy(t, api, "shop:2"))
	shop := b.card("shop")
	shop.see("shop-v001 Enabled shop:2 1 of 1", "shop-v000 Disabled "+hostile)
	b.checkLayout("servergroups")

	before := operations()
	for name, step := range map[string]string{"Enable shop-v000": "enable shop-v000", "Resize shop-v001": "resize shop-v001 to 1", "Roll back shop": "disable shop-v001"} {
		b.click(name)
		b.within(".plan", "").see(step)
		b.press(kb.Escape)
		b.awaitNoDialog()
	}
	b.click("Enable shop-v000")
	b.see("enable shop-v000")
	b.clickAtOnce("Enable", "Cancel") // while the plan is being checked
	b.click("Disable shop-v001")
	b.see("shop-v001 is the last enabled group", "without a ready pod: enable another first, or tick the box below")
	b.click("Disable")
	b.click("Cancel")
	assert.Equal(t, before, operations(), "after what was cancelled or refused")

	b.click("Resize shop-v001")
	b.fill("Pods", "-1")
	b.see("give a number from 0 to")
	b.fill("Pods", "3")
	b.see("resize shop-v001 to 3")
	b.checkLayout("servergroup-resize")
	b.carryOut("Resize", "resize shop-v001 to 3")
	assertGroups("1 false;3 true;")
	shop.row("shop-v001").see("3 of 3")

	// Another user changes what the plan rests on.
	b.click("Roll back shop")
	b.see("resize shop-v000 to 3")
	resize, err := api.StartOperation(t.Context(), client.OperationRequest{
		Type: servergroup.Resize, Name: "shop-v001", Scope: servergroup.Scope{Namespace: "lab"}, Replicas: new(int32(2)),
	}, client.WriteOptions{})
	require.NoError(t, err)
	awaitSuccess(t, api, resize.ID)
	b.click("Roll back")
	b.see("These steps are new")
	b.checkLayout("servergroup-rollback")
	assertGroups("1 false;2 true;")
	b.carryOut("Roll back", "resize shop-v000 to 2")
	assertGroups("2 true;2 false;")

	b.click("Roll back shop")
	b.see("none before shop-v000: choose one of shop-v001")
	b.click("Cancel")

	b.click("Disable shop-v000")
	b.click("Go on, even if a load balancer is left without pods")
	b.carryOut("Disable", "disable shop-v000")
	assertGroups("2 false;2 false;")
	b.awaitFocus("Enable shop-v000")

	b.click("shop-v001")
	b.card("Pods").see("shop-v001-", "Ready", "10.244.")
	b.click("Enable shop-v001")
	b.carryOut("Enable", "enable shop-v001")
	assertGroups("2 false;2 true;")
	b.card("Summary").see("Enabled")
	b.checkLayout("servergroup")

	broken := "Deploy shop: operation " + startDeploy(t, api, testbed.BrokenImage)
	reader := openAs(t, s, readToken, "/servergroups?namespace=lab")
	reader.card("shop").see("shop-v002")
	reader.row("Running").click(broken)
	reader.see("Running wait until the pods of shop-v002 are ready Waiting for 1 ready pods")
	reader.seeNo("Stop")
	reader.awaitNothingToPress()

	b.visit("/servergroups")
	b.click("Resize shop-v001")
	b.see("is still under way: follow or stop it under Operations")
	b.click("Cancel")
	b.row("Running").click(broken)
	b.see("Waiting for")
	b.checkLayout("operation")
	b.click("Stop…")
	b.click("Stop it")
	b.within(".outcome", "").see("Rolled back")
	b.within("[role=alert]", "").see("cancelled")
	b.checkLayout("operation-failed")
	b.click("Close")
	shop.row("shop-v002").see("Disabled Failed")
}

func testRollingGroups(t *testing.T, cluster *testbed.Cluster, s *harness.Sluice) {
	api := apiOf(t, s)
	for _, image := range []string{"blog:1", "blog:2"} {
		spec := &servergroup.Spec{Scope: servergroup.Scope{Namespace: "press"}, Settings: servergroup.Settings{Strategy: servergroup.Rolling}, Template: podOf(image)}
		operation, err := api.StartOperation(t.Context(), client.OperationRequest{Type: servergroup.Deploy, Name: "blog", Spec: spec}, client.WriteOptions{})
		require.NoError(t, err)
		awaitSuccess(t, api, operation.ID)
	}
	b := open(t, s, "/servergroups?namespace=press")
	blog := b.card("blog")
	blog.see("blog-v001 Enabled blog:2 1 of 1", "blog-v000 Superseded blog:1")
	assert.Zero(t, blog.row("blog-v000").count("button"), "its Deployment decides its pods")
	b.checkLayout("servergroups-rolling")

	b.fill("Search clusters", "blog")
	assert.Equal(t, "#/servergroups?namespace=press&search=blog", evaluate[string](b, "location.hash"))
	b.click("Resize blog-v001")
	b.fill("Pods", "2")
	b.carryOut("Resize", "resize blog-v001 to 2")
	b.click("Roll back blog")
	b.carryOut("Roll back", "blog-v000")
	blog.see("blog-v001 Superseded blog:2", "blog-v000 Enabled blog:1 2 of 2")
	assert.Equal(t, "2 blog:1", cluster.Kubectl("get", "deployment", "blog", "-n", "press", "-o", "jsonpath={.spec.replicas} {.spec.template.spec.containers[0].image}"))
}

func TestServerGroupsSayHowToSwitchRolloutsOn(t *testing.T) {
	b := open(t, startSluice(t), "/servergroups")
	b.see("Rollouts are off", `account "default"`)
	assert.Zero(t, b.count("[role=alert]"))
	b.checkLayout("servergroups-off")
}
