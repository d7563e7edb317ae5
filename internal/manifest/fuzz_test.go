package manifest

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzManifests holds that any text becomes valid JSON or a refusal, and that the objects read from it can be written and read again.
func FuzzManifests(f *testing.F) {
	f.Add([]byte(inYAML + "---\n" + inJSON))
	f.Add([]byte("[" + inJSON + "]" + inJSON))
	f.Add([]byte("apiVersion: sluice/v1\nkind: List\nitems:\n- &a {apiVersion: sluice/v1, kind: Route, metadata: {name: a}}\n- {<<: *a, spec: [0x1, ~, !!str 2]}\n"))
	f.Add([]byte(`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Service"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		documents, _ := split(data) // Parse returns the error
		for _, d := range documents {
			require.True(t, json.Valid(d.data), "%s", d.data)
		}
		objects, err := Parse(data)
		if err != nil {
			require.ErrorAs(t, err, new(*Error))
			return
		}
		for _, object := range objects {
			written, err := json.Marshal(object)
			require.NoError(t, err)
			again, err := Parse(written)
			require.NoError(t, err)
			require.Len(t, again, 1)
			rewritten, err := json.Marshal(again[0])
			require.NoError(t, err)
			require.Equal(t, string(written), string(rewritten))
		}
	})
}
