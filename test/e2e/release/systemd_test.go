//go:build e2e && linux

package release

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
)

// machine is a Debian system that runs systemd, and shares only the test's network.
type machine struct {
	t   *testing.T
	pid string
}

// boot runs one until the test ends, with a folder of this machine at /mnt.
func boot(t *testing.T, folder string) machine {
	script, err := filepath.Abs("testdata/boot.sh")
	require.NoError(t, err)
	var output strings.Builder
	cmd := exec.Command("sh", script, folder)
	cmd.Dir, cmd.Stdout, cmd.Stderr = t.TempDir(), &output, &output
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC | syscall.CLONE_NEWCGROUP,
		UseCgroupFD: true, CgroupFD: int(newCgroup(t).Fd()),
	}
	require.NoError(t, cmd.Start())
	m := machine{t, strconv.Itoa(cmd.Process.Pid)}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := m.try("journalctl --lines=40") // it may not have booted
			t.Log(journal)
		}
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()
		if t.Failed() {
			t.Log(&output)
		}
	})
	harness.Await(t, "systemd has booted", func() bool {
		// Until then the process has this machine's own root, where nothing may be run.
		if name, _ := os.ReadFile("/proc/" + m.pid + "/comm"); string(name) != "systemd\n" {
			return false
		}
		_, err := m.try("systemctl is-system-running")
		return err == nil
	})
	return m
}

// newCgroup makes one below the test's own, for systemd to manage.
func newCgroup(t *testing.T) *os.File {
	own := shell(t, "/", `echo "$(findmnt --types=cgroup2 --first-only --noheadings --output=TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)"`)
	require.FileExists(t, filepath.Join(own, "cgroup.procs"), "systemd needs version 2 of cgroups")
	dir, err := os.MkdirTemp(own, "sluice-test") //nolint:usetesting // it is no folder for files
	require.NoError(t, err)
	t.Cleanup(func() {
		var groups []string
		assert.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				groups = append(groups, path)
			}
			return err
		}))
		for _, group := range slices.Backward(groups) {
			harness.Await(t, group+" is empty", func() bool { return os.Remove(group) == nil })
		}
	})
	cgroup, err := os.Open(dir)
	require.NoError(t, err)
	t.Cleanup(func() { cgroup.Close() })
	return cgroup
}

// try runs a script there, as root.
func (m machine) try(script string, args ...string) (string, error) {
	const enter = `nsenter --target="$1" --mount --pid --uts --ipc --cgroup env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -ec "$2" sh "${@:3}"`
	return try("/", enter, append([]string{m.pid, script}, args...)...)
}

func (m machine) run(script string, args ...string) string {
	m.t.Helper()
	output, err := m.try(script, args...)
	require.NoError(m.t, err)
	return output
}
