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
	for address, flags := range map[string][]string{plain.HTTP: nil, secure.HTTPS: {"--tls", "--insecure"}} {
		host, port, err := net.SplitHostPort(address)
		require.NoError(t, err)
		output, err := exec.CommandContext(t.Context(), "h2spec", append(flags, "--host", host, "--port", port, "--timeout", "10", "--strict")...).CombinedOutput()
		require.NoError(t, err, string(output))
		assert.Regexp(t, `(?m)^1\d\d tests, 1\d\d passed, 0 skipped, 0 failed`, string(output))
	}
}
