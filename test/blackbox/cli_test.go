package blackbox

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

func TestVersion(t *testing.T) {
	t.Parallel()
	result := harness.New(t).Exec("version")
	assert.Zero(t, result.Code)
	assert.Regexp(t, `^sluice \S+`, result.Stdout)
	assert.Empty(t, result.Stderr)
}

func TestCheckAcceptsAValidFileWithoutUsingTheNetwork(t *testing.T) {
	t.Parallel()
	taken := harness.Serve(t, wire.HTTP1, harness.Named("taken"))
	s := harness.New(t)
	s.WriteConfig(harness.Block("server", harness.Set("http_address", taken.Address)), harness.Site("app.test", `upstream "nowhere.invalid:80" {}`))
	result := s.Exec("check")
	assert.Zero(t, result.Code, result.Stderr)
	assert.Empty(t, result.Stderr)

	root, err := harness.ModuleRoot()
	require.NoError(t, err)
	result = s.Exec("check", "-c", filepath.Join(root, "config.hcl.example"))
	assert.Zero(t, result.Code, result.Stderr)
}

func TestMistakeInTheConfigurationIsExplained(t *testing.T) {
	t.Parallel()
	// Site puts its first line on line 3.
	site := func(lines ...string) string { return harness.Site("app.test", lines...) }
	const upstream = `upstream "127.0.0.1:1" {}`
	for name, c := range map[string]struct {
		config string
		want   []string
	}{
		"syntax":            {site(`balance = `), []string{"config.hcl:3"}},
		"misspelt setting":  {site(`ballance = "hash"`, upstream), []string{"config.hcl:3", "| ballance =", `"balance"`}},
		"misspelt block":    {site(`upstraem "127.0.0.1:1" {}`), []string{"config.hcl:3", "upstraem", `"upstream"`}},
		"unknown value":     {site(`balance = "random"`, upstream), []string{"config.hcl:3", `balance = "random"`, "round_robin"}},
		"bad duration":      {site(`timeouts { idle = "soon" }`, upstream), []string{"config.hcl:3", "soon"}},
		"bad upstream":      {site(`upstream "ftp://app:21" {}`), []string{"config.hcl:3", "ftp", "https://"}},
		"useless setting":   {site(`hash_by = "path"`, upstream), []string{"config.hcl:3", "no effect"}},
		"unset variable":    {site(`respond { body = env("NOT_SET") }`), []string{"config.hcl:3", "NOT_SET"}},
		"bad expression":    {harness.Host("app.test", harness.Location("^/(", upstream)), []string{"config.hcl:2", "^/("}},
		"missing file":      {harness.Host("app.test", harness.Block("certificate", `pem = "gone.pem"`, `key = "gone.key"`), harness.Respond("")), []string{"config.hcl:3", "gone.pem"}},
		"host twice":        {site(upstream) + harness.Site("APP.test", upstream), []string{"config.hcl:7", "config.hcl:1"}},
		"admin open to all": {`admin { listen = ":0" }`, []string{"config.hcl:1", "token"}},
		"header that splits a reply": {
			site(`respond { content_type = "text/plain\r\nSet-Cookie: a=1" }`), []string{"config.hcl:3", "content_type"},
		},
		"header that splits a check": {
			site(upstream, harness.Block("health_check", `path = "/"`, `host = "a\r\nX-A: 1"`)), []string{"config.hcl:6", "host"},
		},
		"path that splits a check": {
			site(upstream, `health_check { path = "/ HTTP/1.1\r\nX-A: 1" }`), []string{"config.hcl:4", "path"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := harness.New(t)
			s.WriteConfig(c.config)
			result := s.Exec("check")
			assert.Equal(t, 1, result.Code)
			assert.Empty(t, result.Stdout)
			for _, part := range c.want {
				assert.Contains(t, result.Stderr, part)
			}
		})
	}
}

