//go:build e2e

package console

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const (
	quickChecks = `health_check { interval = "100ms" }`
	memoryStore = `store { url = "memory:" }`
)

func TestAHostIsDrawnWithItsHealthAndRates(t *testing.T) {
	t.Parallel()
	live, failing := harness.Serve(t, wire.HTTP1, harness.Named("live")), harness.NewEndpoint(t, wire.HTTP1)
	stop := failing.Serve(t, harness.Named("failing"))
	s := startSluice(t,
		harness.Host("shop.test", `aliases = ["www.shop.test"]`, "request_id {}",
			harness.Location("/cart", "compress {}", quickChecks, live.HCL(), failing.HCL()),
			harness.Location("/", harness.Respond("home"))),
		harness.Site("other.test", harness.Respond("other")))
	b := open(t, s, "/hosts")
	b.row("shop.test").see("2 of 2 up")
	b.fill("Search hosts", "www")
	b.seeNo("other.test")
	b.click("shop.test")

	cart := b.card("Routing").within("li", "/cart")
	cart.see("file config.hcl:", "request_id of the host", "compress", "up "+live.Address, "up "+failing.Address)
	stop()
	cart.see("down " + failing.Address)
	b.see("1 of 2 up", "www.shop.test")

	b.card("Requests").see("Requests 0/s")
	for range 30 {
		s.Get("shop.test/")
		s.Get("other.test/")
	}
	b.card("Requests").see("0.5/s")

	b.do(chromedp.NavigateBack())
	assert.Equal(t, "www", b.value("Search hosts"), "the search is part of the address")
	b.row("shop.test").see("0.5/s")
	b.fill("Search hosts", "")
	b.see("other.test")
	b.click("Only unhealthy")
	b.seeNo("other.test")
	b.see("shop.test")
	b.fill("Search hosts", "nothing")
	b.see("No host matches")
}

func TestHostsOfOneNameAreAllDrawn(t *testing.T) {
	t.Parallel()
	apart := harness.ReserveAddress(t)
	s := startSluice(t,
		harness.Host("a.test", harness.Location("/usual", harness.Respond("a"))),
		harness.Host("a.test", fmt.Sprintf("listen = [%q]", apart), harness.Location("/apart", harness.Respond("b"))))
	b := open(t, s, "/hosts/a.test")
	b.card("Routing").see("/usual")
	b.card("Routing on " + apart).see("/apart")
}

func TestExplainSaysWhatServesAURL(t *testing.T) {
	t.Parallel()
	s := startSluice(t, harness.Host("shop.test",
		harness.Location("/", harness.Respond("home")),
		harness.Location("/cart", harness.Respond("cart")),
		harness.Location("/cart/beta", harness.Block("match", `headers = { X-Beta = "yes" }`), harness.Respond("beta"))))
	b := openAs(t, s, readToken, "/hosts").card("Explain this URL")
	b.fill("URL", "http://shop.test/cart/beta")
	b.press(kb.Enter)
	b.within(".flow", "").see("/cart respond")
	b.row("/cart/beta").see("location")
	b.checkLayout("explain")

	b.click("Method and headers")
	b.fill("Headers", "X-Beta: yes\n")
	b.click("Explain")
	b.within(".flow", "").see("/cart/beta")

	b.fill("Headers", "no colon")
	b.click("Explain")
	b.see(`header 1 is not of the form "Name: value"`)
	assert.Zero(t, b.count(".flow"), "the last answer is not left standing")

	b.fill("Headers", "")
	b.fill("URL", "http://unknown.test/")
	b.click("Explain")
	b.see("404")
}

