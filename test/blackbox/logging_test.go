package blackbox

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestLogIsJSONUnlessOnATerminal(t *testing.T) {
	t.Parallel()
	refusing := harness.NewEndpoint(t, wire.HTTP1)
	s := harness.Start(t, harness.Block("logging", `level = "debug"`), harness.Site("app.test", refusing.HCL()))
	assert.Equal(t, 502, s.Get("app.test/%0A%22forged%22").Status)
	notTLS := wire.Dial(t, wire.HTTP1, s.HTTPS, "app.test")
	_, _ = notTLS.Do(wire.Message{}) // whatever the answer is, its log entry must be JSON
	notTLS.Conn.Hangup()
	s.Signal(syscall.SIGTERM)
	s.AwaitExit()

	assert.Len(t, s.Logs("ready"), 1)
	assert.Contains(t, s.Stderr(), refusing.Address, "the operator learns what the client does not")
	for line := range strings.Lines(s.Stderr()) {
		var entry harness.Entry
		require.NoError(t, json.Unmarshal([]byte(line), &entry), line)
		assert.NotEmpty(t, entry.Level, line)
		assert.NotEmpty(t, entry.Msg, line)
	}
}

func TestLogCanBeText(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteConfig(harness.Block("logging", `format = "text"`), harness.Site("app.test", harness.Respond("")))
	s.Launch("run")
	harness.Await(t, "Sluice is ready", func() bool { return strings.Contains(s.Stderr(), "ready") })
	assert.NotContains(t, s.Stderr(), `"msg"`)
}

func TestLogLevelChangesWithoutARestart(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Site("app.test", harness.Respond("loud")))
	s.WriteConfig(harness.Block("logging", `format = "json"`, `level = "error"`), harness.Site("app.test", harness.Respond("quiet")))
	awaitBody(t, s, "quiet")
	s.AwaitLogAfter(func() { s.WriteConfig("invalid") }, "configuration not applied")

	s.Signal(syscall.SIGTERM)
	s.AwaitExit()
	assert.Empty(t, s.Logs("draining"))
}
