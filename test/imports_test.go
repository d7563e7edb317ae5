// Package test holds the rules that span the whole module. The suites are below it.
package test

import (
	"os/exec"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/sluice/sluice/"

// row places a package in the order of imports: it may import only from later
// rows. A package's own internal packages share its row.
func row(pkg string) int {
	for i, patterns := range []string{
		"cmd/sluice",
		"admin",
		"admin/client admin/console",
		"proxy internal/ingressbuilder internal/bridge internal/rollout",
		"sources/* tls/acme proxy/internal/blocks proxy/internal/observe proxy/internal/tcp",
		"proxy/internal/upstream",
		"proxy/internal/http1 proxy/internal/http2",
		"proxy/internal/wire",
		"internal/manifest/*",
		"internal/manifest",
		"router sources internal/config internal/replica internal/store/open",
		"internal/store/* internal/localcopy internal/report",
		"tls/certs",
		"internal/route internal/exchange internal/store",
		"internal/managed internal/tcpservice internal/servergroup internal/kubeclient",
		"internal/loop internal/monotonic internal/poison",
	} {
		for pattern := range strings.FieldsSeq(patterns) {
			if ok, _ := path.Match(pattern, pkg); ok {
				return i
			}
		}
	}
	if owner(pkg) != pkg {
		return row(owner(pkg))
	}
	return -1
}

// owner returns the package whose internal folder holds pkg, or pkg itself. The proxy's have rows of their own.
func owner(pkg string) string {
	if i := strings.LastIndex(pkg, "/internal/"); i >= 0 && pkg[:i] != "proxy" {
		return pkg[:i]
	}
	return pkg
}

// imports maps each package of the product to a list that `go list` has for it.
func imports(t *testing.T, list string) map[string][]string {
	t.Helper()
	out, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join ."+list+` " "}}`, "../...").Output()
	require.NoError(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		if pkg := strings.TrimPrefix(fields[0], module); !strings.HasPrefix(pkg, "test") {
			packages[pkg] = fields[1:]
		}
	}
	require.Contains(t, packages, "proxy")
	return packages
}

func TestImportsRunOneWay(t *testing.T) {
	for pkg, imported := range imports(t, "Imports") {
		assert.GreaterOrEqual(t, row(pkg), 0, "%s has no row", pkg)
		for _, other := range imported {
			other, ours := strings.CutPrefix(other, module)
			if inside := other != owner(other) && owner(other) == owner(pkg); ours && !inside {
				assert.Greater(t, row(other), row(pkg), "%s imports %s", pkg, other)
			}
		}
	}
}

func TestTheDataPathAndTheSourcesDoNotKnowEachOther(t *testing.T) {
	forbidden := map[string][]string{
		"proxy":   {"k8s.io/", module + "sources", module + "internal/config", module + "internal/store"},
		"sources": {module + "proxy"},
	}
	for pkg, deps := range imports(t, "Deps") {
		top, _, _ := strings.Cut(pkg, "/")
		for _, prefix := range forbidden[top] {
			for _, dep := range deps {
				assert.False(t, strings.HasPrefix(dep, prefix), "%s depends on %s", pkg, dep)
			}
		}
	}
}