func TestTenThousandHostsMakeASmallPage(t *testing.T) {
	var manifests strings.Builder
	for i := range 10_000 {
		manifests.WriteString(routeManifest(fmt.Sprintf("h%04d.test", i), "", answering("a")))
	}
	s := startSluice(t, memoryStore)
	applyManifests(t, s, manifests.String())

	b := open(t, s, "/")
	b.row("store").see("10,000")
	b.see("Nothing needs attention")
	b.click("Hosts")
	b.see("1–50 of 10,000", "h0049.test")
	assert.Less(t, b.count("*"), 1500)
	b.click("Next")
	b.see("51–100 of 10,000", "h0099.test")
	b.awaitFocus("Next")
	b.fill("Search hosts", "h999")
	b.see("10 hosts")
	b.click("h9999.test")
	b.card("Routing").see("respond")
	largest := evaluate[int](b, `Math.max(...performance.getEntriesByType("resource").map(e => e.decodedBodySize))`)
	assert.Less(t, largest, 50_000, "bytes in the largest answer")
	assert.Positive(t, largest)
}

func TestNamesStayText(t *testing.T) {
	t.Parallel()
	s := startSluice(t, harness.Host("a.test", harness.Location("^/"+hostile, harness.Respond("a"))))
	b := open(t, s, "/hosts/a.test")
	b.card("Routing").see(hostile)

	b.fill("URL", "http://a.test/"+url.PathEscape(hostile))
	b.click("Explain")
	b.card("Explain this URL").see("/" + hostile)

	b.visit("/hosts/" + hostile)
	b.see(hostile, "This host is not served")

	b.visit("/hosts?new")
	b.fill("Name", hostile)
	b.see(fmt.Sprintf("%q is not a host name", hostile))
	b.fill("Name", "b.test")
	b.fill("Configuration", harness.Location("/", harness.Block(fmt.Sprintf("upstream %q", hostile))))
	b.within(".field", "Configuration").see(hostile)
	assert.Zero(t, b.count("main img"))

	refusal := evaluate[string](b, `try { document.createElement("p").innerHTML = "<b>"; "parsed" } catch (error) { error.name }`)
	assert.Equal(t, "TypeError", refusal, "the browser itself refuses to parse text")
	b.expectFault("TrustedHTML")
}

func TestTheKeyboardReachesAHost(t *testing.T) {
	t.Parallel()
	s := startSluice(t, harness.Site("a.test", harness.Respond("a")), harness.Site("b.test", harness.Respond("b")))
	b := open(t, s, "/")
	b.do(chromedp.Reload())
	b.see("Overview")
	b.press(kb.Tab)
	b.awaitFocus("Skip to content")
	b.press(kb.Tab + kb.Tab + kb.Enter)
	b.see("Served hosts", "a.test")
	assert.Equal(t, "Hosts · Sluice", evaluate[string](b, "document.title"))
	b.within("nav [aria-current=page]", "").see("Hosts")

	// One event, as from a keyboard: press sends the character apart, where no page can hold it back.
	call(b, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	b.press("b.test")
	b.seeNo("a.test")
	b.press(kb.Tab + kb.Tab)
	b.awaitFocus("b.test")
	for range 6 {
		s.Get("b.test/")
	}
	b.row("b.test").see("0.1/s")
	b.press(kb.Enter) // the focus has outlasted the redrawing
	b.see("Routing")
}

func TestNewDataDoesNotTakeALinkFromUnderTheMouse(t *testing.T) {
	t.Parallel()
	s := startSluice(t, memoryStore, harness.Site("a.test", harness.Respond("a")))
	b := open(t, s, "/hosts")
	b.see("1 host")
	point := b.pointAt("a.test")
	b.mouseDown(point)
	storeHost(t, s, "b.test", "b")
	awaitBody(t, s, "b.test/", "b")
	evaluate[chromedp.Void](b, `window.since = performance.now(), document.dispatchEvent(new Event("visibilitychange")), undefined`) // which loads at once
	b.await("the new list has come", `["hosts", "stats"].every(route =>
		performance.getEntriesByType("resource").some(e => e.startTime >= since && e.name.includes("/api/v1/" + route)))`)
	evaluate[string](b, `fetch("/healthz").then(r => r.text())`) // by the end of a later request, it has been read
	require.True(t, b.mouseUp(point))
	b.see("Routing")
}
