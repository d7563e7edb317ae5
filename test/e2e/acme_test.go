//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// acmePatience allows for a lease to lapse, or a short-lived certificate to come due.
const acmePatience = 45 * time.Second

// acmeBalancer stands between the CA and the replicas. Pebble validates three times over, so it reaches each of three.
type acmeBalancer struct {
	mu      sync.Mutex
	targets []string
	waiting []net.Conn
	turn    int
	relays  sync.WaitGroup
}

// newACMEBalancer listens at an address. It keeps connections waiting while it has no targets.
func newACMEBalancer(t *testing.T, address string) *acmeBalancer {
	b := &acmeBalancer{}
	t.Cleanup(b.relays.Wait)
	listener := (&harness.Endpoint{Protocol: wire.HTTP1, Address: address}).Listen(t)
	b.relays.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			b.mu.Lock()
			b.waiting = append(b.waiting, conn)
			b.dispatch()
			b.mu.Unlock()
		}
	})
	return b
}

func (b *acmeBalancer) sendTo(targets ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.targets = targets
	b.dispatch()
}

func (b *acmeBalancer) isHolding() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.waiting) > 0
}

func (b *acmeBalancer) dispatch() {
	for ; len(b.targets) > 0 && len(b.waiting) > 0; b.waiting = b.waiting[1:] {
		b.turn++
		client, target := b.waiting[0], b.targets[b.turn%len(b.targets)]
		b.relays.Go(func() {
			defer client.Close()
			server, err := net.Dial("tcp", target)
			if err != nil {
				return
			}
			defer server.Close()
			_ = server.SetDeadline(time.Now().Add(wire.Patience))
			b.relays.Go(func() {
				_, _ = io.Copy(server, client)
				server.Close()
			})
			_, _ = io.Copy(client, server)
		})
	}
}

// acmeSettings returns the blocks that make a Sluice use a Pebble. The lines go into lets_encrypt.
func acmeSettings(ca *testbed.Pebble, lines ...string) string {
	return harness.Block("admin", harness.Set("listen", "127.0.0.1:0")) + harness.Block("lets_encrypt", append(lines,
		"enabled = true", harness.Set("email", "ops@example.com"), harness.Set("directory", ca.Directory), harness.Set("ca_file", ca.CA))...)
}

func acmeSite(name string) string { return harness.Site(name, harness.Respond("hello")) }

// acmeServed returns the certificate that a replica presents for a name, or nil unless the CA has issued it.
func acmeServed(ca *testbed.Pebble, s *harness.Sluice, name string) *x509.Certificate {
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: wire.Patience}, "tcp", s.HTTPS, &tls.Config{ServerName: name, RootCAs: ca.Roots})
	if err != nil {
		return nil
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

// acmeAwait returns the certificate that all replicas come to present, other than old.
func acmeAwait(t *testing.T, ca *testbed.Pebble, name string, old *x509.Certificate, replicas ...*harness.Sluice) *x509.Certificate {
	t.Helper()
	for start := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		found := acmeServed(ca, replicas[0], name)
		differs := func(s *harness.Sluice) bool { return !found.Equal(acmeServed(ca, s, name)) }
		if found != nil && !found.Equal(old) && !slices.ContainsFunc(replicas[1:], differs) {
			return found
		}
		require.Less(t, time.Since(start), acmePatience, "waiting for a new certificate for %s", name)
	}
}

// acmeAwaitState returns what the admin API says of a name, once it is in that state.
func acmeAwaitState(t *testing.T, s *harness.Sluice, name, state string) (found report.Certificate) {
	t.Helper()
	harness.Await(t, name+" is "+state, func() bool {
		reply := harness.Get(t, s.Admin, s.Admin+"/api/v1/certificates")
		require.Equal(t, http.StatusOK, reply.Status)
		var list struct{ Items []report.Certificate }
		require.NoError(t, json.Unmarshal([]byte(reply.Body), &list))
		return slices.ContainsFunc(list.Items, func(c report.Certificate) bool {
			found = c
			return c.Name == name && c.State == state
		})
	})
	return found
}

func TestACMEReplicasShareOrdersRenewalsAndTakeOver(t *testing.T) {
	cluster := testbed.Start(t)
	kubeconfig := cluster.NewAccount("sluice", "sluice")
	cluster.Apply(clusterStoreRBAC(t, "sluice"))
	urls := map[string]string{"redis": testbed.StartRedis(t).URL(), "postgres": testbed.StartPostgres(t).URL(), "kubernetes": "kubernetes://sluice"}
	// They mostly wait, so they run at once however few cores there are.
	var backends sync.WaitGroup
	for name, url := range urls {
		backends.Go(func() { t.Run(name, func(t *testing.T) { acmeWithReplicas(t, url, "KUBECONFIG="+kubeconfig) }) })
	}
	backends.Wait()
}

