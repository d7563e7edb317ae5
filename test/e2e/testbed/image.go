package testbed

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
)

// The images that a node has. It can pull no others.
const (
	// SluiceImage has the static program at /sluice.
	SluiceImage = "test.invalid/sluice:test"
	// AppImage has the program in this package's folder "app", which says what it does.
	AppImage = "test.invalid/app:test"
)

// packImage builds a main package of this module, and writes the image of a release,
// with that program in it, to dir/PROGRAM.tar.
func packImage(t testing.TB, dir, name, mainPackage string) {
	t.Helper()
	root, err := harness.ModuleRoot()
	require.NoError(t, err)
	binary := filepath.Join(t.TempDir(), "program")
	build := exec.CommandContext(t.Context(), "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s", "-o", binary, mainPackage)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NoError(t, run(filepath.Join(root, "scripts", "pack-image"), binary, runtime.GOARCH, name, filepath.Join(dir, path.Base(mainPackage)+".tar")))
}
