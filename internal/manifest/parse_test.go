package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const (
	inYAML = "apiVersion: sluice/v1\nkind: Route\nmetadata:\n  name: a.test\nspec:\n  hcl: |\n    é😀/\n"
	inJSON = "{\n\t\"apiVersion\": \"sluice/v1\", \"kind\": \"Route\", \"metadata\": {\"name\": \"a.test\"}, \"spec\": {\"hcl\": \"é😀/\\n\"}\n}\n"
)

func TestEverySpellingGivesTheSameObjects(t *testing.T) {
	two := inYAML + "---\n" + inYAML
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":           two,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(two, "\n", "\r\n"),
		"UTF-16":          utf16,
		"empty documents": "---\n# none\n---\n" + inYAML + "...\n---\n---\n" + inYAML + "---\n",
		"JSON stream":     "\ufeff" + inJSON + strings.Replace(inJSON, "😀/", `\ud83d\ude00\/`, 1),
		"JSON in YAML":    inJSON + "---\n" + inJSON,
		"array":           "[" + inJSON + "," + inJSON + "]",
		"list and alias":  "apiVersion: sluice/v1\nkind: List\nitems:\n- &a " + strings.ReplaceAll(inJSON, "\n", " ") + "\n- *a\n",
	} {
		objects, err := Parse([]byte(text))
		require.NoError(t, err, name)
		require.Len(t, objects, 2, name)
		for i, o := range objects {
			assert.Equal(t, i+1, o.Position.Document, name)
			assert.Equal(t, Metadata{Name: "a.test"}, o.Metadata, name)
			assert.JSONEq(t, `{"hcl": "é😀/\n"}`, string(o.Spec), name)
		}
	}
}

func TestMistakeIsNamedWithItsPlace(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(inYAML, from, to, 1) }
	for text, want := range map[string]string{
		inYAML + "---\n" + edit("name:", "naem:"): `document 2 (line 9): metadata.naem: there is no field "naem": did you mean "name"?`,
		inJSON + "\n" + `{"Kind": "Route"}`:       `document 2 (line 5): Kind: there is no field "Kind": did you mean "kind"?`,
		inYAML + inYAML:                           `apiVersion: it is given twice`,
		edit("a.test", "1.10"):                    `metadata.name: it must be text`,
		edit("  name: a.test\n", ""):              `metadata.name: it is required`,
		edit("sluice/v1", "sluice/v2"):            `apiVersion: it must be sluice/v1`,
		edit("sluice/v1", "slucie/v1"):            `apiVersion: it must be sluice/v1`,
		edit("a.test", "!secret a"):               `line 4`,
		edit("a.test", "\xff"):                    `not UTF-8`,
		"apiVersion: v1\nkind: Service\ndata: {}": `this is a Kubernetes object (v1 Service): give it to kubectl`,
		"apiVersion: datasance.com/v3\nkind: x":   `kind: it must be Service`,
		"apiVersion: apps/v1\nkind: Deployment":   `Kubernetes object`,
		edit("  name", "\tname"):                  `line 4: found character that cannot start any token, such as a tab`,
		"just text":                               `a manifest is a mapping`,
		"a: [":                                    `cannot be read as YAML or JSON`,
		"a: &a [*a]":                              `levels deep`,
		"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 100) + "]": `aliases expand`,
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}

func TestStrictnessReachesIntoListsAndMaps(t *testing.T) {
	type port struct {
		Port uint16 `json:"port"`
	}
	var spec struct {
		Ports []port           `json:"ports"`
		Named map[string]*port `json:"named"`
	}
	for text, field := range map[string]string{
		`{"ports": [{}, {"prot": 1}]}`:  "spec.ports[1].prot",
		`{"named": {"a": {"x": 1}}}`:    "spec.named.a.x",
		`{"named": {"a": {}, "a": {}}}`: "spec.named.a",
		`{"ports": {}}`:                 "spec.ports",
	} {
		err := decodeStrictly([]byte(text), "spec", &spec)
		require.NotNil(t, err, text)
		assert.Equal(t, field, err.Details.Field)
	}
}
