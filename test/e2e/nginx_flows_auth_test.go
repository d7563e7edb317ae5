//go:build e2e

package e2e

import (
	"crypto/sha1"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/login"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

const loginHost = "login.test"

// opaqueSecret has one key, and no label of Sluice's.
func opaqueSecret(name, key, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: default, name: %s}\nstringData: {%s: %q}", name, key, value)
}

// present fetches over HTTPS with a client certificate, which may be empty. It returns the body of a 200, and else the status.
func (f nginxFlow) present(certificate testca.Certificate, host, target string, header http.Header) string {
	f.t.Helper()
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
		ServerName: host, InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate.TLS, nil },
	}}
	request, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, "https://"+f.HTTPS+target, nil)
	require.NoError(f.t, err)
	if request.Host = host; header != nil {
		request.Header = header
	}
	response, err := transport.RoundTrip(request)
	require.NoError(f.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(f.t, err)
	if response.StatusCode != http.StatusOK {
		return fmt.Sprint(response.StatusCode)
	}
	return string(body)
}

func nginxLogin(t *testing.T, f nginxFlow) {
	provider, pod := harness.NewEndpoint(t, wire.HTTP1), f.cluster.NewPod()
	provider.Serve(t, login.Provider{Users: map[string]login.User{"staff": {Email: "staff@corp.test"}, "guest": {Email: "guest@other.test"}}}.Handler(t, provider))
	stop := startOAuth2Proxy(t, pod.Address(), login.Issuer(provider))
	f.cluster.Apply(
		serviceOf("oauth2-proxy", pod), f.echo("dashboard", "X-Auth-Request-Email"), tlsSecret("default", "login", testca.New(t).Issue(loginHost)),
		ofNginx(site("default", "login", "dashboard"),
			"auth-url", "https://$host/oauth2/auth", "auth-signin", "https://$host/oauth2/start?rd=$escaped_request_uri", "auth-response-headers", "X-Auth-Request-Email"),
	)
	f.awaitAnswers(loginHost+"/", "500")
	f.AwaitLog("authentication service failed", "leads back to the location that it guards")

	f.cluster.Apply(secured(ofNginx(ingress("default", "oauth2-proxy", loginHost, path("Prefix", "/oauth2", "oauth2-proxy"))), loginHost, "login"))
	const page, forged = "https://login.test/a%20b?c=d&e=f%26g", "X-Auth-Request-Email: forged"
	staff := login.NewBrowser(t, f.Sluice, "staff")
	harness.Await(t, "a stranger is sent to sign in", func() bool { return staff.Step(page, forged).Status == http.StatusFound })
	assert.Equal(t, "/oauth2/start", staff.Next(staff.Step(page)).Path)

	opened := staff.Open("http://login.test/a%20b?c=d&e=f%26g", forged)
	assert.Equal(t, page, opened.URL.String())
	assert.Equal(t, "/a%20b?c=d&e=f%26g [staff@corp.test]", opened.Body)
	assert.Equal(t, http.StatusForbidden, login.NewBrowser(t, f.Sluice, "guest").Open(page).Status)
	assert.Equal(t, http.StatusFound, login.NewBrowser(t, f.Sluice, "guest").Step("https://login.test/oauth2/../a").Status)

	stop()
	assert.Equal(t, 5, staff.Step(page).Status/100, "nobody passes while the service is down")
}

