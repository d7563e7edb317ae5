//go:build e2e

package console

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
)

func (b *tab) cookies() []*network.Cookie {
	b.t.Helper()
	return call(b, network.GetCookies, network.GetCookiesParams{URLs: []string{b.origin + "/api/"}}).Cookies
}

func TestLoginAndLogout(t *testing.T) {
	t.Parallel()
	s := startSluice(t)
	b := newTab(t, "http://"+s.Admin, "/certificates")
	b.awaitFocus("Token")
	b.press("wrong" + kb.Enter)
	b.see("Sluice does not know this token.")
	b.checkLayout("login")
	assert.Empty(t, b.cookies())

	b.press(adminToken + kb.Enter) // over the wrong one, which is selected
	b.within("h1", "").see("Certificates")
	cookies := b.cookies()
	require.Len(t, cookies, 1)
	assert.True(t, cookies[0].HTTPOnly)
	assert.NotContains(t, cookies[0].Value+evaluate[string](b, "JSON.stringify([localStorage, sessionStorage, location.href])"), adminToken)
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		status := evaluate[int](b, fmt.Sprintf(`fetch("/api/v1/routes/a.test", {method: %q}).then(r => r.status)`, method))
		assert.Equal(t, http.StatusUnauthorized, status, "a %s with the cookie alone, as a forged one would be", method)
	}

	b.do(chromedp.Reload())
	b.see("No certificates yet")
	// The logout is held back until a poll has been refused, as on a slow network.
	evaluate[chromedp.Void](b, `{
		const send = fetch, refused = Promise.withResolvers();
		window.fetch = async (url, options) => {
			if (options.method === "DELETE") {
				document.dispatchEvent(new Event("visibilitychange"));
				await refused.promise;
				for (let i = 0; i < 5; i++) await send("/healthz");
			}
			const response = await send(url, options);
			if (response.status === 401) refused.resolve();
			return response;
		};
	}`)
	b.click("Log out")
	b.awaitFocus("Token")
	assert.Empty(t, b.cookies())
	assert.Zero(t, evaluate[int](b, "localStorage.length"))
}

func TestWithoutATokenThereIsNoLogin(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Block("admin", harness.Set("listen", "127.0.0.1:0")))
	b := newTab(t, "http://"+s.Admin, "/")
	b.within("h1", "").see("Overview")
	b.seeNo("Log out")
	b.seeNo("Read-only")
}

func TestANewTokenEndsTheSession(t *testing.T) {
	t.Parallel()
	s := startSluice(t, harness.Site("secret.test", harness.Respond("a")))
	b := open(t, s, "/hosts")
	b.see("secret.test")
	s.Reconfigure(harness.Site("secret.test", harness.Respond("a")), adminBlock("another-token", readToken))
	b.awaitFocus("Token")
	b.seeNo("secret.test")
	b.logIn("another-token")
	b.see("secret.test")
}

func TestBehindTLSTheCookieIsSecure(t *testing.T) {
	t.Parallel()
	s := startSluice(t)
	front := harness.Start(t, harness.Host("localhost", "self_signed = true", harness.Location("/", harness.Block(fmt.Sprintf("upstream %q", s.Admin)))))
	b := newTab(t, "https://"+strings.Replace(front.HTTPS, "127.0.0.1", "localhost", 1), "/")
	b.logIn(adminToken)
	cookies := b.cookies()
	require.Len(t, cookies, 1)
	assert.True(t, cookies[0].Secure)
	b.expectFault("does not have a valid SSL certificate")
}

func TestWithoutATokenAProxiedConsoleSaysWhyItIsClosed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Block("admin", harness.Set("listen", "127.0.0.1:0")))
	front := harness.Start(t, harness.Site("*", harness.Block(fmt.Sprintf("upstream %q", s.Admin))))
	newTab(t, "http://"+front.HTTP, "/").see("The console cannot open", "set token in the admin block")
}

func TestTheReadTokenSeesNoFormThatWrites(t *testing.T) {
	t.Parallel()
	s := startSluice(t)
	storeHost(t, s, "stored.test", "a")
	b := openAs(t, s, readToken, "/hosts")
	b.see("Read-only", "stored.test")
	b.seeNo("New host")
	b.click("stored.test")
	b.see("Routing")
	b.seeNo("Edit")
	for _, address := range []string{"/hosts/stored.test/edit", "/hosts?new"} {
		b.visit(address)
		b.see("This token may only read")
		assert.Zero(t, b.count("form, input, textarea"))
	}
}
