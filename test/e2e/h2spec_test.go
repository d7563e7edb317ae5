//go:build e2e

package e2e

import (
	"net"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestH2spec(t *testing.T) {
	// The upstream reads each body before it answers, so that no reply overtakes the frame that a case is about.
	upstream := harness.Location("/", harness.Serve(t, wire.HTTP1, harness.Named("conformance")).HCL())
	plain, secure := harness.Start(t, harness.Host("*", upstream)), harness.Start(t, harness.Host("*", "self_signed = true", upstream))
	run := func(address string, flags ...string) string {
		host, port, err := net.SplitHostPort(address)
		require.NoError(t, err)
		output, _ := exec.CommandContext(t.Context(), "h2spec", append(flags, "--host", host, "--port", port, "--timeout", "10", "--strict")...).CombinedOutput()
		return string(output)
	}
	assert.Contains(t, run(secure.HTTPS, "--tls", "--insecure"), "146 tests, 146 passed, 0 skipped, 0 failed")

	// A plain listener speaks HTTP/1.1 too, so what is not the preface is a bad request line and gets 400 (RFC 9112 §3).
	output := run(plain.HTTP)
	assert.Contains(t, output, "146 tests, 145 passed, 0 skipped, 1 failed")
	assert.Contains(t, output, "× 2: Sends invalid connection preface")
}
