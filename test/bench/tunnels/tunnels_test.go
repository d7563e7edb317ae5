//go:build e2e

// Package tunnels measures TCP services: two replicas of a hub on a real Redis, and a node at each.
package tunnels

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/tcpservice"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	harness.Main(m)
}

const (
	services  = 500
	streams   = 1000
	firstPort = 10024
	transfer  = 512 << 20
	patience  = time.Minute

	// The bridge addresses. The resource is on the far node, which links to the far hub.
	farHub, nearHub, nearNode, farNode = "127.0.1.1", "127.0.1.2", "127.0.1.3", "127.0.1.4"
)

// What a connection's first byte asks of the resource.
const (
	echo = 'e'
	sink = 's'
)

func BenchmarkTunnels(b *testing.B) {
	store := harness.Block("store", harness.Set("url", testbed.StartRedis(b).URL()))
	router := func(kind, ip string, lines ...string) string {
		return harness.Block(kind, append(lines, harness.Set("bridge_address", ip), `join_token = "the-token-of-the-benchmark"`)...)
	}
	var api *client.Client
	for hub, node := range map[string][2]string{farHub: {"far", farNode}, nearHub: {"near", nearNode}} {
		s := harness.Start(b, store, harness.Block("admin", `listen = "127.0.0.1:0"`), router("hub", hub, harness.Set("listen", hub+":45671")))
		harness.Start(b, router("node", node[1], harness.Set("name", node[0]), harness.Set("hub", hub), `tags = ["all"]`, "docker = false"))
		var err error
		api, err = client.New(s.Admin, "")
		require.NoError(b, err)
	}
	harness.Await(b, "both nodes are connected", func() bool {
		nodes, err := api.Nodes(b.Context())
		return err == nil && len(nodes.Items) == 2 && !slices.ContainsFunc(nodes.Items, func(n client.Node) bool { return n.Status.State != tcpservice.Connected })
	})
	resource := serveResource(b)

	converged := converge(b, api, resource)
	held := holdStreams(b, at(nearNode, 0))
	rates := map[string][]float64{}
	for b.Loop() {
		for unit, address := range map[string]string{"direct-Gbit/s": resource.String(), "Gbit/s": at(farHub, 0), "relayed-Gbit/s": at(nearNode, 0)} {
			rates[unit] = append(rates[unit], throughput(b, address))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(converged.Seconds(), "converge-s")
	b.ReportMetric(float64(held), "streams")
	for unit, all := range rates {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2], unit)
	}
}

func at(ip string, service int) string { return net.JoinHostPort(ip, strconv.Itoa(firstPort+service)) }

func serveResource(b *testing.B) *net.TCPAddr {
	listener, err := new(net.ListenConfig).Listen(b.Context(), "tcp", "127.0.0.1:0")
	require.NoError(b, err)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(conn)
		}
	}()
	return listener.Addr().(*net.TCPAddr)
}

// answer leaves its failures for the client to notice.
func answer(conn net.Conn) {
	defer conn.Close()
	var mode [1]byte
	if _, _ = conn.Read(mode[:]); mode[0] == echo {
		_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}) // a splice would hold two descriptors more
		return
	}
	total, buffer := 0, make([]byte, 256<<10)
	for {
		n, err := conn.Read(buffer)
		total += n
		if err != nil {
			break
		}
	}
	fmt.Fprint(conn, total)
}

func open(address string, mode byte) (*net.TCPConn, error) {
	conn, err := net.DialTimeout("tcp", address, patience)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = conn.Write([]byte{mode}) // the next call fails too
	return conn.(*net.TCPConn), nil
}

func echoes(conn net.Conn, message []byte) bool {
	got := make([]byte, len(message))
	_, _ = conn.Write(message)
	_, err := io.ReadFull(conn, got)
	return err == nil && bytes.Equal(message, got)
}

// converge lasts from the apply until every service is ready, and has answered at each of the four routers.
func converge(b *testing.B, api *client.Client, resource *net.TCPAddr) time.Duration {
	var manifests bytes.Buffer
	for i := range services {
		fmt.Fprintf(&manifests, "---\n{apiVersion: sluice/v1, kind: Service, metadata: {name: s%d}, spec: {type: agent, resource: far, targetPort: %d}}\n", i, resource.Port)
	}
	start := time.Now()
	_, err := api.Apply(b.Context(), manifests.Bytes(), client.WriteOptions{})
	require.NoError(b, err)
	harness.Await(b, "all services are ready", func() bool {
		list, err := api.Services(b.Context())
		return err == nil && len(list.Items) == services && !slices.ContainsFunc(list.Items, func(s client.Service) bool { return s.Status.ProvisioningStatus != tcpservice.Ready })
	})
	for i := range services {
		for _, ip := range []string{farHub, nearHub, nearNode, farNode} {
			harness.Await(b, at(ip, i)+" answers", func() bool {
				conn, err := open(at(ip, i), echo)
				if err != nil {
					return false
				}
				defer conn.Close()
				return echoes(conn, []byte("hello"))
			})
		}
	}
	return time.Since(start)
}

// holdStreams opens all at once, and counts those that then each have 64 KiB of their own echoed.
func holdStreams(b *testing.B, address string) (working int) {
	var opened, done sync.WaitGroup
	results := make(chan bool, streams)
	opened.Add(streams)
	for i := range streams {
		done.Go(func() {
			conn, err := open(address, echo)
			ok := assert.NoError(b, err) && echoes(conn, []byte("hello"))
			opened.Done()
			opened.Wait()
			results <- ok && echoes(conn, bytes.Repeat(fmt.Appendf(nil, "%08d", i), 8<<10))
			if err == nil {
				conn.Close()
			}
		})
	}
	done.Wait()
	for range streams {
		if <-results {
			working++
		}
	}
	return working
}

// throughput ends when the resource has confirmed every byte.
func throughput(b *testing.B, address string) (gigabits float64) {
	conn, err := open(address, sink)
	require.NoError(b, err)
	defer conn.Close()
	block, start := make([]byte, 256<<10), time.Now()
	for range transfer / len(block) {
		_, err := conn.Write(block)
		require.NoError(b, err)
	}
	require.NoError(b, conn.CloseWrite())
	count, err := io.ReadAll(conn)
	require.NoError(b, err)
	require.Equal(b, strconv.Itoa(transfer), string(count))
	return transfer * 8 / 1e9 / time.Since(start).Seconds()
}
