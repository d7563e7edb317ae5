//go:build e2e

// Package replication measures how soon one replica serves what was written
// through another, on real servers in the testbed's namespaces.
package replication

import (
	"bytes"
	"fmt"
	"log"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

func BenchmarkReplication(b *testing.B) {
	b.Run("Redis/hosts=10000", func(b *testing.B) { measure(b, 10_000, testbed.StartRedis(b).URL()) })
	b.Run("PostgreSQL/hosts=10000", func(b *testing.B) { measure(b, 10_000, testbed.StartPostgres(b, "-c", "fsync=on").URL()) })
	b.Run("Kubernetes/hosts=100", func(b *testing.B) {
		cluster := testbed.Start(b)
		kubeconfig := cluster.NewAccount("sluice", "sluice")
		cluster.Kubectl("create", "rolebinding", "sluice", "--namespace=sluice", "--clusterrole=cluster-admin", "--serviceaccount=sluice:sluice")
		measure(b, 100, "kubernetes://sluice", "KUBECONFIG="+kubeconfig)
	})
}

// pause lets both replicas finish one write before the next.
const pause = 100 * time.Millisecond

// measure changes a stored host again and again through one replica, and asks the other for it each millisecond.
func measure(b *testing.B, hosts int, store string, env ...string) {
	writer, reader := startReplica(b, store, env), startReplica(b, store, env)
	api, err := client.New("http://"+writer.Admin, "")
	require.NoError(b, err)
	load(b, api, hosts)
	harness.Await(b, "the other replica serves the last host", func() bool { return reader.Get(hostName(hosts-1)+"/hello").Body == "first" })

	visitor := reader.Dial(b, wire.HTTP1, hostName(hosts/2))
	var millis []float64
	for b.Loop() {
		time.Sleep(pause)
		body, written, start := strconv.Itoa(len(millis)), make(chan error, 1), time.Now()
		go func() {
			_, err := api.PutRoute(b.Context(), hostName(hosts/2), hostText(body), client.WriteOptions{})
			written <- err
		}()
		for visitor.Get("/hello").Body != body && time.Since(start) < wire.Patience {
			time.Sleep(time.Millisecond)
		}
		took := time.Since(start)
		require.NoError(b, <-written)
		require.Less(b, took, wire.Patience, "the other replica did not serve the write")
		millis = append(millis, took.Seconds()*1e3)
	}
	slices.Sort(millis)
	b.ReportMetric(0, "ns/op") // it would include the pauses
	b.ReportMetric(millis[len(millis)/2], "median-ms")
	b.ReportMetric(millis[len(millis)-1], "max-ms")
}

func startReplica(b *testing.B, store string, env []string) *harness.Sluice {
	s := harness.New(b)
	s.Env = env
	return s.Start(harness.Block("store", harness.Set("url", store)), harness.Block("admin", harness.Set("listen", "127.0.0.1:0")))
}

func load(b *testing.B, api *client.Client, hosts int) {
	const batch = 2000
	var manifests bytes.Buffer
	for i := range hosts {
		fmt.Fprintf(&manifests, "---\napiVersion: sluice/v1\nkind: Route\nmetadata: {name: %s}\nspec: {hcl: %q}\n", hostName(i), hostText("first"))
		if (i+1)%batch == 0 || i+1 == hosts {
			_, err := api.Apply(b.Context(), manifests.Bytes(), client.WriteOptions{})
			require.NoError(b, err)
			manifests.Reset()
		}
	}
}

func hostName(i int) string { return fmt.Sprintf("host-%05d.example.com", i) }

// hostText has an upstream, as real hosts do, but no request goes to it.
func hostText(body string) string {
	return harness.Location("/", `upstream "127.0.0.1:8080" {}`) + harness.Location("/hello", harness.Respond(body))
}
