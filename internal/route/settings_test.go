package route_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func changed[T any](settings *T, change func(*T)) *T {
	change(settings)
	return settings
}

func healthCheck() *route.HealthCheck {
	return changed(&route.HealthCheck{}, (*route.HealthCheck).SetDefaults)
}

func TestDefaultsAreValid(t *testing.T) {
	timeouts := changed(&route.Timeouts{Idle: time.Second}, (*route.Timeouts).SetDefaults)
	assert.Equal(t, &route.Timeouts{Connect: 2 * time.Second, Response: time.Minute, Idle: time.Second, Tunnel: time.Hour}, timeouts)
	for _, settings := range []route.BlockSettings{route.NewServer(), route.NewBackend(), healthCheck(), timeouts, &route.UpstreamTLS{}} {
		assert.NoError(t, settings.Validate())
	}
}

func TestValidationBlamesTheSetting(t *testing.T) {
	for _, c := range []struct {
		setting  string
		settings route.BlockSettings
	}{
		{"https_address", changed(route.NewServer(), func(s *route.Server) { s.HTTPSAddress = "443" })},
		{"head_timeout", changed(route.NewServer(), func(s *route.Server) { s.HeadTimeout = 0 })},
		{"max_in_flight", changed(route.NewBackend(), func(b *route.Backend) { b.MaxInFlight = 0 })},
		{"host", changed(healthCheck(), func(c *route.HealthCheck) { c.Host = "app" })},
		{"host", changed(healthCheck(), func(c *route.HealthCheck) { c.Path, c.Host = "/", "app\r\nX: 1" })},
		{"status", changed(healthCheck(), func(c *route.HealthCheck) { c.Status = 200 })},
		{"path", changed(healthCheck(), func(c *route.HealthCheck) { c.Path = "/ HTTP/1.1\r\n" })},
		{"interval", changed(healthCheck(), func(c *route.HealthCheck) { c.Interval = time.Millisecond })},
		{"connect", &route.Timeouts{}},
		{"weight", &route.Upstream{Weight: 1001}},
		{"ca", &route.UpstreamTLS{CA: "text", InsecureSkipVerify: true}},
		{"pem", &route.UpstreamTLS{PEM: "text"}},
		{"key", &route.UpstreamTLS{Key: "text"}},
		{"server_name", &route.UpstreamTLS{ServerName: "app:443"}},
		{"status", &route.Respond{Status: 101}},
		{"body", &route.Respond{Status: 204, Body: "text"}},
		{"content_type", &route.Respond{Status: 200, ContentType: "text/plain\r\nX: 1"}},
	} {
		var blamed *route.SettingError
		require.ErrorAs(t, c.settings.Validate(), &blamed, "%+v", c.settings)
		assert.Equal(t, c.setting, blamed.Setting)
	}
}

func TestALocationsBlockReplacesItsHostsAndAllRunByPriority(t *testing.T) {
	hostRespond := route.Block{Name: "respond", Priority: 65, Settings: &route.Respond{Status: 404}}
	ownRespond := route.Block{Name: "respond", Priority: 10, Settings: &route.Respond{Status: 200}}
	late, tied := route.Block{Name: "late", Priority: 90}, route.Block{Name: "tied", Priority: 10}

	got := route.EffectiveBlocks([]route.Block{late, hostRespond, tied}, []route.Block{ownRespond})

	assert.Equal(t, []route.Block{tied, ownRespond, late}, got)
}