func acmeWithReplicas(t *testing.T, storeURL, env string) {
	ca := testbed.StartPebble(t, testbed.PebbleOptions{Lifetime: 18 * time.Second})
	settings := acmeSettings(ca) + harness.Block("store", harness.Set("url", storeURL))
	balancer := newACMEBalancer(t, ca.HTTP)
	var replicas []*harness.Sluice
	for range 3 {
		s := harness.New(t)
		s.Env = append(s.Env, env)
		replicas = append(replicas, s.Start(settings, harness.Host("idle.test", "self_signed = true", harness.Location("/", harness.Respond("hello")))))
	}
	balancer.sendTo(replicas[0].HTTP, replicas[1].HTTP, replicas[2].HTTP)

	// All three learn of the host together, and race for its order.
	for _, s := range replicas {
		s.WriteConfig(settings, acmeSite("first.test"))
	}
	first := acmeAwait(t, ca, "first.test", nil, replicas...)
	require.Equal(t, testbed.PebbleCounts{Accounts: 1, Orders: 1, Certificates: 1}, ca.Counts())

	renewed := acmeAwait(t, ca, "first.test", first, replicas...)
	require.Equal(t, testbed.PebbleCounts{Accounts: 1, Orders: 2, Certificates: 2}, ca.Counts())
	assert.GreaterOrEqual(t, renewed.NotBefore.Sub(first.NotBefore), first.NotAfter.Sub(first.NotBefore)*2/3)

	// The next order stands still while the CA tries to validate it, and its replica dies.
	balancer.sendTo()
	for _, s := range replicas {
		s.Reconfigure(settings, acmeSite("second.test"))
	}
	var holder int
	harness.Await(t, "the CA validates", func() bool {
		holder = slices.IndexFunc(replicas, func(s *harness.Sluice) bool { return s.Logs("ordering a certificate", "second.test") != nil })
		return holder >= 0 && balancer.isHolding()
	})
	replicas[holder].Kill()
	replicas = slices.Delete(replicas, holder, holder+1)
	balancer.sendTo(replicas[0].HTTP, replicas[1].HTTP)

	acmeAwait(t, ca, "second.test", nil, replicas...)
	// The removed host came due meanwhile, and a renewal would have gone first.
	assert.Equal(t, testbed.PebbleCounts{Accounts: 1, Orders: 4, Certificates: 3}, ca.Counts())
}

func TestACMEOverTLSAloneWhateverTheHostAsksOfClients(t *testing.T) {
	t.Parallel()
	ca := testbed.StartPebble(t, testbed.PebbleOptions{})
	balancer := newACMEBalancer(t, ca.HTTPS)
	origin := harness.Serve(t, wire.HTTP1, harness.Named("origin"))
	s := harness.Start(t, acmeSettings(ca),
		harness.Host("guarded.test", harness.Block("client_auth", harness.Set("ca", testca.New(t).PEM)), harness.Location("/", harness.Respond("hello"))),
		harness.Host("stream.test", harness.Block("tcp", harness.Block(`upstream "`+origin.Address+`"`))),
	)
	balancer.sendTo(s.HTTPS)
	for _, name := range []string{"guarded.test", "stream.test"} {
		acmeAwait(t, ca, name, nil, s)
	}
	// Only the first name tries HTTP-01, which nothing answers.
	assert.Equal(t, testbed.PebbleCounts{Accounts: 1, Orders: 3, Certificates: 2}, ca.Counts())
}

func TestACMEWithExternalAccountBinding(t *testing.T) {
	t.Parallel()
	ca := testbed.StartPebble(t, testbed.PebbleOptions{RequireBinding: true})
	balancer := newACMEBalancer(t, ca.HTTP)
	unbound := harness.Start(t, acmeSettings(ca), acmeSite("app.test"))
	// A private CA may also be asked for a single label, or an address.
	names := []string{"127.0.0.1", "app.test", "intranet"}
	bound := harness.Start(t, acmeSettings(ca, harness.Set("eab_key_id", testbed.PebbleKeyID), harness.Set("eab_key", testbed.PebbleKey)),
		acmeSite(names[0]), acmeSite(names[1]), acmeSite(names[2]))
	balancer.sendTo(bound.HTTP)

	assert.Contains(t, acmeAwaitState(t, unbound, "app.test", "failing").Error, "externalAccountRequired")
	for _, name := range names {
		acmeAwait(t, ca, name, nil, bound)
	}
	assert.NotContains(t, bound.Stderr(), testbed.PebbleKey)
}

func TestACMEAFailingNameBacksOffAcrossARestart(t *testing.T) {
	t.Parallel()
	ca := testbed.StartPebble(t, testbed.PebbleOptions{})
	ca.BreakDNS("broken.test")
	balancer := newACMEBalancer(t, ca.HTTP)
	config := []string{acmeSettings(ca), acmeSite("broken.test"), acmeSite("good.test")}
	s := harness.Start(t, config...)
	balancer.sendTo(s.HTTP)

	good := acmeAwait(t, ca, "good.test", nil, s)
	assert.Equal(t, good.NotAfter, acmeAwaitState(t, s, "good.test", "valid").NotAfter.UTC())
	failing := acmeAwaitState(t, s, "broken.test", "failing")
	assert.Equal(t, 1, failing.Failures)
	assert.Contains(t, failing.Error, "broken.test")
	assert.WithinRange(t, failing.NextAttempt, time.Now(), time.Now().Add(time.Minute))
	assert.Equal(t, "hello", s.Dial(t, wire.HTTP1TLS, "broken.test").Get("/").Body, "a stand-in serves it")
	assert.Regexp(t, `broken\.test .*failing`, s.Exec("get", "certificates", "--server=http://"+s.Admin).Stdout)
	metrics := harness.Get(t, s.Admin, s.Admin+"/metrics").Body
	assert.Contains(t, metrics, `sluice_automatic_certificates_missing{host="broken.test"} 1`)
	assert.Contains(t, metrics, `sluice_automatic_certificate_failures{host="broken.test"} 1`)

	orders := ca.Counts().Orders
	s.Kill()
	balancer.sendTo()
	s.Start(append(config, acmeSite("new.test"))...)
	balancer.sendTo(s.HTTP)
	acmeAwait(t, ca, "new.test", nil, s)
	assert.True(t, good.Equal(acmeServed(ca, s, "good.test")))
	assert.Equal(t, failing, acmeAwaitState(t, s, "broken.test", "failing"))
	assert.Equal(t, orders+1, ca.Counts().Orders)
}
