package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ResolveToNode makes names lead to [NodeAddress] until the test ends. Only the testbed's own mount namespace sees that.
func ResolveToNode(t testing.TB, names ...string) {
	t.Helper()
	require.NotEmpty(t, os.Getenv(isolatedVariable), "the suite's TestMain must call testbed.Isolate")
	hosts := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(hosts, []byte("127.0.0.1 localhost\n"+NodeAddress+" "+strings.Join(names, " ")+"\n"), 0o644))
	require.NoError(t, run("mount", "--bind", hosts, "/etc/hosts"))
	t.Cleanup(func() { assert.NoError(t, run("umount", "/etc/hosts")) })
}
