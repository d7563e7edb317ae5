package blackbox

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

const commandsToken = "the-token-of-the-commands"

// startForCommands runs a Sluice that its commands find through their variables.
func startForCommands(t *testing.T, config ...string) *harness.Sluice {
	t.Helper()
	s := harness.Start(t, append(config, adminBlock(harness.Set("token", commandsToken)))...)
	s.Env = append(s.Env, "SLUICE_SERVER=http://"+s.Admin, "SLUICE_TOKEN="+commandsToken)
	return s
}

func commandOutput(t *testing.T, s *harness.Sluice, line string) string {
	t.Helper()
	result := s.Exec(strings.Fields(line)...)
	require.Zero(t, result.Code, "%s: %s", line, result.Stderr)
	return result.Stdout
}

func commandManifest(name, hcl string) string {
	return fmt.Sprintf("---\napiVersion: sluice/v1\nkind: Route\nmetadata: {name: %s}\nspec: {hcl: %q}\n", name, hcl)
}

func TestCommandsTakeAHostFromAFileToTrafficAndBack(t *testing.T) {
	t.Parallel()
	upstream := harness.Serve(t, wire.HTTP1, harness.Named("stored"))
	s := startForCommands(t, harness.Site("app.test", harness.Respond("file")))
	s.Env = append(s.Env, "PASS=open-sesame")
	s.WriteFile("site.hcl", harness.Host("App.test", harness.Location("/", upstream.HCL()),
		harness.Location("/private", harness.Block("basic_auth", `user = "ops"`, `pass = env("PASS")`), upstream.HCL())))

	assert.Contains(t, commandOutput(t, s, "check site.hcl"), "route/app.test is valid\n")
	assert.Equal(t, "route/app.test created (dry run)\n", commandOutput(t, s, "apply -f site.hcl --dry-run --wait"))
	assert.Equal(t, harness.Result{Stderr: "No routes found.\n"}, s.Exec("get", "routes"))

	applied := s.Exec("apply", "-f", "site.hcl", "--wait")
	assert.Equal(t, "route/app.test created\n", applied.Stdout)
	assert.Contains(t, applied.Stderr, "1 of 1 replicas serve revision")
	assert.Equal(t, "stored", s.Get("app.test/").Body)

	for line, want := range map[string]string{
		"get rt":                           `NAME +STATE.*\napp.test +served`,
		"get host APP.test":                `app.test +store +none +2 +1/1`,
		"get replicas":                     `NAME +READY.*\n\S+ +true`,
		"get certs -o json":                `"items": \[`,
		"describe route/app.test":          `pass = "\(redacted\)"`,
		"describe host app.test":           `Blocks: +basic_auth`,
		"explain http://app.test/private/": `(?s)Source: +store.*Location: +/private.*` + upstream.Address + `.*Passed over:.*config.hcl`,
	} {
		assert.Regexp(t, want, commandOutput(t, s, line), line)
	}
	assert.True(t, json.Valid([]byte(commandOutput(t, s, "explain app.test -o json"))))

	for _, line := range []string{"get route app.test -o yaml", "get routes -o yaml", "get routes -o json"} {
		read := commandOutput(t, s, line)
		assert.NotContains(t, read, "sesame")
		apply := exec.CommandContext(t.Context(), harness.Binary(t), "apply", "-f", "-", "--server", s.Admin, "--token", commandsToken)
		apply.Stdin = strings.NewReader(read)
		out, err := apply.CombinedOutput()
		assert.NoError(t, err)
		assert.Equal(t, "route/app.test unchanged\n", string(out), line)
	}

	assert.Equal(t, "route/app.test deleted\n", commandOutput(t, s, "delete route app.test --wait"))
	assert.Equal(t, "file", s.Get("app.test/").Body)
	again := s.Exec("delete", "route", "app.test", "--ignore-not-found", "--wait")
	assert.Zero(t, again.Code)
	assert.Empty(t, again.Stdout)
	assert.Regexp(t, `replicas serve revision [1-9]`, again.Stderr, "it waits for the deletion that came before")
}

