package blackbox

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestHTTPSRedirectBelievesATrustedProxy(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Server(believeLoopback, "public_https_port = 443"),
		harness.Site("app.test", "https_redirect {}", harness.Respond("secure")),
		harness.Site("*", harness.Block("https_redirect", "status = 301", "port = 8443", "drop_final_slash = true"), harness.Respond("")),
	)
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		for _, c := range []struct {
			host, target, location string
			status                 int
		}{
			{"app.test:81", "/a%2F/?b", "https://app.test/a%2F/?b", 308},
			{"b.test", "/", "https://b.test:8443", 301},
			{"b.test", "/a//", "https://b.test:8443/a/", 301},
			{"[::1]", "/a/?b", "https://[::1]:8443/a/?b", 301},
		} {
			reply := client.Send(wire.Message{Host: c.host, Target: c.target}).Reply()
			assert.Equal(t, c.status, reply.Status)
			assert.Equal(t, c.location, reply.Fields.Get("Location"))
		}
		assert.Equal(t, "secure", client.Get("/", "X-Forwarded-Proto: https").Body)
	})
	assertBlockMistakes(t, "https_redirect", map[string]string{"!status = 200": "must be 301", "!port = 65536": "from 1 to 65535"})
}

func TestHTTPSRedirectLeadsToTheServersPort(t *testing.T) {
	t.Parallel()
	sites := harness.Site("app.test", "https_redirect {}", harness.Respond("")) + harness.Site("own.test", "https_redirect { port = 443 }", harness.Respond(""))
	s := harness.Start(t, sites, harness.Server("public_https_port = 8443"))
	assert.Equal(t, "https://app.test:8443/a?b", s.Get("app.test/a?b").Fields.Get("Location"))
	assert.Equal(t, "https://own.test/", s.Get("own.test/").Fields.Get("Location"))

	address := harness.ReserveAddress(t)
	s.Reconfigure(sites, harness.Block("server", `http_address = "127.0.0.1:0"`, harness.Set("https_address", address)))
	assert.Equal(t, "https://app.test"+strings.TrimPrefix(address, "127.0.0.1")+"/", s.Get("app.test/").Fields.Get("Location"))
}
