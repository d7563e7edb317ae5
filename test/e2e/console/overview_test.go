//go:build e2e

package console

import (
	"crypto/x509"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

// certificateBlock has a certificate of 90 days, of which some are left.
func certificateBlock(t *testing.T, name string, daysLeft int) string {
	issued := testca.New(t).IssueEdited(name, func(c *x509.Certificate) {
		c.NotAfter = time.Now().Add(time.Duration(daysLeft) * 24 * time.Hour)
		c.NotBefore = c.NotAfter.AddDate(0, 0, -90)
	})
	return harness.Block("certificate", harness.Set("pem", issued.PEM), harness.Set("key", issued.Key))
}

func TestAnEmptyConsoleSaysWhatWouldBeThere(t *testing.T) {
	t.Parallel()
	admin := harness.Block("admin", harness.Set("listen", harness.ReserveAddress(t)), harness.Set("token", adminToken))
	s := harness.Start(t, memoryStore, admin)
	b := open(t, s, "/")
	b.see("(this one)", "Nothing needs attention")
	b.checkLayout("overview-empty")
	b.click("Certificates")
	b.see("No certificates yet")
	b.visit("/nowhere/%")
	b.click("Go to the overview")
	b.see("Nothing needs attention")

	s.Kill()
	b.see("Sluice does not answer.", "Nothing needs attention")
	assert.Equal(t, 1, b.count("[role=alert]"), "several polls fail, and say so once")
	s.Start(admin, harness.Block("metrics", "enabled = false"))
	b.see("There are no charts", "set enabled = true in the metrics block")
	b.seeNo("Sluice does not answer.")
}

func TestTheChartsShowTraffic(t *testing.T) {
	t.Parallel()
	s := startSluice(t, harness.Site("a.test", harness.Respond("a")), harness.Site("down.test", harness.NewEndpoint(t, wire.HTTP1).HCL()))
	b := open(t, s, "/")
	b.card("Latency").see("– p50")
	for url, times := range map[string]int{"a.test/": 42, "unknown.test/": 12, "down.test/": 6} {
		for range times {
			s.Get(url)
		}
	}
	b.card("Requests").see("1/s all")
	b.card("Errors").see("0.1/s 5xx", "0.2/s 4xx")
	b.card("Latency").see("ms p50")
	b.await("the line of requests rises", `document.querySelector(".chart .line").getBBox().height > 50`)

	b.choose("Window of the charts", "Last 5 minutes")
	b.card("Requests").see("0.2/s all", "5 min ago")
	corner := evaluate[[2]float64](b, `(box => [box.x + 1, box.y + 10])(document.querySelector(".chart svg").getBoundingClientRect())`)
	b.do(chromedp.MouseEvent("mouseMoved", corner[0], corner[1]))
	b.card("Requests").see(" 0/s all")
}

func TestCertificatesAreListedByUrgency(t *testing.T) {
	t.Parallel()
	noCA := harness.Block("lets_encrypt", harness.Set("directory", "http://"+harness.ReserveAddress(t)+"/directory"))
	config := []string{noCA, harness.Host("failing.test", answering("a"))}
	for name, daysLeft := range map[string]int{"a-valid.test": 60, "expiring.test": 5, "expired.test": -3} {
		config = append(config, harness.Host(name, certificateBlock(t, name, daysLeft), answering("a")))
	}
	s := startSluice(t, config...)
	harness.Await(t, "the order has failed", func() bool {
		list, err := apiOf(t, s).Certificates(t.Context())
		return err == nil && len(list.Items) == 4 && list.Items[3].State == "failing"
	})

	b := open(t, s, "/certificates")
	b.row("failing.test").see("Failing", "connection refused", "automatic", "after 1 failure")
	b.row("expired.test").see("Expired", "3 days ago")
	b.row("expiring.test").see("Expiring", "in 5 days")
	b.row("a-valid.test").see("Valid", "Test root")
	assert.Equal(t, []string{"expired.test", "failing.test", "expiring.test", "a-valid.test"},
		evaluate[[]string](b, `[...document.querySelectorAll("tbody a")].map(a => a.text)`))
	b.checkLayout("certificates")

	b.click("Overview")
	b.row("failing.test").see("connection refused")
	b.row("expired.test").see("It expired 3 days ago.")
	b.row("expiring.test").see("It expires in 5 days.")
	b.seeNo("a-valid.test")
	b.click("expiring.test: certificate")
	b.see("1 certificate")
	b.seeNo("expired.test")
}

func TestTheOverviewListsTheReplicas(t *testing.T) {
	t.Parallel()
	shared := harness.Block("store", harness.Set("url", testbed.StartRedis(t).URL()))
	first, second := startSluice(t, shared), startSluice(t, shared)
	storeHost(t, second, "a.test", "a")
	b := open(t, first, "/")
	b.card("Sources").row("store").see("Synced 1 0")
	b.await("both replicas are listed", b.card("Replicas").scope+`.querySelectorAll("tbody tr").length === 2`)
	b.card("Replicas").row("(this one)").see("Ready")

	second.Kill()
	b.card("Replicas").see("Silent")
	b.card("Needs attention").row("Replica").see(second.Admin)
}
