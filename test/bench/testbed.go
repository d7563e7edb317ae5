//go:build linux

package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/tls/certs"
)

// Files in the testbed's folder.
const (
	sluiceBinary = "sluice"
	// selfBinary is a link to this program.
	selfBinary      = "bench"
	certificateFile = "site.pem"
	// HAProxy looks for a certificate's key under this name.
	keyFile = certificateFile + ".key"
)

// testbed is what all measurements share.
type testbed struct {
	dir, moduleRoot     string
	proxyCore, loadCore int
	roots               *x509.CertPool
}

// newTestbed builds Sluice into dir, and writes the certificate and wrk's files there.
func newTestbed(ctx context.Context, dir string) (*testbed, error) {
	cores, err := usableCores()
	if err != nil {
		return nil, err
	}
	if len(cores) < 2 {
		return nil, errors.New("two cores are needed: one for the proxy, one for the load")
	}
	goMod, err := command(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return nil, fmt.Errorf("looking for go.mod: %w", err)
	}
	// Neighbouring numbers are often two threads of one core.
	tb := &testbed{dir: dir, moduleRoot: filepath.Dir(string(goMod)), loadCore: cores[0], proxyCore: cores[len(cores)-1]}

	log.Print("building Sluice")
	if _, err := tb.goTool(ctx, "build", "-o", tb.path(sluiceBinary), "./cmd/sluice"); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := os.Symlink(self, tb.path(selfBinary)); err != nil {
		return nil, err
	}
	if err := tb.writeCertificate(); err != nil {
		return nil, err
	}
	return tb, render(dir, []string{wrkScript, opensslConf}, "", settings{})
}

func (tb *testbed) path(name string) string { return filepath.Join(tb.dir, name) }

func (tb *testbed) goTool(ctx context.Context, args ...string) (string, error) {
	cmd := command(ctx, "go", args...)
	cmd.Dir = tb.moduleRoot
	// The go command leaves its work folder behind when it is killed.
	cmd.Env = append(cmd.Environ(), "GOTMPDIR="+tb.dir)
	return outputOf(cmd)
}

func usableCores() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, err
	}
	var cores []int
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores, nil
}

func (tb *testbed) writeCertificate() error {
	site, err := certs.NewLazy(loopback).Get()
	if err != nil {
		return err
	}
	key, err := x509.MarshalPKCS8PrivateKey(site.PrivateKey)
	if err != nil {
		return err
	}
	tb.roots = x509.NewCertPool()
	tb.roots.AddCert(site.Leaf)
	return errors.Join(
		os.WriteFile(tb.path(certificateFile), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Leaf.Raw}), 0o600),
		os.WriteFile(tb.path(keyFile), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600),
	)
}

// describe returns the machine and the versions of the programs in p, as rows of a table.
func (tb *testbed) describe(ctx context.Context, p plan) ([][]string, error) {
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return nil, err
	}
	model := runtime.GOARCH // ARM names no model
	if match := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpuinfo); match != nil {
		model = string(match[1])
	}
	kernel, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		return nil, err
	}
	rows := [][]string{
		{"CPU", fmt.Sprintf("%s, %d cores", model, runtime.NumCPU())},
		{"Linux", strings.TrimSpace(string(kernel))},
		{"Go", runtime.Version()},
	}

	var programs []program
	for _, c := range p.contenders() {
		programs = append(programs, c.program)
	}
	for _, b := range p.goBenchmarks {
		programs = append(programs, b.peers...)
	}
	for _, c := range p.comparisons {
		programs = append(programs, c.workload.backend().program, c.workload.generator())
	}
	for _, program := range programs {
		if program.binary == selfBinary || slices.ContainsFunc(rows, func(row []string) bool { return row[0] == program.binary }) {
			continue
		}
		// wrk exits 1 after printing its version.
		output, _ := tb.pinned(ctx, tb.loadCore, program.binary, program.versionArgs...).CombinedOutput()
		version := parseVersion(string(output))
		if version == "" {
			return nil, fmt.Errorf("%s gives no version (`make bench` installs what is missing): %s", program.binary, output)
		}
		rows = append(rows, []string{program.binary, version})
	}
	return rows, nil
}

func parseVersion(output string) string {
	return regexp.MustCompile(`\d+\.\d+\.\d+[\w.+~-]*|\bdevel\b`).FindString(output)
}
