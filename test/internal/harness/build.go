// Package harness runs the real sluice program for black-box tests, with
// upstreams for it to reach. A suite's TestMain calls [Main].
//
// Whatever a test starts here ends with that test. A race report, a panic or an
// unclean exit of the program fails it.
package harness

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BinaryVariable names the program under test. Main builds one if it is not set.
const BinaryVariable = "SLUICE_TEST_BINARY"

// Main builds the program, runs the tests and exits.
func Main(m interface{ Run() int }) {
	code, err := buildAndRun(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func buildAndRun(m interface{ Run() int }) (int, error) {
	// These tests mostly wait, so one for each core is too few. The command
	// line is parsed later, and still wins.
	if err := flag.Set("test.parallel", "12"); err != nil {
		return 0, err
	}
	if os.Getenv(BinaryVariable) != "" {
		return m.Run(), nil
	}
	dir, err := os.MkdirTemp("", "sluice-test")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := filepath.Join(dir, "sluice")
	if err := build(binary); err != nil {
		return 0, err
	}
	if err := os.Setenv(BinaryVariable, binary); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

// build uses the race detector if the tests do.
func build(binary string) error {
	root, err := ModuleRoot()
	if err != nil {
		return err
	}
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.CommandContext(context.Background(), "go", append(args, "./cmd/sluice")...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building sluice: %w\n%s", err, output)
	}
	return nil
}

// Binary returns the path of the program under test.
func Binary(t testing.TB) string {
	t.Helper()
	binary := os.Getenv(BinaryVariable)
	require.NotEmpty(t, binary, "the suite's TestMain must call harness.Main")
	require.NoError(t, dependOnSources())
	return binary
}

// dependOnSources lists the product's folders. "go test" cannot see that a suite
// builds the product, but it keys a cached result on the size and time of every
// file in a folder that a running test has listed.
func dependOnSources() error {
	root, err := ModuleRoot()
	if err != nil {
		return err
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root || !entry.IsDir() {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"bin", "docs", "test", "testdata"}, entry.Name()) {
			return filepath.SkipDir
		}
		return nil
	})
}

// ModuleRoot returns the nearest folder with a go.mod, from the working one upwards.
func ModuleRoot() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			break
		}
		if dir == filepath.Dir(dir) {
			return "", fmt.Errorf("looking for go.mod: %w", fs.ErrNotExist)
		}
		dir = filepath.Dir(dir)
	}
	return dir, err
}
