//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

func TestBackendsTakeEachOthersExports(t *testing.T) {
	s, cluster := harness.New(t), testbed.Start(t)
	kubeconfig := cluster.NewAccount("sluice", "sluice")
	cluster.Kubectl("create", "rolebinding", "store", "--namespace=sluice", "--clusterrole=cluster-admin", "--serviceaccount=sluice:sluice")

	postgres := strings.Replace(testbed.StartPostgres(t).URL(), "app@", "app:hunter2@", 1)
	urls := []string{"file:" + s.Path("first.db"), testbed.StartRedis(t).URL(), postgres, "kubernetes://sluice", "file:" + s.Path("last.db")}

	want := map[store.Key]string{
		{Kind: "host", Name: "*.app.test"}: `{"schema":1,"body":{"text":""}}`,
		{Kind: "host", Name: "damaged"}:    "\x00\xff",
		{Kind: "future", Name: "a/b c"}:    `{ "schema": 99 }`,
		{Kind: "secret", Name: "empty"}:    "",
	}
	first := openBackend(t, urls[0])
	for key, data := range want {
		_, err := first.Commit(t.Context(), store.Head{}, []store.Write{{Key: key, Data: []byte(data)}})
		require.NoError(t, err)
	}
	for i, to := range urls[1:] {
		result := requireSession(t, "", "env", "KUBECONFIG="+kubeconfig, "bash", "-o", "pipefail", "-c",
			`"$0" store export --store "$1" | "$0" store import --store "$2" -`, harness.Binary(t), urls[i], to)
		assert.Contains(t, result, ": 4 created, 0 replaced")
		assert.NotContains(t, result, "hunter2")
	}

	got := map[store.Key]string{}
	for _, d := range awaitBackend(t, openBackend(t, urls[len(urls)-1])).Documents {
		got[d.Key] = string(d.Data)
	}
	assert.Contains(t, got, store.AcceptanceKey())
	delete(got, store.AcceptanceKey())
	assert.Equal(t, want, got)
}
