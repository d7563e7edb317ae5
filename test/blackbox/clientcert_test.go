package blackbox

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

func clientAuth(ca *testca.CA, lines ...string) string {
	return harness.Block("client_auth", append(lines, harness.Set("ca", ca.PEM))...)
}

// presenting sends the certificate whichever authorities the server names.
func presenting(config *tls.Config, certificate testca.Certificate) *tls.Config {
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate.TLS, nil }
	return config
}

// identityEcho returns a location whose upstream lists, in Got, the fields that speak of a client certificate.
func identityEcho(t *testing.T) string {
	t.Helper()
	return harness.Location("/", harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.Header {
			if strings.Contains(strings.ToLower(name), "client") {
				w.Header().Add("Got", name+": "+strings.Join(values, ", "))
			}
		}
		w.Header().Set("Vary", r.URL.Query().Get("vary"))
	})).HCL())
}

func claimedIdentity() []string {
	return []string{"Client-Cert: :AAAA:", "Client-Cert-Chain: :AAAA:", "Client_Cert: :AAAA:", "X-Forwarded-Client-Subject: CN=root", "X_Forwarded_Client_Subject: CN=root"}
}

func TestClientCertIsVerifiedAndToldToTheUpstream(t *testing.T) {
	t.Parallel()
	ca, echo := testca.New(t), identityEcho(t)
	intermediate := ca.Intermediate()
	valid := intermediate.IssueEdited("a", func(c *x509.Certificate) { c.Subject.CommonName = "a\r\nX-Admin: 1" })
	incomplete := valid
	valid.TLS.Certificate = [][]byte{valid.TLS.Leaf.Raw, intermediate.TLS.Leaf.Raw}
	invalid := map[string]testca.Certificate{
		"incomplete": incomplete,
		"foreign":    testca.New(t).Issue("a"),
		"expired":    ca.IssueEdited("a", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }),
		"a server's": ca.IssueEdited("a", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }),
	}
	s := harness.Start(t, harness.Server(believeLoopback),
		selfSignedHost("required.test", clientAuth(ca), echo), selfSignedHost("optional.test", clientAuth(ca, "optional = true"), echo))
	overEachTLS(t, func(t *testing.T, base func(string) *tls.Config) {
		for _, host := range []string{"required.test", "optional.test"} {
			session := openTLSSession(t, s, presenting(base(host), valid))
			assert.ElementsMatch(t, []string{
				"Client-Cert: :" + base64.StdEncoding.EncodeToString(valid.TLS.Leaf.Raw) + ":",
				`X-Forwarded-Client-Subject: CN=a\0D\0AX-Admin: 1`,
			}, session.get(host, claimedIdentity()...).header["Got"])
			assert.Equal(t, "*", session.get(host+"/?vary=Accept,client-cert").header.Get("Vary"), "RFC 9440 §2.4")
			assert.Equal(t, "Accept", session.get(host+"/?vary=Accept").header.Get("Vary"))
			for name, certificate := range invalid {
				assert.Zero(t, openTLSSession(t, s, presenting(base(host), certificate)).get(host).status, name)
			}
		}
		assert.Zero(t, openTLSSession(t, s, base("required.test")).get("required.test").status)
		anonymous := openTLSSession(t, s, base("optional.test")).get("optional.test", claimedIdentity()...)
		assert.Equal(t, 200, anonymous.status)
		assert.Empty(t, anonymous.header["Got"])
	})
	offloaded := append(claimedIdentity(), "X-Forwarded-Proto: https")
	assertOwnReply(t, 403, s.Get("required.test/", offloaded...))
	reply := s.Get("optional.test/", offloaded...)
	assert.Equal(t, 200, reply.Status)
	assert.Empty(t, reply.Fields.Values("Got"))
}

// oneTicket offers a session to every name, which no ordinary client does.
type oneTicket struct {
	atomic.Pointer[tls.ClientSessionState]
}

func (c *oneTicket) Get(string) (*tls.ClientSessionState, bool)    { return c.Load(), c.Load() != nil }
func (c *oneTicket) Put(_ string, session *tls.ClientSessionState) { c.CompareAndSwap(nil, session) }

func TestClientCertRulesHoldAcrossNames(t *testing.T) {
	t.Parallel()
	staff, guests, echo := testca.New(t), testca.New(t), identityEcho(t)
	s := harness.Start(t, selfSignedHost("open.test", echo), selfSignedHost("guests.test", clientAuth(guests), echo),
		selfSignedHost("staff.test", clientAuth(staff), echo), selfSignedHost("*.staff.test", clientAuth(staff), echo))
	overEachTLS(t, func(t *testing.T, base func(string) *tls.Config) {
		for _, name := range []string{"open.test", "guests.test", "unknown.test", ""} {
			config := presenting(base(name), guests.Issue("guest"))
			config.ClientSessionCache = new(oneTicket)
			session := openTLSSession(t, s, config)
			for _, host := range []string{"staff.test", "STAFF.test.:443", "a.staff.test"} {
				assert.Equal(t, 421, session.get(host).status, "%s on a connection for %q", host, name)
			}
			again := openTLSSession(t, s, config).get("staff.test")
			assert.True(t, again.resumed, name)
			assert.Equal(t, 421, again.status, name)

			config = config.Clone()
			config.ServerName = "staff.test"
			assert.Contains(t, []int{0, 403, 421}, openTLSSession(t, s, config).get("staff.test").status, "with a ticket for %q", name)
		}

		config := presenting(base("staff.test"), staff.Issue("member"))
		config.ClientSessionCache = new(oneTicket)
		session := openTLSSession(t, s, config)
		assert.Equal(t, 421, session.get("open.test").status)
		assert.Equal(t, 200, session.get("a.staff.test").status, "the rules are the same")
		resumed := openTLSSession(t, s, config).get("staff.test")
		assert.True(t, resumed.resumed)
		assert.Contains(t, resumed.header["Got"], "X-Forwarded-Client-Subject: CN=member")
		assert.Empty(t, openTLSSession(t, s, base("open.test")).get("open.test", claimedIdentity()...).header["Got"])
	})
}

func TestClientCertRulesReachOpenConnections(t *testing.T) {
	t.Parallel()
	old, echo := testca.New(t), identityEcho(t)
	overEachTLS(t, func(t *testing.T, base func(string) *tls.Config) {
		t.Parallel()
		s := harness.Start(t, selfSignedHost("opened.test", echo), selfSignedHost("rotated.test", clientAuth(old), echo))
		config := presenting(base("rotated.test"), old.Issue("member"))
		config.ClientSessionCache = new(oneTicket)
		anonymous, member := openTLSSession(t, s, base("opened.test")), openTLSSession(t, s, config)
		require.Equal(t, 200, anonymous.get("opened.test").status)
		require.Equal(t, 200, member.get("rotated.test").status)

		s.Reconfigure(selfSignedHost("opened.test", clientAuth(old), echo), selfSignedHost("rotated.test", clientAuth(testca.New(t)), echo))
		assert.Equal(t, 421, anonymous.get("opened.test").status)
		assert.Equal(t, 403, member.get("rotated.test").status)
		assert.Contains(t, []int{0, 403}, openTLSSession(t, s, config).get("rotated.test").status)
	})
}
