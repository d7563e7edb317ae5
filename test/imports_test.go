// Package test holds the rules that span the whole module. The suites are below it.
package test

import (
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/sluice/sluice/"

// layers are the rows of the architecture page's table of packages, each a list of patterns.
type layers [][]string

func documentedLayers(t *testing.T) (rows layers) {
	t.Helper()
	page, err := os.ReadFile("../docs/architecture.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Packages\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if cell, ok := strings.CutPrefix(line, "| `"); ok {
			cell, _, _ = strings.Cut(cell, "` |")
			rows = append(rows, strings.Split(cell, "`, `"))
		}
	}
	require.NotEmpty(t, rows)
	return rows
}

// row returns the first that has the package or its owner, or -1.
func (rows layers) row(pkg string) int {
	i := slices.IndexFunc(rows, func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, pkg) })
	})
	if i < 0 && owner(pkg) != pkg {
		return rows.row(owner(pkg))
	}
	return i
}

func matches(pattern, pkg string) bool {
	ok, _ := path.Match(pattern, pkg) // a malformed pattern matches nothing
	return ok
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
	rows := documentedLayers(t)
	for pkg, imported := range imports(t, "Imports") {
		assert.GreaterOrEqual(t, rows.row(pkg), 0, "%s has no row in docs/architecture.md", pkg)
		for _, other := range imported {
			other, ours := strings.CutPrefix(other, module)
			if inside := other != owner(other) && owner(other) == owner(pkg); ours && !inside {
				assert.Greater(t, rows.row(other), rows.row(pkg), "%s imports %s", pkg, other)
			}
		}
	}
}

func TestEveryDocumentedPackageExists(t *testing.T) {
	packages := slices.Collect(maps.Keys(imports(t, "Imports")))
	for _, pattern := range slices.Concat(documentedLayers(t)...) {
		assert.True(t, slices.ContainsFunc(packages, func(pkg string) bool { return matches(pattern, pkg) }), pattern)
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
