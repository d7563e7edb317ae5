//go:build e2e

package console

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

// TestInKubernetes holds the flows that need a cluster, which they share.
func TestInKubernetes(t *testing.T) {
	t.Parallel()
	cluster := testbed.Start(t)
	cluster.StartWorkloadControllers()
	cluster.PlayKubelet()
	cluster.Kubectl("create", "namespace", "lab")
	cluster.Kubectl("create", "namespace", "press")
	s := startSluice(t,
		harness.Block("kubernetes", harness.Set("kubeconfig", cluster.AdminKubeconfig())),
		harness.Block("ingress_builder"),
		harness.Block(`account "default"`, `namespaces = ["lab", "press"]`),
	)
	t.Run("ingresses", func(t *testing.T) {
		t.Parallel()
		testIngressesAndTheirTroubles(t, cluster.In(t))
	})
	t.Run("deployments", func(t *testing.T) {
		t.Parallel()
		testDeployOverrideAndUpgrade(t, cluster.In(t), s.In(t))
	})
	t.Run("server groups", func(t *testing.T) {
		t.Parallel()
		testServerGroups(t, cluster.In(t), s.In(t))
	})
	t.Run("rolling groups", func(t *testing.T) {
		t.Parallel()
		testRollingGroups(t, cluster.In(t), s.In(t))
	})
}

// applyManifests writes as another user would.
func applyManifests(t *testing.T, s *harness.Sluice, manifests string) {
	t.Helper()
	_, err := apiOf(t, s).Apply(t.Context(), []byte(manifests), client.WriteOptions{})
	require.NoError(t, err)
}

// storedObject returns a manifest as the API has it.
func storedObject(t *testing.T, s *harness.Sluice, kind, name string) client.Object {
	t.Helper()
	object, err := apiOf(t, s).Get(t.Context(), kind, name)
	require.NoError(t, err)
	return object
}

// awaitNoDialog waits until the page is in front again.
func (b *tab) awaitNoDialog() {
	b.t.Helper()
	b.await("no dialog is open", `!document.querySelector("dialog")`)
}

// awaitNothingToPress waits until the page offers no way to write. That proves little before it has been drawn.
func (b *tab) awaitNothingToPress() {
	b.t.Helper()
	b.await("there is no form and no button", `!document.querySelector("main :is(form, button.button), dialog form")`)
}
