package blackbox

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func awaitBody(t *testing.T, s *harness.Sluice, body string) {
	t.Helper()
	harness.Await(t, "app.test answers "+body, func() bool { return s.Get("app.test/").Body == body })
}

func TestReloadLosesNoRequest(t *testing.T) {
	t.Parallel()
	var sites []string
	for _, protocol := range harness.UpstreamProtocols() {
		sites = append(sites, harness.Site("app.test", harness.Serve(t, protocol, harness.Named(protocol.String())).HCL()))
	}
	s := harness.Start(t, sites[len(sites)-1])
	lasting := s.Dial(t, wire.HTTP1, "app.test")
	load := s.StartLoad("app.test")
	load.Await(5)
	for i, protocol := range harness.UpstreamProtocols() {
		s.Reconfigure(sites[i])
		assert.Equal(t, protocol.String(), lasting.Get("/").Body, "an open connection follows the change")
		load.Await(5)
		s.AwaitLogAfter(func() { s.Signal(syscall.SIGHUP) }, "configuration applied")
		load.Await(5)
	}
	assert.Len(t, s.Logs("listening"), 2, "no listener was opened again")
	assert.Empty(t, s.Logs("restart needed"))
}

func TestRequestInFlightOutlivesItsRoute(t *testing.T) {
	t.Parallel()
	s, calls := startWithRequestsInFlight(t)
	s.Reconfigure(harness.Site("*", harness.Respond("new")))
	for _, c := range calls {
		c.finish(t)
		assert.Equal(t, "new", c.client.Get("/").Body)
	}
}

func TestPoolEndsWithItsEndpoint(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.HTTP1)
	s := harness.Start(t, harness.Site("app.test", endpoint.HCL()))
	call := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{})
	up := origin.Next()
	s.Reconfigure(harness.Site("app.test", named(t, "new")))

	start := time.Now()
	up.Conn.Put("HTTP/1.1 204 No Content\r\n\r\n")
	assert.Equal(t, 204, call.Reply().Status)
	up.Conn.ExpectClosed()
	assert.Less(t, time.Since(start), 3*time.Second, "the connection was kept until it timed out, after 4 s")
}

// inFlight is a request whose body is half sent.
type inFlight struct {
	protocol wire.Protocol
	client   *wire.Client
	call, up *wire.Stream
}

// startWithRequestsInFlight begins one for each pair of protocols.
func startWithRequestsInFlight(t *testing.T) (*harness.Sluice, []inFlight) {
	t.Helper()
	var sites []string
	origins := map[string]*wire.Origin{}
	for i, protocol := range harness.UpstreamProtocols() {
		endpoint, origin := harness.Script(t, protocol)
		host := fmt.Sprintf("app-%d.test", i)
		sites, origins[host] = append(sites, harness.Site(host, endpoint.HCL())), origin
	}
	s := harness.Start(t, sites...)
	var calls []inFlight
	for host, origin := range origins {
		for _, protocol := range harness.ClientProtocols() {
			client := s.Dial(t, protocol, host)
			call := client.Begin(wire.Message{Method: "POST"})
			call.Put("before ")
			calls = append(calls, inFlight{protocol, client, call, origin.Next()})
		}
	}
	return s, calls
}

func (c inFlight) finish(t *testing.T) wire.Message {
	t.Helper()
	c.call.Put("after")
	c.call.End()
	c.up.Send(ok(c.up.Rest().Body))
	reply := c.call.Reply()
	assert.Equal(t, "before after", reply.Body)
	return reply
}

func TestReloadKeepsUpstreamConnectionsThatAreStillWanted(t *testing.T) {
	t.Parallel()
	endpoint, origin := harness.Script(t, wire.H2C)
	site := harness.Site("app.test", endpoint.HCL())
	s := harness.Start(t, site)
	client := s.Dial(t, wire.HTTP1, "app.test")
	// A request in flight keeps the connection from timing out meanwhile.
	held := s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{})
	before := origin.Next()

	s.Reconfigure(harness.Site("added.test", harness.Respond("")), site)
	call := client.Send(wire.Message{})
	after := origin.Next()
	assert.Same(t, before.Conn, after.Conn)
	before.Send(ok("held"))
	after.Send(ok("next"))
	assert.Equal(t, "held", held.Reply().Body)
	assert.Equal(t, "next", call.Reply().Body)
}

func TestFileIsFollowedHoweverItIsWritten(t *testing.T) {
	t.Parallel()
	config := func(body string) string { return harness.Config(harness.Site("app.test", harness.Respond(body))) }
	s := harness.New(t).Start(config("first"))
	path := s.Path(harness.ConfigFile)

	require.NoError(t, os.WriteFile(path, []byte(config("in place")), 0o600))
	awaitBody(t, s, "in place")

	require.NoError(t, os.Rename(path, path+"~"))
	require.NoError(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(config("by an editor"), "\n", "\r\n")), 0o600))
	awaitBody(t, s, "by an editor")

	// Kubernetes swaps a link to a folder, and never touches the file's own link.
	link := func(target, name string) {
		require.NoError(t, os.Symlink(target, s.Path("link.new")))
		require.NoError(t, os.Rename(s.Path("link.new"), s.Path(name)))
	}
	s.WriteFile("..v1/config.hcl", config("mounted"))
	link("..v1", "..data")
	link("..data/config.hcl", harness.ConfigFile)
	awaitBody(t, s, "mounted")
	s.WriteFile("..v2/config.hcl", config("swapped"))
	link("..v2", "..data")
	awaitBody(t, s, "swapped")
}

