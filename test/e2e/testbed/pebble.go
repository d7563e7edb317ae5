package testbed

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// The external account that a [Pebble] knows.
const (
	PebbleKeyID = "tests"
	PebbleKey   = "c2x1aWNlLWV4dGVybmFsLWFjY291bnQtYmluZGluZy0w"
)

// PebbleOptions are the settings of a [Pebble].
type PebbleOptions struct {
	// Lifetime is that of the certificates, or zero for 90 days.
	Lifetime       time.Duration
	RequireBinding bool
}

// Pebble is an ACME CA with a DNS server of its own, where every name is 127.0.0.1.
type Pebble struct {
	Directory string
	// CA is the root of the directory's HTTPS, and Roots that of the certificates that it issues.
	CA    string
	Roots *x509.CertPool
	// HTTP and HTTPS are where it validates. They refuse connections until the test listens there.
	HTTP, HTTPS string

	t        testing.TB
	dir      string
	client   *http.Client
	dnsAdmin string
}

// StartPebble runs one until the test ends.
func StartPebble(t testing.TB, options PebbleOptions) *Pebble {
	t.Helper()
	ca := testca.New(t)
	server := ca.Issue("127.0.0.1")
	listen, admin, dns := harness.ReserveAddress(t), harness.ReserveAddress(t), harness.ReserveAddress(t)
	p := &Pebble{
		Directory: "https://" + listen + "/dir", CA: ca.PEM, Roots: x509.NewCertPool(),
		HTTP: harness.ReserveAddress(t), HTTPS: harness.ReserveAddress(t),
		t: t, dir: t.TempDir(), dnsAdmin: harness.ReserveAddress(t),
		client: &http.Client{Timeout: wire.Patience, Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}},
	}
	_, httpPort, _ := net.SplitHostPort(p.HTTP)
	_, tlsPort, _ := net.SplitHostPort(p.HTTPS)
	config := fmt.Sprintf(`{"pebble": {
		"listenAddress": %q, "managementListenAddress": %q, "httpPort": %s, "tlsPort": %s,
		"certificate": "server.pem", "privateKey": "server.key", "keyAlgorithm": "ecdsa",
		"externalAccountBindingRequired": %t, "externalAccountMACKeys": {%q: %q},
		"profiles": {"default": {"validityPeriod": %.0f}}}}`,
		listen, admin, httpPort, tlsPort, options.RequireBinding, PebbleKeyID, PebbleKey, options.Lifetime.Seconds())
	for name, text := range map[string]string{"server.pem": server.PEM, "server.key": server.Key, "pebble.json": config} {
		require.NoError(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
	}

	startProcess(t, p.dir, "pebble-challtestsrv", "-dnsserver="+dns, "-management="+p.dnsAdmin, "-defaultIPv6=", "-http01=", "-https01=", "-tlsalpn01=", "-doh=")
	// It goes on refusing one nonce in twenty, as it does by default.
	startProcess(t, p.dir, "sh", "-c", "PEBBLE_VA_NOSLEEP=1 PEBBLE_AUTHZREUSE=0 exec pebble -strict -config=pebble.json -dnsserver="+dns+" >pebble.log")
	harness.Await(t, "Pebble answers", func() bool {
		_, dnsErr := p.fetch(http.MethodPost, "http://"+p.dnsAdmin+"/set-default-ipv4", `{"ip": "127.0.0.1"}`)
		_, directoryErr := p.fetch(http.MethodGet, p.Directory, "")
		root, _ := p.fetch(http.MethodGet, "https://"+admin+"/roots/0", "")
		return dnsErr == nil && directoryErr == nil && p.Roots.AppendCertsFromPEM(root)
	})
	return p
}

func (p *Pebble) fetch(method, url, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(p.t.Context(), method, url, strings.NewReader(body))
	require.NoError(p.t, err)
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// BreakDNS makes lookups of a name fail.
func (p *Pebble) BreakDNS(name string) {
	p.t.Helper()
	_, err := p.fetch(http.MethodPost, "http://"+p.dnsAdmin+"/set-servfail", fmt.Sprintf(`{"host": %q}`, name))
	require.NoError(p.t, err)
}

// PebbleCounts is what a [Pebble] has done so far, by its own log.
type PebbleCounts struct{ Accounts, Orders, Certificates int }

// Counts returns what it has done so far.
func (p *Pebble) Counts() PebbleCounts {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, "pebble.log"))
	require.NoError(p.t, err)
	log := string(text)
	return PebbleCounts{strings.Count(log, "accounts in memory"), strings.Count(log, "Added order"), strings.Count(log, "Issued certificate")}
}