func TestCommandsGoOnPastAMissingName(t *testing.T) {
	t.Parallel()
	s := startForCommands(t)
	s.WriteFile("sites", strings.ReplaceAll("# with the line ends of an old Mac\n"+harness.Site("a.test", harness.Respond(""))+"\n"+harness.Site("b.test", harness.Respond("")), "\n", "\r"))
	commandOutput(t, s, "apply -f sites --wait")
	for _, c := range [][2]string{
		{"get routes x.test a.test y.test -o name", "route/a.test\n"},
		{"get hosts x.test a.test y.test -o name", "host/a.test\n"},
		{"delete route x.test a.test y.test", "route/a.test deleted\n"},
	} {
		result := s.Exec(strings.Fields(c[0])...)
		assert.Equal(t, 1, result.Code, c[0])
		assert.Equal(t, c[1], result.Stdout, c[0])
		assert.Regexp(t, `^error: NOT_FOUND: .*x.test.*\nerror: NOT_FOUND: .*y.test.*\n$`, result.Stderr, c[0])
	}
	assert.Equal(t, "route/b.test deleted\n", commandOutput(t, s, "delete -f sites --ignore-not-found"))
}

func TestCommandsApplyAFolderWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	s := startForCommands(t, harness.Host("a.test", "locked = true", harness.Location("/", harness.Respond("file"))))
	folder := harness.New(t)
	inside := harness.Location("/", harness.Respond("stored"))
	folder.WriteFile("a.yml", commandManifest("a.test", inside))
	folder.WriteFile("b.yaml", commandManifest("b.test", inside)+commandManifest("c.test", "locaton {}"))
	folder.WriteFile("README.md", "not a manifest")

	for _, args := range [][]string{{"apply", "-f", folder.Dir}, {"check", folder.Dir}} {
		refused := s.Exec(args...)
		assert.Equal(t, 1, refused.Code)
		assert.Regexp(t, `^error: VALIDATION_ERROR: \S+b.yaml:7 \(document 2\): route/c.test: spec.hcl: `, refused.Stderr)
	}
	assert.Empty(t, commandOutput(t, s, "get routes"))

	folder.WriteFile("b.yaml", commandManifest("b.test", inside))
	applied := s.Exec("apply", "-f", folder.Dir, "--wait")
	assert.Zero(t, applied.Code)
	assert.Equal(t, "route/a.test created\nroute/b.test created\n", applied.Stdout)
	assert.Regexp(t, `^warning: route/a.test: .*locked host at \S*config.hcl:1`, applied.Stderr)
	assert.Regexp(t, `a.test +shadowed.*locked.*\nb.test +served`, commandOutput(t, s, "get routes"))
}

func TestCommandsFailWithACodeAndARemedy(t *testing.T) {
	t.Parallel()
	s := startForCommands(t)
	s.WriteFile("foreign.yaml", strings.Replace(commandManifest("a.test", "respond {}"), "Route", "Rule", 1))
	s.WriteFile("ingress.yaml", "apiVersion: networking.k8s.io/v1\nkind: Ingress\n")
	for line, want := range map[string]string{
		"get routes --server " + harness.ReserveAddress(t): `UNREACHABLE: .*sluice run --admin`,
		"get routes --server " + s.HTTP:                    `UNEXPECTED_ANSWER: .*admin listener`,
		"get routes --token wrong":                         `UNAUTHORIZED: .*SLUICE_TOKEN`,
		"get route absent.test":                            `NOT_FOUND: route/absent.test`,
		"describe host absent.test":                        `NOT_FOUND: .*absent.test`,
		"delete route absent.test":                         `NOT_FOUND`,
		"delete host absent.test":                          `NOT_SUPPORTED: .*delete route`,
		"get servergroups":                                 `NOT_SUPPORTED`,
		"get pods":                                         `NOT_FOUND: .*routes, hosts`,
		"get routes -o xml":                                `.*table, json, yaml`,
		"get route ..":                                     `VALIDATION_ERROR: .*not a host name`,
		"get route/a.test host/a.test":                     `name one kind at a time`,
		"delete route a.test --ignore-not-found --server " + s.Admin + "/api/v1": `NOT_FOUND: there is no route`,
		"delete -f foreign.yaml": `NOT_FOUND: there is no kind`,
		"apply":                  `.*-f`,
		"apply -f -":             `VALIDATION_ERROR: there is no manifest`,
		"apply -f ingress.yaml":  `VALIDATION_ERROR: ingress.yaml:1 .*kubectl`,
		"apply -f config.hcl":    `VALIDATION_ERROR: (?s).*only host blocks`,
	} {
		result := s.Exec(strings.Fields(line)...)
		assert.Equal(t, 1, result.Code, line)
		assert.Empty(t, result.Stdout, line)
		assert.Regexp(t, "^error: "+want, result.Stderr, line)
	}
	assert.NotContains(t, commandOutput(t, s, "get --help"), commandsToken)
}