func TestIncludedFilesAreFollowed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, `include = ["sites/*.hcl"]`, harness.Site("*", harness.Respond("none")))
	for _, body := range []string{"added", "changed"} {
		s.WriteFile("sites/app.hcl", harness.Site("app.test", harness.Respond(body)))
		awaitBody(t, s, body)
	}
	require.NoError(t, os.Remove(s.Path("sites/app.hcl")))
	awaitBody(t, s, "none")
}

func TestInvalidConfigurationChangesNothing(t *testing.T) {
	t.Parallel()
	taken, free := harness.Serve(t, wire.HTTP1, harness.Named("good")), harness.ReserveAddress(t)
	s := harness.Start(t, harness.Site("app.test", taken.HCL()))
	load := s.StartLoad("app.test")
	valid := harness.Site("app.test", harness.Respond("too early")) + listening("new.test", free)

	for cause, change := range map[string]func(){
		"config.hcl:1": func() { s.WriteConfig("hots {}", valid) },
		"config.hcl:":  func() { s.WriteFile(harness.ConfigFile, valid[:len(valid)-5]) },
		taken.Address:  func() { s.WriteConfig(valid, listening("taken.test", taken.Address)) },
		"config.hcl":   func() { require.NoError(t, os.Remove(s.Path(harness.ConfigFile))) },
	} {
		assert.Contains(t, s.AwaitLogAfter(change, "configuration not applied").Error, cause)
		assert.Equal(t, "good", s.Get("app.test/").Body)
		assert.False(t, listens(t, free), "a listener stayed open")
		load.Await(3)
		s.Reconfigure(harness.Site("app.test", taken.HCL()))
	}
}

func listening(host, address string, lines ...string) string {
	if lines == nil {
		lines = []string{harness.Location("/", harness.Respond(host))}
	}
	return harness.Host(host, append(lines, fmt.Sprintf("listen = [%q]", address))...)
}

func TestHostWithItsOwnListenerIsServedOnlyThere(t *testing.T) {
	t.Parallel()
	private, secure := harness.ReserveAddress(t), harness.ReserveAddress(t)
	s := harness.Start(t,
		harness.Site("public.test", harness.Respond("public.test")),
		listening("private.test", private),
		listening("secure.test", secure, "self_signed = true", harness.Respond("secure.test")),
	)
	assert.Equal(t, "private.test", harness.Get(t, private, "private.test/").Body)
	assert.Equal(t, "secure.test", wire.Dial(t, wire.HTTP2TLS, secure, "secure.test").Get("/").Body)
	assert.Equal(t, 404, harness.Get(t, private, "public.test/").Status)
	assert.Equal(t, 404, harness.Get(t, private, "secure.test/").Status)
	assert.Equal(t, 404, s.Get("private.test/").Status)
	assert.Equal(t, 404, s.Dial(t, wire.HTTP1TLS, "secure.test").Get("/").Status)
}

func TestReloadOpensAndClosesListeners(t *testing.T) {
	t.Parallel()
	address := harness.ReserveAddress(t)
	endpoint, origin := harness.Script(t, wire.HTTP1)
	base := harness.Site("app.test", harness.Serve(t, wire.HTTP1, harness.Named("app")).HCL())
	s := harness.Start(t, base)
	load := s.StartLoad("app.test")

	s.Reconfigure(base, listening("extra.test", address, harness.Location("/", endpoint.HCL())))
	s.AwaitLog("listening", address)
	var calls []inFlight
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		client := wire.Dial(t, protocol, address, "extra.test")
		call := client.Begin(wire.Message{Method: "POST"})
		call.Put("before ")
		calls = append(calls, inFlight{protocol, client, call, origin.Next()})
	}
	near, far := openTunnel(t, wire.Dial(t, wire.HTTP1, address, "extra.test"), origin)

	s.Reconfigure(base)
	harness.Await(t, "the listener is closed", func() bool { return !listens(t, address) })
	for _, c := range calls {
		c.finish(t)
		c.client.ExpectClosed()
	}
	expectRelay(near, far)
	near.Hangup()
	far.Hangup()

	s.Reconfigure(base, listening("extra.test", address))
	assert.Equal(t, "extra.test", harness.Get(t, address, "extra.test/").Body)
	s.Reconfigure(base, listening("extra.test", address, "self_signed = true", harness.Respond("now with TLS")))
	assert.Equal(t, "now with TLS", wire.Dial(t, wire.HTTP1TLS, address, "extra.test").Get("/").Body)
	load.Await(3)
}

func TestServerAddressMovesWithoutARestart(t *testing.T) {
	t.Parallel()
	from, to := harness.ReserveAddress(t), harness.ReserveAddress(t)
	site := harness.Site("app.test", harness.Respond("served"))
	s := harness.Start(t, site, harness.Block("server", harness.Set("http_address", from)))
	assert.Empty(t, s.HTTPS, "no host needs HTTPS")

	s.Reconfigure(site, harness.Block("server", harness.Set("http_address", to)))
	assert.Equal(t, "served", harness.Get(t, to, "app.test/").Body)
	harness.Await(t, "the old listener is closed", func() bool { return !listens(t, from) })
}

func TestSettingsThatNeedARestartAreNamed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, `admin { listen = "127.0.0.1:0" }`, harness.Site("app.test", harness.Respond("old")))
	s.WriteConfig(
		harness.Block("admin", harness.Set("listen", harness.ReserveAddress(t))),
		harness.Block("logging", `format = "text"`),
		harness.Site("app.test", harness.Respond("new")),
	)
	s.AwaitLog("restart needed", `"settings"`, "admin.listen", "logging.format")
	awaitBody(t, s, "new")
	assert.Equal(t, 200, harness.Get(t, s.Admin, s.Admin+"/healthz").Status)
}
