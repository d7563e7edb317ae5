//go:build e2e

package soak

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/test/internal/harness"
)

// routes gives each HTTP pool a host in the file and one in the store, and keeps rewriting both.
type routes struct {
	t          *testing.T
	sluice     *harness.Sluice
	api        *client.Client
	pools      []*pool // for HTTP
	tcp        *pool
	tcpAddress string
	generation int
}

const (
	inFile  = "file"
	inStore = "store"
)

func hostOf(p *pool, source string) string { return p.name + "." + source + ".test" }

// startRoutes takes the last pool for TCP.
func startRoutes(t *testing.T, pools []*pool) *routes {
	last := len(pools) - 1
	r := &routes{t: t, pools: pools[:last], tcp: pools[last], tcpAddress: harness.ReserveAddress(t)}
	r.sluice = harness.Start(t, r.file()...)
	var err error
	r.api, err = client.New(r.sluice.Admin, token)
	require.NoError(t, err)
	for _, p := range r.pools {
		r.put(p)
	}
	return r
}

const token = "the-token-of-the-soak"

// change alters the file or the store, in turn, and waits until that is served.
func (r *routes) change() {
	r.generation++
	if r.generation%2 == 0 {
		r.sluice.Reconfigure(r.file()...)
		r.awaitGeneration(passingHost(inFile, r.generation))
		return
	}
	r.put(r.pools[r.generation/2%len(r.pools)])
	_, err := r.api.PutRoute(r.t.Context(), passingHost(inStore, r.generation), r.host(r.pools[0]), client.WriteOptions{})
	require.NoError(r.t, err)
	r.awaitGeneration(passingHost(inStore, r.generation))
	if r.generation > 2 {
		_, err = r.api.Delete(r.t.Context(), "Route", passingHost(inStore, r.generation-2), client.WriteOptions{})
		require.NoError(r.t, err)
	}
}

// passingHost never comes back, so whatever outlives a host adds up.
func passingHost(source string, generation int) string {
	return fmt.Sprintf("passing-%d.%s.test", generation, source)
}

func (r *routes) put(p *pool) {
	_, err := r.api.PutRoute(r.t.Context(), hostOf(p, inStore), r.host(p), client.WriteOptions{})
	require.NoError(r.t, err)
	r.awaitGeneration(hostOf(p, inStore))
}

func (r *routes) awaitGeneration(host string) {
	harness.Await(r.t, host+" is served as it was written", func() bool {
		return r.sluice.Get(host+"/generation").Body == strconv.Itoa(r.generation)
	})
}

func (r *routes) file() []string {
	config := []string{
		harness.Block("admin", `listen = "127.0.0.1:0"`, harness.Set("token", token)),
		harness.Host(passingHost(inFile, r.generation), r.host(r.pools[0])),
	}
	for _, p := range r.pools {
		config = append(config, harness.Host(hostOf(p, inFile), r.host(p)))
	}
	tcp := []string{harness.Set("listen", r.tcpAddress)}
	for i, m := range r.tcp.members {
		tcp = append(tcp, harness.Block(fmt.Sprintf("upstream %q", m.endpoint.Address), r.weight(i)))
	}
	return append(config, harness.Block(`tcp "echo"`, tcp...))
}

// host differs from one generation to the next in a rule and in its upstreams' weights.
func (r *routes) host(p *pool) string {
	var upstreams []string
	for i, m := range p.members {
		upstreams = append(upstreams, m.endpoint.HCL(r.weight(i)))
	}
	return harness.Location("/generation", harness.Respond(strconv.Itoa(r.generation))) + harness.Location("/", upstreams...)
}

func (r *routes) weight(member int) string { return fmt.Sprint("weight = ", 1+(r.generation+member)%3) }
