package testbed

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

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

// packImage builds a main package of this module, and writes an image with nothing else
// to dir/PROGRAM.tar, in the format of `docker save`.
func packImage(t testing.TB, dir, name, mainPackage string) {
	t.Helper()
	root, err := harness.ModuleRoot()
	require.NoError(t, err)
	program := path.Base(mainPackage)
	binary := filepath.Join(t.TempDir(), program)
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binary, mainPackage)
	build.Dir, build.Env = root, append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	code, err := os.ReadFile(binary)
	require.NoError(t, err)

	layer := archive(t, fstest.MapFS{program: {Data: code, Mode: 0o755}})
	image := archive(t, fstest.MapFS{
		"layer.tar": {Data: layer},
		"config.json": {Data: fmt.Appendf(nil, `{
			"os": "linux", "architecture": %q,
			"config": {"Entrypoint": [%q], "User": "65532:65532"},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, runtime.GOARCH, "/"+program, sha256.Sum256(layer))},
		"manifest.json": {Data: fmt.Appendf(nil, `[{"RepoTags": [%q], "Config": "config.json", "Layers": ["layer.tar"]}]`, name)},
	})
	require.NoError(t, os.WriteFile(filepath.Join(dir, program+".tar"), image, 0o600))
}

func archive(t testing.TB, files fstest.MapFS) []byte {
	t.Helper()
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	require.NoError(t, writer.AddFS(files))
	require.NoError(t, writer.Close())
	return buffer.Bytes()
}