func TestCommandThatCannotWorkSaysWhy(t *testing.T) {
	t.Parallel()
	taken := harness.Serve(t, wire.HTTP1, harness.Named("taken")).Address
	for want, args := range map[string][]string{
		"config.hcl":    {"run"},
		"absent.hcl":    {"check", "-c", "absent.hcl"},
		"invalid.hcl:1": {"run", "-c", "invalid.hcl"},
		"rnu":           {"rnu"},
		"--frmo":        {"run", "--frmo", "127.0.0.1:0"},
		"twice":         {"run", "--from", "127.0.0.1:0", "--to", taken, taken},
		"--to":          {"run", "--from", "127.0.0.1:0"},
		"--from":        {"run", "--to", taken},
		"ftp":           {"run", "--from", "127.0.0.1:0", "--to", "ftp://" + taken},
		"certificate":   {"run", "--from", "app.test", "--to", taken},
		"token":         {"run", "--from", "127.0.0.1:0", "--to", taken, "--admin", ":0"},
		taken:           {"run", "--from", taken, "--to", "127.0.0.1:1"},
	} {
		s := harness.New(t)
		s.WriteFile("invalid.hcl", "hots {}\n")
		result := s.Exec(args...)
		assert.Equal(t, 1, result.Code, "%q", args)
		assert.Contains(t, result.Stderr, want, "%q", args)
		assert.Empty(t, result.Stdout, "%q", args)
	}
}

func TestRunWithoutAFile(t *testing.T) {
	t.Parallel()
	a, b := harness.Serve(t, wire.HTTP1, harness.Named("a")), harness.Serve(t, wire.Unix, harness.Named("b"))
	for _, to := range [][]string{{"--to", a.Address, b.URL()}, {"--to", a.Address, "--to", b.URL()}} {
		s := harness.New(t)
		s.WriteFile(harness.ConfigFile, "not read")
		s.Run(append([]string{"run", "--from", "127.0.0.1:0"}, to...)...)
		assert.Len(t, s.Logs("listening"), 1, "plain HTTP and nothing else")
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, tally(s.Dial(t, wire.HTTP1, "any.test"), 4))

		// There is nothing to reload, but the signal's default would end the process.
		s.Signal(syscall.SIGHUP)
		assert.Equal(t, 200, s.Get("other.test/").Status)
	}
}

func TestAdminFlagAddsTheListener(t *testing.T) {
	t.Parallel()
	upstream := harness.Serve(t, wire.HTTP1, harness.Named("a"))
	for _, args := range [][]string{{"run"}, {"run", "--from", "127.0.0.1:0", "--to", upstream.Address}} {
		s := harness.New(t)
		s.WriteConfig(harness.Site("*", upstream.HCL()))
		s.Run(append(args, "--admin", "127.0.0.1:0")...)
		assert.Equal(t, 200, harness.Get(t, s.Admin, s.Admin+"/readyz").Status)
		assert.Equal(t, "a", s.Get("app.test/readyz").Body)
	}
}

func TestFunctionsAndPathsRelativeToTheFile(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.Env = []string{"GREETING=hello", "GOMAXPROCS=3"}
	s.WriteFile("etc/main.hcl", harness.Config(`include = ["sites/*.hcl", "none/*.hcl"]`))
	s.WriteFile("etc/sites/body.txt", "from a file")
	s.WriteFile("etc/sites/app.hcl", harness.Site("app.test",
		`respond { body = "${env("GREETING")}, ${env("NOT_SET", "default")}, ${file("body.txt")}, ${num_cpus()}" }`))
	s.Run("run", "-c", "etc/main.hcl")
	assert.Equal(t, "hello, default, from a file, 3", s.Get("app.test/").Body)
}

func TestRespondBlock(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, harness.Host("app.test",
		harness.Respond("the host's"),
		harness.Location("/json", harness.Block("respond", "status = 418", `body = "{}"`, `content_type = "application/json"`)),
		harness.Location("/empty", harness.Block("respond", "status = 204")),
	))
	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "app.test")
		head := client.Send(wire.Message{Method: "HEAD"}).Reply()
		assert.Equal(t, "10", head.Fields.Get("Content-Length"))
		assert.Empty(t, head.Body)
		assert.Equal(t, 204, client.Get("/empty").Status)
		assert.Equal(t, "the host's", client.Get("/").Body)

		reply := client.Get("/json")
		assert.Equal(t, 418, reply.Status)
		assert.Equal(t, "{}", reply.Body)
		assert.Equal(t, "application/json", reply.Fields.Get("Content-Type"))
	}
}
