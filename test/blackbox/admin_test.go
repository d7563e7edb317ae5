package blackbox

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func adminBlock(lines ...string) string {
	return harness.Block("admin", append(lines, `listen = "127.0.0.1:0"`)...)
}

func adminGet(t *testing.T, s *harness.Sluice, path string, fields ...string) wire.Message {
	t.Helper()
	return harness.Get(t, s.Admin, s.Admin+path, fields...)
}

func TestAdminListenerNeedsItsBlock(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("*", harness.Location("/app", harness.Respond(""))))
	assert.Empty(t, s.Admin)
	assert.Equal(t, 404, s.Get("app.test/healthz").Status)
}

func TestAdminTokenGuardsAllButTheProbes(t *testing.T) {
	t.Parallel()
	const token = "a-token-of-some-length"
	s := harness.New(t)
	s.Env = []string{"ADMIN_TOKEN=" + token}
	s.Start(adminBlock(`token = env("ADMIN_TOKEN")`))

	assert.Equal(t, 200, adminGet(t, s, "/healthz").Status)
	assert.Equal(t, 200, adminGet(t, s, "/readyz").Status)
	for _, path := range []string{"/api/v1/status", "/metrics", "/unknown", "/healthz/x", "/api/v1/status?token=" + token} {
		assert.Equal(t, 401, adminGet(t, s, path).Status, path)
	}
	for _, credentials := range []string{"", "Bearer", "Bearer wrong", "Bearer " + token[1:], "Bearer " + token + "x", "Basic " + token, token} {
		reply := adminGet(t, s, "/api/v1/status", "Authorization: "+credentials)
		require.Equal(t, 401, reply.Status, credentials)
		assert.Contains(t, reply.Fields.Get("WWW-Authenticate"), "Bearer", "RFC 9110 §15.5.2")
		assertAPIError(t, reply)
	}

	for _, scheme := range []string{"Bearer", "bearer"} { // RFC 9110 §11.1
		status := adminGet(t, s, "/api/v1/status", "Authorization: "+scheme+" "+token)
		require.Equal(t, 200, status.Status)
		assert.Contains(t, status.Fields.Get("Content-Type"), "application/json")
		assert.True(t, json.Valid([]byte(status.Body)), status.Body)
		assert.Contains(t, status.Body, s.HTTP, "the status lists the listeners")
		assert.NotContains(t, status.Body, token)
	}
	unknown := adminGet(t, s, "/unknown", "Authorization: Bearer "+token)
	assert.Equal(t, 404, unknown.Status)
	assertAPIError(t, unknown)
	assert.NotContains(t, s.Stderr(), token)
}

func TestAdminWithoutATokenIsNotOpenedByARouteToIt(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, adminBlock())
	s.WriteConfig(adminBlock(), harness.Site("*", fmt.Sprintf("upstream %q {}", s.Admin)))
	harness.Await(t, "the route is served", func() bool { return s.Get("localhost/healthz").Status == 200 })
	assert.Equal(t, 403, s.Get("localhost/api/v1/status").Status)
}

func assertAPIError(t *testing.T, reply wire.Message) {
	t.Helper()
	var body struct {
		Error struct{ Code, Message string }
	}
	require.NoError(t, json.Unmarshal([]byte(reply.Body), &body), reply.Body)
	assert.Regexp(t, `^[A-Z]+(_[A-Z]+)*$`, body.Error.Code)
	assert.NotEmpty(t, body.Error.Message)
}

func TestAdminTokenChangesWithoutARestart(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, adminBlock())
	status := func(token string) int { return adminGet(t, s, "/api/v1/status", "Authorization: Bearer "+token).Status }
	assert.Equal(t, 200, adminGet(t, s, "/api/v1/status").Status, "loopback needs no token")

	for _, change := range [][2]string{{"", "the-first-token"}, {"the-first-token", "the-second-token"}} {
		s.WriteConfig(adminBlock(harness.Set("token", change[1])))
		harness.Await(t, "the old token is refused", func() bool { return status(change[0]) == 401 })
		assert.Equal(t, 200, status(change[1]))
	}

	// The listener stays until a restart, so its token must too.
	s.AwaitLogAfter(func() { s.WriteConfig() }, "restart needed", "admin")
	assert.Equal(t, 401, adminGet(t, s, "/api/v1/status").Status)
}

func TestStatusTellsOfAConfigurationThatWasNotApplied(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, adminBlock())
	s.WriteConfig("hots {}", adminBlock())
	harness.Await(t, "the status names the mistake", func() bool {
		return strings.Contains(adminGet(t, s, "/api/v1/status").Body, "config.hcl:1")
	})
	assert.Equal(t, 200, adminGet(t, s, "/readyz").Status)
}