func nginxClientCertificates(t *testing.T, f nginxFlow) {
	const host = "clients.test"
	ca, next := testca.New(t), testca.New(t)
	alice, bob := ca.Issue("alice"), next.Issue("bob")
	await := func(certificate testca.Certificate, want string) {
		t.Helper()
		forged := http.Header{"Ssl-Client-Verify": {"SUCCESS"}, "Ssl-Client-Subject-Dn": {"CN=root"}}
		harness.Await(t, "the answer is "+want, func() bool { return f.present(certificate, host, "/", forged) == want })
	}
	guarded := func(mode string) string {
		return secured(ofNginx(site("default", "clients", "clients"), "auth-tls-secret", "default/clients-ca", "auth-tls-verify-client", mode), host, "clients")
	}
	f.cluster.Apply(f.echo("clients", "Ssl-Client-Verify", "Ssl-Client-Subject-Dn"),
		tlsSecret("default", "clients", ca.Issue(host)), opaqueSecret("clients-ca", "ca.crt", ca.PEM), guarded("on"))
	await(alice, "/ [SUCCESS] [CN=alice]")
	assert.Equal(t, "400", f.present(testca.Certificate{}, host, "/", nil))
	assert.Equal(t, "400", f.present(bob, host, "/", nil))
	assert.Equal(t, http.StatusPermanentRedirect, f.Get(host+"/").Status)
	astray := f.Dial(t, wire.HTTP1TLS, "other.test").Send(wire.Message{Host: host}).Reply()
	assert.Equal(t, http.StatusMisdirectedRequest, astray.Status, "a handshake for another name asks for no certificate")

	f.cluster.Apply(opaqueSecret("clients-ca", "ca.crt", next.PEM), guarded("optional"))
	await(testca.Certificate{}, "/ [NONE] []")
	await(bob, "/ [SUCCESS] [CN=bob]")
	assert.Equal(t, "400", f.present(alice, host, "/", nil))

	f.cluster.Kubectl("delete", "secret", "clients-ca")
	await(bob, "503")
}

func nginxSolver(t *testing.T, f nginxFlow) {
	const host, challenges, solver = "vault.test", "/.well-known/acme-challenge/", "cm-acme-http-solver-x7k2p"
	ca, sum := testca.New(t), sha1.Sum([]byte("secret"))
	alice := ca.Issue("alice")
	gate := f.cluster.StartPod(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Pass") == "" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	vault := func(paths ...string) string {
		return secured(ofNginx(ingress("default", "vault", host, append(paths, path("Prefix", "/", "vault"))...),
			"auth-type", "basic", "auth-secret", "vault-users", "auth-url", "http://"+gate.Address(), "force-ssl-redirect", "true", "auth-tls-secret", "default/vault-ca",
		), host, "vault") // the Secret is what the challenge is for
	}
	password := []string{"Basic " + base64.StdEncoding.EncodeToString([]byte("alice:secret"))}
	credentials := http.Header{"Authorization": password, "X-Pass": {"1"}}
	assertGuarded := func(targets ...string) {
		t.Helper()
		for _, target := range targets {
			assert.Equal(t, http.StatusPermanentRedirect, f.Get(host+target).Status, target)
			assert.Equal(t, "400", f.present(testca.Certificate{}, host, target, credentials), target)
			assert.Equal(t, "401", f.present(alice, host, target, http.Header{"X-Pass": {"1"}}), target)
			assert.Equal(t, "403", f.present(alice, host, target, http.Header{"Authorization": password}), target)
			assert.Equal(t, "vault", f.present(alice, host, target, credentials), target)
		}
	}
	assertOnlySolved := func(token string) {
		t.Helper()
		f.awaitAnswers(host+challenges+token, "solver")
		assertGuarded("/", challenges, challenges+"other", challenges+token+"x", challenges+token+"/x", challenges+token+"/../../../x", challenges+token+"/%2e%2e/x")
	}
	f.cluster.Apply(
		serviceOf("vault", f.cluster.StartPod(harness.Named("vault"))), serviceOf(solver, f.cluster.StartPod(harness.Named("solver"))),
		opaqueSecret("vault-users", "auth", "alice:{SHA}"+base64.StdEncoding.EncodeToString(sum[:])), opaqueSecret("vault-ca", "ca.crt", ca.PEM), vault(),
		ofNginx(ingress("default", solver, host, path("ImplementationSpecific", challenges+"own", solver)), "whitelist-source-range", "0.0.0.0/0,::/0"),
	)
	harness.Await(t, "the host is served", func() bool { return f.present(alice, host, "/", credentials) == "vault" })
	assertOnlySolved("own")

	f.cluster.Kubectl("delete", "ingress", solver)
	f.cluster.Apply(vault(path("Exact", challenges+"in-place", solver)))
	assertOnlySolved("in-place")
	assertGuarded(challenges + "own")
}
