//go:build e2e

package console

import (
	"fmt"
	"net/http"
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
	b.click("Log out")
	b.awaitFocus("Token")
	assert.Empty(t, b.cookies())
	assert.Zero(t, evaluate[int](b, "localStorage.length"))
}

func TestWithoutATokenThereIsNoLogin(t *testing.T) {
	s := harness.Start(t, harness.Block("admin", harness.Set("listen", "127.0.0.1:0")))
	b := newTab(t, "http://"+s.Admin, "/")
	b.within("h1", "").see("Overview")
	b.seeNo("Log out")
	b.seeNo("Read-only")
}
