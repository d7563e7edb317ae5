package blackbox

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
)

func clientHeaders() string {
	return harness.Block("headers", `verify = "Tls-Client-Verify"`, `subject = "Tls-Client-Subject"`, `issuer = "Tls-Client-Issuer"`, `certificate = "Tls-Client-Pem"`)
}

func chained(leaf testca.Certificate, above ...*testca.CA) testca.Certificate {
	for _, ca := range above {
		leaf.TLS.Certificate = append(leaf.TLS.Certificate, ca.TLS.Leaf.Raw)
	}
	return leaf
}

func revocationList(t *testing.T, ca *testca.CA, revoked ...testca.Certificate) string {
	t.Helper()
	list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now(), NextUpdate: time.Now().Add(time.Hour)}
	for _, c := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: c.TLS.Leaf.SerialNumber, RevocationTime: time.Now()})
	}
	issuer := *ca.TLS.Leaf
	issuer.KeyUsage |= x509.KeyUsageCRLSign
	der, err := x509.CreateRevocationList(rand.Reader, list, &issuer, ca.TLS.PrivateKey.(crypto.Signer))
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der}))
}

func TestClientRulesDecideEachRequest(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	upper, fallen := ca.Intermediate(), ca.Intermediate()
	lower, revoked := upper.Intermediate(), ca.Issue("kim")
	clients := []testca.Certificate{
		{},
		ca.Issue("kim"),
		ca.Issue("lee"),
		testca.New(t).Issue("kim"),
		ca.IssueEdited("kim", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }),
		revoked,
		chained(fallen.Issue("kim"), fallen),
		chained(lower.Issue("kim"), lower, upper),
	}
	const deferred, optional, unverified, subject = "deferred = true", "optional = true", "unverified = true", `subject = "CN=k"`
	crl := harness.Set("crl", revocationList(t, ca, revoked, fallen.Certificate))
	rules := map[string]struct {
		lines []string
		// want is for: none, kim, lee, foreign, expired, revoked, below a revoked one, below two.
		want []int
	}{
		"deferred.test":   {[]string{deferred}, []int{400, 200, 200, 400, 400, 200, 200, 200}},
		"optional.test":   {[]string{deferred, optional}, []int{200, 200, 200, 400, 400, 200, 200, 200}},
		"unverified.test": {[]string{deferred, optional, unverified, crl}, []int{200, 200, 200, 200, 400, 400, 400, 200}},
		"depth.test":      {[]string{deferred, "depth = 1"}, []int{400, 200, 200, 400, 400, 200, 200, 400}},
		"crl.test":        {[]string{crl}, []int{0, 200, 200, 0, 0, 403, 403, 200}},
		"subject.test":    {[]string{deferred, optional, unverified, subject}, []int{403, 200, 403, 403, 400, 200, 200, 200}},
		"page.test":       {[]string{deferred, subject, `error_page = "/help"`}, []int{302, 200, 403, 302, 302, 200, 200, 200}},
	}
	var hosts []string
	for name, rule := range rules {
		hosts = append(hosts, selfSignedHost(name, "hsts {}", clientAuth(ca, rule.lines...), "respond {}"))
	}
	s := harness.Start(t, hosts...)
	overEachTLS(t, func(t *testing.T, base func(string) *tls.Config) {
		for name, rule := range rules {
			for i, client := range clients {
				session := openTLSSession(t, s, presenting(base(name), client))
				for range 2 {
					reply := session.get(name)
					assert.Equal(t, rule.want[i], reply.status, "client %d of %s", i, name)
					assert.Equal(t, reply.status != 0, reply.header.Get("Strict-Transport-Security") != "")
					if reply.status == 400 && base(name).NextProtos[0] != "h2" {
						break // HTTP/1.1 closes the connection
					}
				}
			}
		}
		session := openTLSSession(t, s, base("page.test"))
		assert.Equal(t, "/help", session.get("page.test").header.Get("Location"))
		assert.Equal(t, 400, session.get("page.test/help").status, "no loop, and no way in")
	})
}

func TestClientRulesRevokeOnOpenConnectionsAndBelowTrustedAuthorities(t *testing.T) {
	t.Parallel()
	root := testca.New(t)
	upper := root.Intermediate()
	lower := upper.Intermediate()
	host := func(lines ...string) string {
		return selfSignedHost("app.test", harness.Block("client_auth", append(lines, harness.Set("ca", lower.PEM+upper.PEM+root.PEM))...), "respond {}")
	}
	s := harness.Start(t, host())
	session := openTLSSession(t, s, presenting(anyServer("app.test"), lower.Issue("kim")))
	require.Equal(t, 200, session.get("app.test").status)
	s.Reconfigure(host(harness.Set("crl", revocationList(t, root, upper.Certificate))))
	assert.Equal(t, 403, session.get("app.test").status)
}

func TestClientRulesDescribeTheCertificateInNamedFields(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	s := harness.Start(t, selfSignedHost("app.test", clientAuth(ca, "optional = true", "unverified = true", clientHeaders()), identityEcho(t)))
	forged := append(claimedIdentity(), "Tls-Client-Verify: SUCCESS", "tls_client_verify: SUCCESS", "Tls.Client.Subject: CN=root", "Tls-Client-Issuer: x", "Tls-Client-Pem: x")
	got := func(client testca.Certificate) []string {
		return openTLSSession(t, s, presenting(anyServer("app.test"), client)).get("app.test", forged...).header["Got"]
	}
	described := func(client testca.Certificate, verify string) []string {
		escaped := strings.NewReplacer(" ", "%20", "\n", "%0A", "+", "%2B", "/", "%2F", "=", "%3D").Replace(client.PEM)
		return []string{"Tls-Client-Verify: " + verify, "Tls-Client-Subject: CN=kim", "Tls-Client-Issuer: CN=Test root", "Tls-Client-Pem: " + escaped}
	}
	member, stranger := ca.Issue("kim"), testca.New(t).Issue("kim")
	assert.Equal(t, []string{"Tls-Client-Verify: NONE"}, got(testca.Certificate{}))
	assert.ElementsMatch(t, described(stranger, "FAILED:unknown issuer"), got(stranger))
	assert.Subset(t, got(member), append(described(member, "SUCCESS"), "X-Forwarded-Client-Subject: CN=kim"))
	assert.Len(t, got(member), 6)
}

func TestClientRulesMistakesAreRefused(t *testing.T) {
	t.Parallel()
	ca := testca.New(t)
	const garbled = "-----BEGIN X509 CRL-----\nAAAA\n-----END X509 CRL-----\n"
	assertMarkedMistakes(t, func(name string, lines ...string) string {
		return selfSignedHost(name, clientAuth(ca, lines...), "respond {}")
	}, map[string]string{
		"!unverified = true": "optional",
		"!unverified = true\noptional = true\nheaders { subject = \"A\" }": "needs verify",
		"!depth = -1":                            "negative",
		`!subject = "("`:                         "regular expression",
		`!error_page = "/a"`:                     "deferred",
		"!error_page = \"//a\"\ndeferred = true": "must be a path",
		harness.Block("headers", `!verify = "client_cert"`):        "sets already",
		"!" + harness.Set("crl", ca.PEM):                           "X509 CRL",
		"!" + harness.Set("crl", garbled):                          "cannot be read",
		"!" + harness.Set("crl", revocationList(t, testca.New(t))): "no certificate in ca has signed",
	})
}
