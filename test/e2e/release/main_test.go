//go:build e2e && linux

// Package release tests what `make dist` builds and what deploy/ holds, as users install them.
package release

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/e2e/testbed"
	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const (
	number  = "0.98.7-rc.1"
	version = "v" + number

	// The files of the release for this machine, which is the only one built: each other would take minutes.
	programFile = "sluice_" + number + "_linux_" + runtime.GOARCH
	packageFile = "sluice_" + number + "_" + runtime.GOARCH + ".deb"
	imageFile   = "sluice_" + number + "_" + runtime.GOARCH + ".image.tar"
	chartFile   = "sluice-" + number + ".tgz"

	// plainGit keeps the user's settings, such as hooks and signing, out of the tests' repositories. It also keeps
	// the tests out of the user's own, which GIT_DIR may name in a hook or under `git rebase --exec`.
	plainGit = `unset "${!GIT_@}"; export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
		export GIT_AUTHOR_NAME=test GIT_AUTHOR_EMAIL=test@example.com GIT_COMMITTER_NAME=test GIT_COMMITTER_EMAIL=test@example.com; `
)

// repository holds the checkout's files in one commit, which is tagged as [version], and its release.
var repository string

func TestMain(m *testing.M) {
	if err := testbed.Isolate(); err != nil {
		log.Fatal(err)
	}
	if err := releaseAndRun(m); err != nil {
		log.Fatal(err)
	}
}

func releaseAndRun(m *testing.M) error {
	root, err := harness.ModuleRoot()
	if err != nil {
		return err
	}
	if repository, err = os.MkdirTemp("", "sluice-release"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(repository) }()
	if _, err := try(repository, `git init --quiet; git --work-tree="$1" add --all; git commit --quiet --message=release; git reset --quiet --hard
		git tag "$2"; make dist PLATFORMS="$3"`, root, version, "linux/"+runtime.GOARCH); err != nil {
		return err
	}
	if err := os.Setenv(harness.BinaryVariable, released(programFile)); err != nil {
		return err
	}
	m.Run()
	return nil
}

func released(file string) string { return filepath.Join(repository, "dist", file) }

// try runs a script in dir, and returns both of its outputs. What `make e2e` was given does not reach it.
func try(dir, script string, args ...string) (string, error) {
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", plainGit + "unset MAKEFLAGS VERSION DIST; " + script, "bash"}, args...)...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %q: %w\n%s", script, args, err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// shell is [try] for a script that must succeed.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	output, err := try(dir, script, args...)
	require.NoError(t, err)
	return output
}

// versionLine is what `sluice version` prints.
func versionLine(version string) string {
	return fmt.Sprintf("sluice %s (%s, linux/%s)", version, runtime.Version(), runtime.GOARCH)
}

// awaitBody waits until a GET of the URL is answered with that body. The server need not listen yet.
func awaitBody(t *testing.T, address, url, body string) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%s answers %s with %q", address, url, body), func() bool {
		got, err := fetch(t, address, url)
		return err == nil && strings.Contains(got, body)
	})
}

func fetch(t *testing.T, address, url string) (string, error) {
	host, path, _ := strings.Cut(url, "/")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/"+path, nil)
	require.NoError(t, err)
	request.Host = host
	response, err := (&http.Client{Timeout: wire.Patience, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}
