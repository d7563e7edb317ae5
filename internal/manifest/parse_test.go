package manifest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sluice/sluice/internal/servergroup"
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
		"joined files":    "\ufeff" + inYAML + "---\n\ufeff" + inYAML,
		"joined with ---": "\ufeff---\n" + inYAML + "\ufeff---\n" + inYAML,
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
		edit("a.test", "\xff"):                    `line 4 is not UTF-8`,
		"a\x00p\x00i\x00":                         `line 1 holds a zero byte, so the text is UTF-16`,
		edit("a.test", "“a.test”"):                `line 4: curly quotes`,
		edit("a.test", "*.test"):                  `put such text in quotes, as in "*.example.com"`,
		edit("a.test", "{{ .name }}"):             `line 4: a key must be plain text: put a value that starts with "{{" in quotes`,
		edit("name:", "‘name’:"):                  `line 4: curly quotes`,
		edit("kind: ", "kind:\u00a0"):             `line 2 has a no-break space`,
		edit("name: ", "name:\u00a0"):             `line 4 has a no-break space`,
		edit("  name", "\u00a0\u00a0name"):        `line 4 has a no-break space`,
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
		`{"ports": [{}, {"port": []}]}`: "spec.ports[1].port",
	} {
		err := decodeStrictly([]byte(text), "spec", &spec)
		require.NotNil(t, err, text)
		assert.Equal(t, field, err.Details.Field)
	}
}

func TestValuesHaveTheTypeThatKubectlGivesThem(t *testing.T) {
	type spec struct {
		Text string               `json:"text"`
		Port int32                `json:"port"`
		On   bool                 `json:"on"`
		Wait servergroup.Duration `json:"wait"`
		To   intstr.IntOrString   `json:"to"`
	}
	read := func(text string) (got spec, err error) {
		data, err := JSON([]byte(text))
		require.NoError(t, err, text)
		err = Decode(data, "spec", &got)
		return got, err
	}
	for text, want := range map[string]spec{
		`{text: "1.10", port: 8080, on: true}`: {Text: "1.10", Port: 8080, On: true},
		`{text: "on", on: yes}`:                {Text: "on", On: true},
		`{text: !!str no, on: Off}`:            {Text: "no"},
		`{text: 2026-01-02}`:                   {Text: "2026-01-02"},
		`{text: '“a”'}`:                        {Text: "“a”"},
		`{to: 8080}`:                           {To: intstr.FromInt32(8080)},
		`{to: http}`:                           {To: intstr.FromString("http")},
		`{text: a “b” c}`:                      {Text: "a “b” c"},
	} {
		got, err := read(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, want := range map[string]string{
		`text: 1.10`:   `spec.text: it must be text, in quotes or after "|"`,
		`text: on`:     `spec.text: it must be text, in quotes or after "|"`,
		`port: "8080"`: `spec.port: it must be a number that fits int32: remove the quotes`,
		`to: "8080"`:   `spec.to: a number in quotes is taken for a name: remove the quotes`,
		`wait: 10`:     `spec.wait: it must be text, such as "90s"`,
		`port: http`:   `spec.port: it must be a number that fits int32`,
		`on: "true"`:   `spec.on: it must be true or false: remove the quotes`,
	} {
		_, err := read(text)
		assert.EqualError(t, err, want, text)
	}
}

func TestAKubernetesObjectKeepsItsCurlyQuotes(t *testing.T) {
	_, foreign, err := ParseMixed([]byte("apiVersion: v1\nkind: ConfigMap\ndata: {motto: “a”}"))
	require.NoError(t, err)
	require.Len(t, foreign, 1)
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "ConfigMap", "data": {"motto": "“a”"}}`, string(foreign[0].data))
}
