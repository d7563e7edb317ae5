//go:build e2e && linux

package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/testca"
	"github.com/sluice/sluice/test/internal/wire"
)

const (
	alertsFile    = "../../../deploy/monitoring/alerts.yaml"
	dashboardFile = "../../../deploy/monitoring/dashboard.json"
)

type alert struct {
	Alert, Expr string
	Annotations struct{ Summary string }
}

func readAlerts(t *testing.T) (alerts []alert) {
	var file struct{ Groups []struct{ Rules []alert } }
	text, err := os.ReadFile(alertsFile)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &file))
	for _, group := range file.Groups {
		alerts = append(alerts, group.Rules...)
	}
	require.NotEmpty(t, alerts)
	return alerts
}

func TestEachAlertFiresOnlyForItsCause(t *testing.T) {
	shell(t, ".", `promtool check rules "$1"; promtool test rules testdata/alerts_test.yaml`, alertsFile)
	cases := shell(t, ".", "cat testdata/alerts_test.yaml")
	for _, alert := range readAlerts(t) {
		assert.Contains(t, cases, fmt.Sprintf("alertname=%q", alert.Alert))
	}
}

// TestQueriesFitTheMetrics lets a real Prometheus scrape a Sluice that has had every kind of traffic.
func TestQueriesFitTheMetrics(t *testing.T) {
	p := startPrometheus(t, startBusySluice(t).Admin)

	t.Run("Alerts", func(t *testing.T) {
		for _, alert := range readAlerts(t) {
			p.checkNames(t, alert.Expr, alert.Annotations.Summary)
		}
	})
	t.Run("Dashboard", func(t *testing.T) {
		var dashboard struct {
			Templating struct {
				List []struct{ Name, Type, Query string }
			}
			Panels []struct {
				Title, Type string
				Targets     []struct{ Expr, LegendFormat string }
			}
		}
		text, err := os.ReadFile(dashboardFile)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &dashboard))
		require.NotEmpty(t, dashboard.Panels)

		values := []string{"$__rate_interval", "1m"}
		for _, variable := range dashboard.Templating.List {
			if variable.Type == "query" {
				selector := captures(`^label_values\((.*), `+variable.Name+`\)$`, variable.Query)
				require.Len(t, selector, 1, variable.Query)
				p.checkNames(t, strings.NewReplacer(values...).Replace(selector[0]), "{{"+variable.Name+"}}")
				values = append(values, "$"+variable.Name, ".*")
			}
		}
		for _, panel := range dashboard.Panels {
			assert.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
			for _, target := range panel.Targets {
				expr := strings.NewReplacer(values...).Replace(target.Expr)
				require.NotContains(t, expr, "$", "a variable is not declared")
				p.checkNames(t, expr, target.LegendFormat)
				p.await(t, expr)
			}
		}
	})
}

// startBusySluice brings about every series that appears only with its first use.
func startBusySluice(t *testing.T) *harness.Sluice {
	app, down := harness.Serve(t, wire.HTTP1, harness.Named("app")), harness.NewEndpoint(t, wire.HTTP1)
	tcp, certificate := harness.ReserveAddress(t), testca.New(t).Issue("secure.test")
	s := harness.Start(t,
		harness.Block("admin", harness.Set("listen", "127.0.0.1:0")),
		harness.Block("lets_encrypt", harness.Set("directory", down.URL())),
		harness.Site("automatic.test", app.HCL()),
		harness.Host("secure.test", harness.Block("certificate", harness.Set("pem", certificate.PEM), harness.Set("key", certificate.Key)), harness.Location("/", app.HCL())),
		harness.Host("app.test", "tls = false",
			harness.Location("/", app.HCL()),
			harness.Location("/down", down.HCL(), harness.NewEndpoint(t, wire.HTTP1).HCL()),
			harness.Location("/closed", harness.Block("ip_filter", `allow = ["192.0.2.0/24"]`), app.HCL()),
		),
		harness.Block(`tcp "app"`, harness.Set("listen", tcp), fmt.Sprintf("upstream %q {}", app.Address)),
	)
	require.Equal(t, "appbody", s.Dial(t, wire.HTTP1, "app.test").Send(wire.Message{Method: "POST", Target: "/", Body: "body"}).Reply().Body)
	require.Equal(t, 502, s.Get("app.test/down").Status)
	require.Equal(t, 403, s.Get("app.test/closed").Status)
	require.Equal(t, "app", harness.Get(t, tcp, "app.test/").Body)
	return s
}

// prometheus is the address of one.
type prometheus string

func startPrometheus(t *testing.T, target string) prometheus {
	dir, address := t.TempDir(), harness.ReserveAddress(t)
	config := fmt.Sprintf(`scrape_configs: [{job_name: sluice, honor_labels: true, scrape_interval: 250ms, static_configs: [{targets: [%q]}]}]`, target)
	require.NoError(t, os.WriteFile(dir+"/prometheus.yml", []byte(config), 0o600))
	cmd := exec.CommandContext(t.Context(), "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+address, "--log.level=error")
	cmd.Dir, cmd.Stderr = dir, t.Output()
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context kills it
	awaitBody(t, address, "prometheus/-/ready", "Ready")
	// It takes some seconds to find its target.
	p := prometheus(address)
	p.await(t, "up == 1")
	return p
}

type sample struct{ Metric map[string]string }

// await returns the first result of the query that is not empty.
func (p prometheus) await(t *testing.T, expr string) []sample {
	t.Helper()
	var answer struct{ Data struct{ Result []sample } }
	harness.Await(t, expr+" has a result", func() bool {
		reply := harness.Get(t, string(p), "prometheus/api/v1/query?query="+url.QueryEscape(expr))
		require.Equal(t, 200, reply.Status, "%s: %s", expr, reply.Body)
		require.NoError(t, json.Unmarshal([]byte(reply.Body), &answer))
		return len(answer.Data.Result) > 0
	})
	return answer.Data.Result
}

// checkNames wants a series for each selector of a query, and on those every label that the query or its caption names.
func (p prometheus) checkNames(t *testing.T, expr, caption string) {
	t.Helper()
	selectors := captures(`(?:^|[\s(])((?:up\b|(?:sluice|process|go)_\w+)(?:\{[^}]*\})?)`, expr)
	require.NotEmpty(t, selectors, expr)
	// Prometheus drops an empty label, as this one is outside Kubernetes.
	const empty = "namespace"
	grouped := captures(`(\w+)`, strings.Join(captures(`\b(?:by|on) \(([^)]*)\)`, expr), " "))
	for _, selector := range selectors {
		exported := []string{empty}
		for _, sample := range p.await(t, selector) {
			exported = slices.AppendSeq(exported, maps.Keys(sample.Metric))
		}
		named := slices.Concat(grouped, captures(`(\w+)(?:=|!=|!~)`, selector), captures(`\{\{(?: \$labels\.)?(\w+)`, caption))
		assert.Subset(t, exported, named, "the labels of %s in %s", selector, expr)
	}
}

// captures returns the first group of each match.
func captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}
