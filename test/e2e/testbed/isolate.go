// Package testbed runs a real Kubernetes control plane, and pods for it, in
// Linux namespaces that nothing else shares. A suite's TestMain calls [Isolate].
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

const (
	isolatedVariable = "SLUICE_TEST_ISOLATED"
	// NodeAddress is the node's, and makes all of its network local. The API server
	// refuses loopback addresses, both as its own and in EndpointSlices.
	NodeAddress = "10.244.0.1"
)

// Isolate runs this program anew in a network of its own, where every address
// and port is free and nothing outside can be reached, and as the first process
// of a PID namespace, so that whatever it starts ends with it. It returns only
// there, or with an error.
func Isolate() error {
	if os.Getenv(isolatedVariable) == "" {
		return reenter()
	}
	if os.Getpid() != 1 {
		return fmt.Errorf("%s is set outside the testbed's namespaces: unset it", isolatedVariable)
	}
	if err := run("ip", "link", "set", "lo", "up"); err != nil {
		return err
	}
	return run("ip", "address", "add", NodeAddress+"/16", "dev", "lo")
}

func reenter() error {
	for _, program := range []string{"ip", "etcd", "kube-apiserver", "kubectl"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("%w: make e2e installs it and puts it on PATH", err)
		}
	}
	// Sluice is built inside, where no module can be fetched.
	if err := run("go", "mod", "download"); err != nil {
		return err
	}
	unshare, lookErr := exec.LookPath("unshare")
	self, selfErr := os.Executable()
	if err := errors.Join(lookErr, selfErr); err != nil {
		return err
	}
	args := []string{"unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"}
	if os.Geteuid() != 0 {
		args = append(args, "--user", "--map-root-user")
	}
	args = append(append(args, self), os.Args[1:]...)
	return syscall.Exec(unshare, args, append(os.Environ(), isolatedVariable+"=1"))
}

func run(command ...string) error {
	if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(command, " "), err, output)
	}
	return nil
}
