package file

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/sources"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	never    = time.Hour
	deadline = 10 * time.Second
	quiet    = 20 * time.Millisecond
)

// rig runs a source on c.hcl in a new working directory. It does not poll unless
// a test asks for that, so that each change must be found by its events.
type rig struct {
	*testing.T
	source    *Source
	pace      pace
	published chan route.State

	mu       sync.Mutex
	log      strings.Builder
	applied  int
	refused  string
	refusals int
}

func newRig(t *testing.T) *rig {
	t.Chdir(t.TempDir())
	return &rig{T: t, pace: pace{quiet: quiet, poll: never, patience: quiet}, published: make(chan route.State, 100)}
}

func site(name string) string { return fmt.Sprintf("host %q {\nrespond {}\n}\n", name) }

func (r *rig) must(err error) {
	r.Helper()
	require.NoError(r, err)
}

func (r *rig) write(path, text string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(text), 0o600))
}

func (r *rig) link(target, path string) {
	r.Helper()
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.Symlink(target, path+".tmp"))
	r.must(os.Rename(path+".tmp", path))
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *rig) publish(state route.State) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if names(state) == r.refused {
		r.refusals++
		return errors.New("address in use")
	}
	r.published <- state
	return nil
}

func (r *rig) locked(use func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use()
}

func (r *rig) load() {
	r.Helper()
	first, err := config.Load("c.hcl")
	r.must(err)
	r.refused = "refused"
	r.source = New("c.hcl", first, slog.New(slog.NewTextHandler(r, nil)), func(*config.Config) { r.locked(func() { r.applied++ }) })
	r.source.pace = r.pace
}

func (r *rig) run() {
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error, 1)
	go func() { done <- r.source.Run(ctx, sources.Sink{Publish: r.publish}) }()
	r.Cleanup(func() {
		cancel()
		assert.NoError(r, <-done)
	})
}

// start returns once the source has published twice, so that its one early poll is over.
func (r *rig) start(hosts string) route.State {
	r.Helper()
	r.load()
	r.run()
	r.serves(hosts)
	r.source.Reload()
	return r.serves(hosts)
}

func names(state route.State) string {
	var hosts []string
	for _, host := range state.Hosts {
		hosts = append(hosts, host.Name)
	}
	return strings.Join(hosts, " ")
}

func (r *rig) next(hosts string) route.State {
	r.Helper()
	select {
	case state := <-r.published:
		require.Equal(r, hosts, names(state))
		return state
	case <-time.After(deadline):
		require.FailNow(r, "nothing was published", "waiting for %q", hosts)
		return route.State{}
	}
}

// serves expects the very next state to be a good one with these hosts.
func (r *rig) serves(hosts string) route.State {
	r.Helper()
	state := r.next(hosts)
	require.Empty(r, state.Problems)
	return state
}

// keeps expects the very next state to be the old one, with a problem.
func (r *rig) keeps(hosts, problem string) route.Problem {
	r.Helper()
	state := r.next(hosts)
	require.Len(r, state.Problems, 1)
	require.Contains(r, state.Problems[0].Message, problem)
	require.NotContains(r, state.Problems[0].Message, "\n")
	return state.Problems[0]
}

func TestFollowsEveryWayOfWriting(t *testing.T) {
	for name, save := range map[string]func(r *rig, version string){
		"in place": func(r *rig, v string) { r.write("c.hcl", site(v)) },
		"renamed over": func(r *rig, v string) {
			r.write("c.new", site(v))
			r.must(os.Rename("c.new", "c.hcl"))
		},
		"a Kubernetes volume": func(r *rig, v string) {
			old, _ := os.Readlink("..data")
			r.write(".."+v+"/c.hcl", site(v))
			r.link(".."+v, "..data")
			if old == "" {
				r.link("..data/c.hcl", "c.hcl")
			}
			r.must(os.RemoveAll(old))
		},
		"certbot's links": func(r *rig, v string) {
			r.write("archive/"+v, v)
			r.link("../archive/"+v, "live/name")
			if v == "v0" {
				r.write("c.hcl", `include = [file("live/name")]`)
				for i := range 4 {
					r.write(fmt.Sprint("v", i), site(fmt.Sprint("v", i)))
				}
			}
		},
		"the target of a link": func(r *rig, v string) {
			r.write("elsewhere/c.hcl", site(v))
			if v == "v0" {
				target, err := filepath.Abs("elsewhere/c.hcl")
				r.must(err)
				r.link(target, "c.hcl")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.pace.patience = never // a slow machine may pause the test in mid-write
			save(r, "v0")
			r.start("v0")
			for _, version := range []string{"v1", "v2", "v3"} {
				save(r, version)
				r.serves(version)
			}
		})
	}
}

func TestFollowsPatternsIntoNewDirectories(t *testing.T) {
	r := newRig(t)
	r.pace.patience = never
	r.write("c.hcl", `include = ["teams/*/*.hcl"]`+"\n"+site("main"))
	r.start("main")
	add := func(path, host string) {
		r.write("staged", site(host))
		r.must(os.MkdirAll(filepath.Dir(path), 0o700))
		r.must(os.Rename("staged", path))
	}

	add("teams/1/a.hcl", "a")
	r.serves("main a")
	add("teams/1/b.hcl", "b")
	r.serves("main a b")
	add("teams/2/c.hcl", "c")
	r.serves("main a b c")
	r.must(os.Remove("teams/1/a.hcl"))
	r.serves("main b c")
	r.must(os.Rename("teams/1", "retired"))
	r.serves("main c")
}

