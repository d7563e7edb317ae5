//go:build linux

package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlagsChoosePartOfThePlan(t *testing.T) {
	p, err := fullPlan().choose("Lookup|1.1 TLS$", "haproxy,Sluice")
	require.NoError(t, err)
	require.Len(t, p.goBenchmarks, 1)
	require.Len(t, p.comparisons, 1)
	chosen := p.comparisons[0].contenders
	require.Len(t, chosen, 2)
	assert.Equal(t, []string{"Sluice", "HAProxy"}, []string{chosen[0].name, chosen[1].name})

	_, err = fullPlan().choose("", "ngnix")
	assert.ErrorContains(t, err, `"ngnix" is not one of`)
	_, err = fullPlan().choose("no such", "")
	assert.ErrorContains(t, err, "HTTP/1.1 plain")
	_, err = fullPlan().choose("(", "")
	assert.ErrorContains(t, err, "-only")
}

func TestOnlyTakesSeveralParts(t *testing.T) {
	parts, err := fullPlan().partsNamed("grpc,posts")
	require.NoError(t, err)
	assert.Equal(t, []string{"Unary gRPC", "16 KiB POSTs"}, parts)

	_, err = fullPlan().partsNamed("grpc,psots")
	assert.ErrorContains(t, err, `"psots" matches none`)

	p, err := fullPlan().choose(local, "")
	require.NoError(t, err)
	assert.Len(t, p.comparisons, len(fullPlan().comparisons))
	require.Len(t, p.goBenchmarks, 2)
	assert.Equal(t, []string{"./router", "./proxy"}, []string{p.goBenchmarks[0].pkg, p.goBenchmarks[1].pkg})
}

// A target that named an absent contender would never run, and so never be missed.
func TestTargetsNameContendersOfTheirComparison(t *testing.T) {
	for _, c := range fullPlan().comparisons {
		for _, target := range c.targets {
			assert.Contains(t, c.contenders, target.of, c.name)
			if target.to.name != "" {
				assert.Contains(t, c.contenders, target.to, c.name)
			}
		}
	}
}

// A variant that filled no block would be measured as costing nothing.
func TestTemplatesRenderAndVariantsChangeThem(t *testing.T) {
	rendered := func(p program, variant string) (files []string) {
		dir := t.TempDir()
		require.NoError(t, render(dir, p.files, variant, settings{TLS: true}))
		for _, name := range p.files {
			text, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			files = append(files, string(text))
		}
		return files
	}
	for _, c := range append(fullPlan().contenders(), workload{}.backend()) {
		if plain := rendered(c.program, ""); c.variant != "" {
			assert.NotEqual(t, plain, rendered(c.program, c.variant), c.name)
		}
	}
}