// It runs alone: with the race detector, reading the large file takes seconds.
func TestCommandsRefuseAFileWithoutAServer(t *testing.T) {
	s := harness.New(t)
	s.ExecPatience = 2 * time.Minute
	s.WriteFile("comment.json", "// sites\n{\"kind\": \"Route\"}")
	s.WriteFile("redacted.yaml", commandManifest("a.test", harness.Block("basic_auth", `user = "ops"`, `pass = "(redacted)"`)))
	s.WriteFile("large.yaml", commandManifest("a.test", strings.Repeat("#", 4<<20)))
	s.WriteFile("sluice.hcl", adminBlock())
	for line, want := range map[string]string{
		"check comment.json":  `VALIDATION_ERROR: comment.json: this cannot be read as YAML or JSON.*\n$`,
		"check redacted.yaml": `VALIDATION_ERROR: .*apply --dry-run`,
		"check sluice.hcl":    `VALIDATION_ERROR: (?s).*name a configuration with -c`,
		"check large.yaml":    `TOO_LARGE: .*in parts`,
		"apply -f large.yaml --server " + harness.ReserveAddress(t): `TOO_LARGE: .*in parts`,
	} {
		result := s.Exec(strings.Fields(line)...)
		assert.Equal(t, 1, result.Code, line)
		assert.Regexp(t, "^error: "+want, result.Stderr, line)
	}
}

func TestCommandsPrintUsersTextAsText(t *testing.T) {
	t.Parallel()
	s := startForCommands(t)
	s.WriteFile("a.yaml", strings.Replace(commandManifest("a.test", harness.Location("/", harness.Respond(""))), "{name:", `{namespace: "\e[2J\x9b\nState: forged", name:`, 1))
	commandOutput(t, s, "apply -f a.yaml")
	for _, line := range []string{"describe routes", "get routes -o json", "get routes -o yaml"} {
		out := commandOutput(t, s, line)
		assert.Contains(t, out, "[2J", line)
		assert.NotRegexp(t, "\x1b|\u009b|\nState: forged", out, line)
	}
}

// Only its heartbeat tells of such a replica, and the next regular one is half a minute away.
func TestWaitLearnsSoonOfAReplicaThatCannotBeAsked(t *testing.T) {
	t.Parallel()
	shared := harness.Block("store", harness.Set("url", "file:"+filepath.Join(t.TempDir(), "sluice.db")))
	s, silent := startForCommands(t, shared), harness.Start(t, shared)
	harness.Await(t, "both are listed", func() bool { return strings.Count(commandOutput(t, s, "get replicas -o name"), "\n") == 2 })
	for _, body := range []string{"first", "second"} {
		s.WriteFile("site.hcl", harness.Site("app.test", harness.Respond(body)))
		commandOutput(t, s, "apply -f site.hcl --wait --timeout 10s")
		assert.Equal(t, body, silent.Get("app.test/").Body)
	}
}
