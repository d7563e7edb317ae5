package config

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheExampleNeedsNoRootAndStaysOnLoopback(t *testing.T) {
	config, err := Load("../../config.hcl.example")
	require.NoError(t, err)
	assert.Empty(t, config.State.Problems)

	addresses := []string{config.State.Server.HTTPAddress, config.State.Server.HTTPSAddress, config.Admin.Listen}
	for _, host := range config.State.Hosts {
		addresses = append(addresses, host.Listen...)
	}
	for _, address := range addresses {
		assert.True(t, isLoopback(address), address)
		assert.Greater(t, bindingOf(address).port, 1023)
	}
	for _, backend := range config.State.Backends {
		for _, upstream := range backend.Upstreams {
			assert.Contains(t, addresses, upstream.Address)
		}
	}
}

func TestEveryExampleInTheDocsLoads(t *testing.T) {
	root := absolute("../..")
	pages, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	topPages, err := filepath.Glob(filepath.Join(root, "*.md"))
	require.NoError(t, err)
	chain, key := newPair(t, tomorrow(), "example.com")
	enter(t, nil)
	t.Setenv("SLUICE_ADMIN_TOKEN", "token")
	t.Setenv("SLUICE_JOIN_TOKEN", "the-token-of-the-examples")
	fenced := regexp.MustCompile("(?ms)^ *```hcl\n(.*?)^ *```")
	// A file that an example names holds both a certificate and its key, so it can stand for either.
	pemFile := regexp.MustCompile(`"([\w.-]+\.(?:pem|key|crt))"`)

	examples := 0
	for _, page := range append(pages, topPages...) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, example := range fenced.FindAllSubmatch(text, -1) {
			for _, name := range pemFile.FindAllSubmatch(example[1], -1) {
				require.NoError(t, os.WriteFile(string(name[1]), []byte(chain+key), 0o600))
			}
			require.NoError(t, os.WriteFile("example.hcl", example[1], 0o600))
			_, err := Load("example.hcl")
			assert.NoError(t, err, page)
			examples++
		}
	}
	assert.Positive(t, examples)
}

func TestTheReferenceNamesEverySetting(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	var reference []byte
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		reference = append(reference, text...)
	}
	for name := range publicNames() {
		assert.True(t, regexp.MustCompile("`"+name+"[` ]").Match(reference), "no page names %s", name)
	}
}
