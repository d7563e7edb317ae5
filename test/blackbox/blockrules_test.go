package blackbox

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/wire"
)

// overBothVersions pairs a client of each HTTP version with one kind of upstream.
func overBothVersions(ps harness.Pairs) harness.Pairs {
	ps.Clients, ps.Upstreams = []wire.Protocol{wire.HTTP1, wire.H2C}, []wire.Protocol{wire.HTTP1}
	return ps
}

// believeLoopback lets a test choose its client's address, with fromClient.
const believeLoopback = `trusted_proxies = ["127.0.0.1"]`

func fromClient(address string) string { return "X-Forwarded-For: " + address }

// targetEcho returns an upstream that answers with the Host and the target that it got.
func targetEcho(t *testing.T) string {
	t.Helper()
	return harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Got-Host", r.Host)
		w.Header().Set("Got-Location", r.Header.Get("X-Location"))
		fmt.Fprint(w, r.RequestURI)
	})).HCL()
}

// eachVersion runs script for a client of each HTTP version.
func eachVersion(t *testing.T, s *harness.Sluice, script func(t *testing.T, client *wire.Client)) {
	t.Helper()
	for _, protocol := range []wire.Protocol{wire.HTTP1, wire.H2C} {
		t.Run(protocol.String(), func(t *testing.T) { script(t, s.Dial(t, protocol, "app.test")) })
	}
}

// assertBlockMistakes checks that each body of a block is refused with that
// message, at the line that starts with "!", or else at the block's own.
func assertBlockMistakes(t *testing.T, block string, messages map[string]string) {
	t.Helper()
	var lines []string
	want := map[int]string{}
	for body, message := range messages {
		lines = append(lines, fmt.Sprintf(`host "h%d.test" {`, len(lines)), `location "/:id" {`, "respond {}", block+" {")
		at := len(lines)
		for line := range strings.SplitSeq(body, "\n") {
			line, marked := strings.CutPrefix(line, "!")
			if lines = append(lines, line); marked {
				at = len(lines)
			}
		}
		lines, want[at] = append(lines, "}", "}", "}"), message
	}
	s := harness.New(t)
	s.WriteConfig(lines...)
	result := s.Exec("check")
	assert.Equal(t, 1, result.Code)
	for at, message := range want {
		_, got, _ := strings.Cut(result.Stderr, fmt.Sprintf("config.hcl:%d: ", at))
		got, _, _ = strings.Cut(got, "\n")
		assert.Contains(t, got, message, "for %s", lines[at-1])
	}
}

func TestBlocksRunByPriority(t *testing.T) {
	t.Parallel()
	const mark = "response { set = { X-Mark = \"1\" } }"
	deny := `ip_filter { deny = ["127.0.0.1"] }`
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/default", deny, harness.Block("headers", mark), harness.Respond("")),
		harness.Location("/moved", deny, harness.Block("headers", "priority = 0", mark), harness.Respond("")),
	))
	for target, marked := range map[string]bool{"/default": false, "/moved": true} {
		reply := s.Get("app.test" + target)
		assertOwnReply(t, 403, reply)
		assert.Equal(t, marked, reply.Fields.Has("X-Mark"), target)
	}
}

func TestAPlaceholderNeedsOneMeaningInEachLocationThatRunsIt(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	s.WriteConfig(`host "app.test" {
		headers {
			request { set = { X-User = "{id}" } }
		}
		location "/users/:id" {
			redirect { to = "/{client-ip}" }
		}
		location "/about" {
			respond {}
		}
		location "/files/:id/:path" {
			rewrite { path = "/{path}" }
			respond {}
		}
	}`)
	result := s.Exec("check")
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `config.hcl:5: in the redirect block .* uses \{client-ip\}, which is not one of .*\{client_ip\}, \{request_id\}, \{id\}`, result.Stderr)
	assert.Regexp(t, `config.hcl:8: in the headers block .* X-User uses \{id\}`, result.Stderr)
	assert.Regexp(t, `config.hcl:11: in the rewrite block .* rename the capture`, result.Stderr)
}