func TestFollowsADirectoryThatIsReplaced(t *testing.T) {
	r := newRig(t)
	r.pace.patience = never
	r.write("c.hcl", `include = ["conf/a.hcl"]`)
	r.write("conf/a.hcl", site("a"))
	r.write("next/a.hcl", site("b"))
	r.start("a")

	r.must(os.Rename("conf", "old"))
	r.keeps("a", "cannot read")
	r.must(os.Rename("next", "conf"))
	r.serves("b")
	r.write("conf/a.hcl", site("c"))
	r.serves("c")
}

func TestAnInvalidConfigurationChangesNothingUntilMended(t *testing.T) {
	r := newRig(t)
	r.pace.patience = never
	r.write("c.hcl", site("a"))
	r.start("a")

	r.write("c.hcl", site("b")+"servr {}\nlogging { level = 1 }")
	assert.Equal(t, "c.hcl:4", r.keeps("a", `Did you mean "server"?`).Origin)
	r.locked(func() {
		assert.Regexp(t, `level=ERROR msg="configuration not applied" .*error=.*c.hcl:4.*c.hcl:5`, r.log.String())
		assert.Equal(t, 2, r.applied)
	})
	r.write("c.hcl", site("a"))
	r.serves("a")

	r.write("c.hcl", `include = ["not/yet/here.hcl"]`)
	r.keeps("a", "cannot read")
	r.write("staged/yet/here.hcl", site("c"))
	r.must(os.Rename("staged", "not"))
	r.serves("c")
}

func TestAnEmptiedFileAppliesOnlyOnRequest(t *testing.T) {
	r := newRig(t)
	r.write("c.hcl", `include = ["b.hcl"]`+"\n"+site("a"))
	r.write("b.hcl", site("b"))
	r.write("empty", "")
	r.start("a b")

	r.must(os.Rename("empty", "b.hcl"))
	r.keeps("a b", `"b.hcl" has become empty`)
	r.source.Reload()
	r.serves("a")
}

func TestAChangeBeforeRunIsNotMissed(t *testing.T) {
	r := newRig(t)
	r.write("c.hcl", site("a"))
	r.load()
	r.write("c.hcl", site("b"))
	r.run()
	r.serves("a")
	r.serves("b")
}

func TestPollingFindsAChangeWithoutAnEvent(t *testing.T) {
	r := newRig(t)
	r.pace.poll, r.pace.patience = quiet, never
	r.write("c.hcl", site("a"))
	// A write through a hard link raises its event in the other directory.
	r.must(os.Mkdir("other", 0o700))
	r.must(os.Link("c.hcl", "other/c.hcl"))
	r.start("a")

	r.write("other/c.hcl", site("b"))
	r.serves("b")
}

func TestAFailedPublishIsReportedOnceAndTriedAgain(t *testing.T) {
	r := newRig(t)
	r.pace.poll, r.pace.patience = quiet, never
	r.write("c.hcl", site("a"))
	r.start("a")

	r.write("c.hcl", site("refused"))
	r.keeps("a", "address in use")
	require.Eventually(t, func() (again bool) {
		r.locked(func() { again = r.refusals >= 3 })
		return again
	}, deadline, quiet)
	r.locked(func() { r.refused = "" })
	r.serves("refused")
	r.locked(func() { assert.Equal(t, 1, strings.Count(r.log.String(), "level=ERROR")) })
}

func TestRunFailsIfTheFirstPublishDoes(t *testing.T) {
	r := newRig(t)
	r.write("c.hcl", site("refused"))
	r.load()
	assert.EqualError(t, r.source.Run(t.Context(), sources.Sink{Publish: r.publish}), "address in use")
}

func TestUnchangedContentPublishesNothing(t *testing.T) {
	r := newRig(t)
	r.write("c.hcl", site("a"))
	r.load()
	l := &live{log: r.source.log, publish: r.publish, applied: r.source.applied}
	r.must(l.apply(r.source.first))
	r.serves("a")

	r.write("c.hcl", site("a"))
	again, err := config.Load("c.hcl")
	r.must(err)
	l.update(again, false)

	assert.Empty(t, r.published)
}

func TestUnchangedPartsKeepTheirPointers(t *testing.T) {
	r := newRig(t)
	r.pace.patience = never
	const proxied = "host \"a\" {\nlocation \"/\" {\nupstream \"u:1\" {}\n}\n}\n"
	r.write("c.hcl", proxied+site("b"))
	before := r.start("a b")

	r.write("c.hcl", proxied+site("c"))
	after := r.serves("a c")

	assert.Same(t, before.Hosts[0], after.Hosts[0])
	assert.Same(t, before.Backends["file:a/"], after.Backends["file:a/"])
}

func TestUnrelatedFilesAreNoConcern(t *testing.T) {
	r := newRig(t)
	r.write("c.hcl", `include = ["*.hcl", "*/site.hcl"]`)
	r.write("access.log", "")
	r.must(os.Mkdir("team", 0o700))
	r.load()
	w := newWatcher(r.source.log)
	defer w.close()
	w.follow(r.source.first.Inputs)

	for name, want := range map[string]bool{
		"access.log": false, ".c.hcl.swp": false, ".#c.hcl": false, "c.hcl~": false, "team/notes": false,
		"c.hcl": true, "new.hcl": true, "team": true, "team/site.hcl": true,
	} {
		here := trace(".")
		event := fsnotify.Event{Name: filepath.Join(here[len(here)-1], name), Op: fsnotify.Create | fsnotify.Write}
		assert.Equal(t, want, w.concerns(event), name)
	}
}

func TestALoopOfLinksIsReported(t *testing.T) {
	r := newRig(t)
	r.write("c.hcl", site("a"))
	r.start("a")
	r.link("c.hcl", "c.hcl")
	r.keeps("a", "too many levels of symbolic links")
}
