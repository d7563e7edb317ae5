//go:build e2e && linux

package release

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestEveryFileHasItsChecksum(t *testing.T) {
	files := []string{programFile, packageFile, imageFile, chartFile}
	assert.ElementsMatch(t, append(files, "SHA256SUMS"), strings.Fields(shell(t, released(""), "ls -A")))
	assert.ElementsMatch(t, files, strings.Fields(shell(t, released(""), "sha256sum --check --strict SHA256SUMS | sed 's/: OK$//'")))
}

func TestTheProgramStandsAlone(t *testing.T) {
	assert.Equal(t, versionLine(version), shell(t, t.TempDir(), `"$1" version`, released(programFile)))
	program, err := elf.Open(released(programFile))
	require.NoError(t, err)
	defer program.Close()
	assert.False(t, slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }), "it is linked dynamically")
	code, err := os.ReadFile(released(programFile))
	require.NoError(t, err)
	assert.Zero(t, bytes.Count(code, []byte(repository)), "it holds the builder's paths")
}

func TestTheChartNamesTheImage(t *testing.T) {
	chart := strings.Split(shell(t, released(""), `helm show chart "$1"`, chartFile), "\n")
	assert.Subset(t, chart, []string{"version: " + number, "appVersion: " + number})
	assert.Contains(t, shell(t, released(""), `helm template sluice "$1"`, chartFile), `image: "sluice:`+number+`"`)

	dirty := shell(t, t.TempDir(), `helm package "$1/deploy/kubernetes/chart" --app-version=1.0.0+dirty; helm template sluice ./*.tgz`, repository)
	assert.Contains(t, dirty, `image: "sluice:1.0.0_dirty"`)
}

func TestDistRefusesWhatItCannotBuild(t *testing.T) {
	for setting, message := range map[string]string{
		"VERSION=1.2":             `VERSION is "1.2": write it as v1.2.3`,
		"VERSION=v1.2.3 -X":       `VERSION is "v1.2.3 -X"`,
		"PLATFORMS=windows/amd64": `PLATFORMS has "windows/amd64": choose among linux/amd64`,
	} {
		_, err := try(repository, `make dist "$1"`, setting)
		assert.ErrorContains(t, err, message)
	}
	assert.FileExists(t, released(programFile))
}

func TestVersionsAreThoseOfTheGoCommand(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `mkdir scripts; cp "$1/scripts/version" scripts; go mod init example.com/empty; echo 'package main; func main() {}' >main.go`, repository)
	_, err := try(dir, "scripts/version")
	assert.ErrorContains(t, err, "not a git checkout")

	const commit = "git commit --quiet --allow-empty --message=next"
	for _, step := range []struct{ script, want string }{
		{"git init --quiet; git add --all; " + commit, `^v0\.0\.0-\d{14}-\w{12}$`},
		{"git tag v1.9.0; git tag v1.10.0-rc.1; git tag nightly", `^v1\.10\.0-rc\.1$`},
		{commit, `^v1\.10\.0-rc\.1\.0\.\d{14}-\w{12}$`},
		{"git tag v1.10.0-rc.2; git tag --message=release v1.10.0", `^v1\.10\.0$`},
		{"touch untracked", `^v1\.10\.0\+dirty$`},
		{commit, `^v1\.10\.1-0\.\d{14}-\w{12}\+dirty$`},
	} {
		shell(t, dir, step.script)
		ours := shell(t, dir, "scripts/version")
		assert.Regexp(t, step.want, ours, step.script)
		assert.Contains(t, shell(t, dir, `go build -buildvcs=true -o "$1/empty"; go version -m "$1/empty"`, t.TempDir()), "\t"+ours+"\t", step.script)
	}
}

// static has the settings of a release, whose packages Go has compiled already, and links as quickly.
const static = `export CGO_ENABLED=0 GOFLAGS='-trimpath -ldflags=-s'; `

func TestAPlainBuildAdmitsThatItIsDirty(t *testing.T) {
	got := shell(t, t.TempDir(), static+`git clone --quiet "$1" .; echo >>README.md; make --silent build; bin/sluice version`, repository)
	assert.Equal(t, versionLine(version+"+dirty"), got)
}

func TestGoInstall(t *testing.T) {
	// The module comes from a git URL, and its dependencies from this machine's downloads. The
	// module cache is the test's own, so that the machine's never holds this made-up version.
	home := t.TempDir()
	shell(t, home, static+`module=github.com/sluice/sluice
		export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$1.insteadOf" GIT_CONFIG_VALUE_0=https://$module
		GOPROXY=file://$(go env GOMODCACHE)/cache/download GONOPROXY=$module GOSUMDB=off GOMODCACHE=$PWD/modules GOBIN=$PWD \
			go install -modcacherw "$module/cmd/sluice@$2"`, repository, version)
	t.Setenv(harness.BinaryVariable, filepath.Join(home, "sluice"))

	assert.Equal(t, versionLine(version)+"\n", harness.New(t).Exec("version").Stdout)
	app := harness.Serve(t, wire.HTTP1, harness.Named("app"))
	sluice := harness.New(t).Run("run", "--from", "127.0.0.1:0", "--to", app.Address)
	assert.Equal(t, "app", sluice.Get("app.test/").Body)
}