// respell writes a path in another way that means the same, or that a careless server takes for the same.
func respell(random *rand.Rand, plain string) string {
	separators := []string{"/", "/", "/", "/", "//", "%2F", "/%2f", "/./", "/%2e/", "/x/../", "/open/%2E./", "/..%2F", "/x/..;/", `/x\..\`}
	spelled := []byte("/")
	for i, c := range []byte(plain) {
		switch {
		case c == '/' && i == 0 && random.IntN(2) == 0:
		case c == '/' && i == 0:
			spelled = append(spelled, "open/../"...)
		case c == '/':
			spelled = append(spelled, separators[random.IntN(len(separators))]...)
		case random.IntN(4) == 0:
			spelled = fmt.Appendf(spelled, []string{"%%%02x", "%%%02X"}[random.IntN(2)], c)
		default:
			spelled = append(spelled, c)
		}
	}
	return string(spelled)
}

// The upstream decodes and cleans a path by itself, as a file server would. The
// folder that it then arrives in must be that of the location whose blocks ran.
func TestNoSpellingReachesAnUpstreamWithoutItsLocationsBlocks(t *testing.T) {
	t.Parallel()
	upstream := targetEcho(t)
	location := func(pattern, folder string, lines ...string) string {
		mark := harness.Block("headers", fmt.Sprintf("request { set = { X-Location = %q } }", folder))
		return harness.Location(pattern, append(lines, mark, upstream)...)
	}
	s := harness.Start(t, harness.Host("app.test",
		harness.Location("/admin", `ip_filter { allow = ["192.0.2.1"] }`, upstream),
		location("/open", "open"),
		location("/users/:id", "users"),
		location("/v1", "open", harness.Block("rewrite", `strip_prefix = "/v1"`, `add_prefix = "/open"`)),
		location("/files/*", "open", `rewrite { path = "/open/{*}" }`),
		location("^/cut(.*)$", "open", `rewrite { path = "/open/{1}" }`),
		location("^/mid/(.*)x(.*)$", "open", `rewrite { path = "/open/{1}/{2}" }`),
	))
	eachVersion(t, s, func(t *testing.T, client *wire.Client) {
		random := rand.New(rand.NewPCG(1, 2))
		pick := func(options ...string) string { return options[random.IntN(len(options))] }
		statuses := map[int]int{}
		for range 400 {
			target := respell(random, pick("/admin/", "/open/", "/users/", "/v1/", "/files/", "/cut", "/cut/", "/mid/")+
				pick("", "a", "..", ".", "../..", "..x..", "x..", ".x.", "..;x")+pick("", "/admin", "/admin/a", "/users/7"))
			reply := client.Get(target)
			statuses[reply.Status]++
			if reply.Status == 200 {
				require.Equal(t, reply.Fields.Get("Got-Location"), folderOf(t, reply.Body), "%s arrived as %s", target, reply.Body)
			} else if reply.Status == 400 && reply.Version == wire.HTTP1.Version() {
				client = s.Dial(t, wire.HTTP1, "app.test")
			}
		}
		assert.Greater(t, statuses[200], 100)
		assert.Greater(t, statuses[400], 20)
		assert.Greater(t, statuses[403], 20)
	})
}

// folderOf returns the first segment of a target, for a server that decodes
// first, takes "\" for "/" and drops ";parameters".
func folderOf(t *testing.T, target string) string {
	t.Helper()
	decoded, err := url.PathUnescape(target)
	require.NoError(t, err)
	segments := strings.Split(strings.ReplaceAll(decoded, `\`, "/"), "/")
	for i := range segments {
		segments[i], _, _ = strings.Cut(segments[i], ";")
	}
	folder, _, _ := strings.Cut(path.Clean(strings.Join(segments, "/"))[1:], "/")
	return folder
}
