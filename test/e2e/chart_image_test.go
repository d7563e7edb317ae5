//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
)

// No registry can be reached, and a compiler without its cache takes minutes. So the Dockerfile's go command
// runs outside, and the builder's "go" hands over that program, if the context has every file that went into it.
const builderDockerfile = `FROM ` + testbed.DockerImage + `
RUN ["/bin/busybox", "--install", "-s", "/bin"]
COPY sluice sources /prebuilt/
COPY go /bin/
COPY roots /etc/ssl/certs/ca-certificates.crt
`

const builderGo = `#!/bin/sh
set -e
[ "$1" = build ] || exit 0
xargs ls </prebuilt/sources >/dev/null
case "$*" in *=v9.8.7*) mkdir /out; cp /prebuilt/sluice /out/ ;; *) exit 1 ;; esac
`

func TestImage(t *testing.T) {
	root, err := harness.ModuleRoot()
	require.NoError(t, err)
	dockerfile, err := os.ReadFile("../../deploy/Dockerfile")
	require.NoError(t, err)
	engine, builder := testbed.StartDocker(t), t.TempDir()
	shell := func(script string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-c", script)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "VERSION=v9.8.7", "DOCKER_HOST="+engine.Endpoint(), "DOCKER_CONTEXT=")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}

	shell(strings.Replace(string(regexp.MustCompile(`CGO_ENABLED=.*`).Find(dockerfile)), "/out", builder, 1))
	sources := shell(`go list -deps -f '{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}} {{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}} {{end}}{{end}}' ./cmd/sluice`)
	require.Contains(t, sources, "admin/openapi.yaml")
	for name, text := range map[string]string{
		"Dockerfile": builderDockerfile, "go": builderGo, "roots": "roots", "sources": "go.mod go.sum " + strings.ReplaceAll(sources, root+"/", ""),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(builder, name), []byte(text), 0o755))
	}
	engine.Run("build", "--network=none", "--tag=builder", builder)
	shell(`make image IMAGE=sluice IMAGEFLAGS="--network=none --build-arg GO_IMAGE=builder"`)

	// With no C library in the image, only a static program starts.
	assert.Contains(t, engine.Run("run", "--name=sluice", "--network=none", "--read-only", "--cap-drop=ALL", "sluice", "version"), "sluice v9.8.7 ")
	assert.Equal(t, "65532:65532", engine.Run("inspect", "--format={{.Config.User}}", "--type=image", "sluice"))
	files := shell("docker export sluice | tar --list --verbose --numeric-owner")
	assert.Regexp(t, `(?m)^drwxrwxrwt .* tmp/$`, files)
	assert.Regexp(t, `(?m)^drwx\S+ 65532/65532 .* var/lib/sluice/$`, files)
	assert.Regexp(t, `(?m)^-.{6}r.* etc/ssl/certs/ca-certificates.crt$`, files)
}
