package build

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

var update = flag.Bool("update", false, "write the files of expected results anew")

// TestFixtures builds each testdata/NAME.in.yaml, which is an [Input], and compares the result with NAME.out.yaml.
func TestFixtures(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.in.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			in := Input{Name: "shop-lab", ID: "0123456789ab", Builder: "sluice", Classes: Classes{Own: "sluice"}}
			in.Deployment.Driver, in.Deployment.Version, in.Deployment.Environment, in.Environment.Namespace = "shop", "1.0", "lab", "lab"
			require.NoError(t, yaml.UnmarshalStrict(text, &in))

			got, expected := render(t, Build(in)), strings.Replace(path, ".in.", ".out.", 1)
			if *update {
				require.NoError(t, os.WriteFile(expected, []byte(got), 0o600))
			}
			want, err := os.ReadFile(expected)
			require.NoError(t, err)
			assert.Equal(t, string(want), got)
		})
	}
}

func render(t *testing.T, result Result) string {
	t.Helper()
	text, err := yaml.Marshal(result.Status)
	require.NoError(t, err)
	for _, object := range result.Objects {
		manifest, err := yaml.Marshal(object.Manifest())
		require.NoError(t, err)
		text = append(append(text, "---\n"...), manifest...)
	}
	return string(text)
}

func TestLongLabelsStayValidAndDistinct(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-z][-a]{40,61}[a-z0-9]`)
		service, one, other := name.Draw(t, "service"), name.Draw(t, "one"), name.Draw(t, "other")
		assert.Empty(t, validation.IsDNS1123Label(label(service, one)))
		assert.Equal(t, one == other, label(service, one) == label(service, other))
	})
}

// Hosts are made from these, so a change of the digest would move them.
func TestDigestsNeverChange(t *testing.T) {
	assert.Equal(t, "fb9e393e243f", NewID("shop-lab", "lab"))
	assert.Equal(t, strings.Repeat("a", 54)+"-9496c5f6", label(strings.Repeat("a", 60), "lab"))
	assert.Equal(t, strings.Repeat("a", 59)+"-lab", label(strings.Repeat("a", 59), "lab"))
}
