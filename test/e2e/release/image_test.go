//go:build e2e && linux

package release

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
)

const image = "sluice:" + number

// TestImage shares one engine, which has loaded the release's archive.
func TestImage(t *testing.T) {
	engine := testbed.StartDocker(t)
	t.Setenv("DOCKER_HOST", engine.Endpoint())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	t.Setenv("DOCKER_CONTEXT", "")
	require.Equal(t, "Loaded image: "+image, engine.Run("load", "--input="+released(imageFile)))

	t.Run("Archive", func(t *testing.T) {
		// With no C library in the image, only a static program starts.
		assert.Equal(t, versionLine(version), shell(t, "/", `docker run --rm --network=none --read-only --cap-drop=ALL "$1" version`, image))
		contents := describeImage(t, image)
		assert.Contains(t, contents, "user 65532:65532")
		assert.Contains(t, contents, "drwxrwxrwt 0/0 tmp/")
		assert.Contains(t, contents, "drwxr-xr-x 65532/65532 var/lib/sluice/")
		roots := shell(t, "/", `docker export "$(docker create "$1")" | tar --extract --to-stdout etc/ssl/certs/ca-certificates.crt`, image)
		assert.True(t, x509.NewCertPool().AppendCertsFromPEM([]byte(roots)), "it has no roots")
	})
	t.Run("Dockerfile", testDockerfile)
	t.Run("Compose", func(t *testing.T) { testCompose(t, engine.Socket()) })
}

// describeImage lists its settings, and the mode, owner and name of each file.
func describeImage(t *testing.T, name string) []string {
	return strings.Split(shell(t, "/", `
		docker inspect --type=image --format='{{with .Config}}user {{.User}}
			{{.WorkingDir}} {{.Entrypoint}} {{.Cmd}} {{.ExposedPorts}} {{.Volumes}} {{.Labels}}{{range .Env}}
			{{.}}{{end}}{{end}}' "$1" | grep -v PATH=
		docker export "$(docker create "$1")" | tar --list --verbose --numeric-owner | awk '{print $1, $2, $6}'`, name), "\n")
}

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
case "$*" in *=` + version + `*) mkdir /out; cp /prebuilt/sluice /out/ ;; *) exit 1 ;; esac
`

func testDockerfile(t *testing.T) {
	dockerfile, err := os.ReadFile(filepath.Join(repository, "deploy/Dockerfile"))
	require.NoError(t, err)
	builder := t.TempDir()
	// The go command links anew only if the Dockerfile's settings are not those of the release.
	shell(t, builder, `cp "$1" sluice`, released(programFile))
	shell(t, repository, "TARGETARCH= VERSION=$1; "+strings.Replace(string(regexp.MustCompile(`CGO_ENABLED=.*`).Find(dockerfile)), "/out", builder, 1), version)
	shell(t, builder, `cmp sluice "$1"`, released(programFile))

	sources := shell(t, repository, `go list -deps -f '{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}} {{end}}{{range .EmbedFiles}}{{$.Dir}}/{{.}} {{end}}{{end}}' ./cmd/sluice`)
	require.Contains(t, sources, "admin/openapi.yaml")
	for name, text := range map[string]string{
		"Dockerfile": builderDockerfile, "go": builderGo, "roots": "roots", "sources": "go.mod go.sum " + strings.ReplaceAll(sources, repository+"/", ""),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(builder, name), []byte(text), 0o644))
	}
	shell(t, builder, "chmod +x go; docker build --network=none --tag=builder .")
	shell(t, repository, `make image IMAGE=built IMAGEFLAGS="--network=none --build-arg GO_IMAGE=builder"`)
	assert.Equal(t, describeImage(t, image), describeImage(t, "built"))
}

// standIn takes the place of the example's application, which cannot be pulled.
const standIn = `FROM ` + testbed.DockerImage + `
RUN echo Hello from the application >/www/index.html
STOPSIGNAL KILL
CMD ["/bin/busybox", "httpd", "-f", "-h", "/www"]
`

func testCompose(t *testing.T, socket string) {
	example := filepath.Join(repository, "deploy/compose")
	_, err := try(example, "DOCKER_GID=1 docker-compose config")
	assert.ErrorContains(t, err, "name the image that docker load")

	t.Setenv("SLUICE_IMAGE", image)
	t.Setenv("DOCKER_SOCKET", socket)
	t.Setenv("DOCKER_GID", shell(t, "/", `stat --format=%g "$1"`, socket))
	shell(t, example, `docker build --network=none --tag="$(docker-compose config --images app)" - <<<"$1"`, standIn)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(shell(t, example, "docker-compose logs"))
		}
		shell(t, example, "docker-compose down --volumes")
	})
	shell(t, example, "docker-compose up --detach --pull=never")
	awaitBody(t, "127.0.0.1:80", "localhost/", "Hello from the application")
	assert.NotRegexp(t, `"level":"(WARN|ERROR)"`, shell(t, example, "docker-compose logs sluice"))
}
