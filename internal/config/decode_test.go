package config

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type parsed struct{ text string }

func (p *parsed) UnmarshalText(text []byte) error {
	p.text = string(text)
	return nil
}

type inner struct {
	A int `setting:"a"`
	B int `setting:"b"`
}

func (i *inner) SetDefaults() { i.B = 9 }

func (i *inner) Validate() error {
	if i.A > i.B {
		return errors.New("a is above b")
	}
	return nil
}

type everyType struct {
	Text      string            `setting:"text"`
	Flag      bool              `setting:"flag"`
	Count     int               `setting:"count"`
	Ratio     float64           `setting:"ratio"`
	Waits     []time.Duration   `setting:"waits"`
	Size      parsed            `setting:"size"`
	Sizes     []parsed          `setting:"sizes"`
	Fields    map[string]string `setting:"fields"`
	Value     inner             `setting:"value"`
	Pointer   *inner            `setting:"pointer"`
	Absent    *inner            `setting:"absent"`
	Untouched string
}

func decodeEveryType(t *testing.T, text string) (everyType, []fault) {
	t.Helper()
	d := decoder{&report{sources: map[string]string{}}, newScope("c.hcl", newReader()), newMemo()}
	body := d.parse("c.hcl", strings.ReplaceAll(text, ";", "\n"))
	require.NotNil(t, body)
	var settings everyType
	d.decode(&hcl.Block{Type: "test", Body: body}, nil, &settings)
	return settings, d.faults
}

func TestTagsAloneDecodeEveryType(t *testing.T) {
	got, faults := decodeEveryType(t, `text = "a";flag = "true";count = "3";ratio = 0.5;waits = ["1s", 0]
		size = 10485760;sizes = ["1MiB"];fields = { "X-A" = "b", n = 1 };value { a = 1 };pointer {}`)

	require.Empty(t, faults)
	assert.Equal(t, everyType{
		Text: "a", Flag: true, Count: 3, Ratio: 0.5, Waits: []time.Duration{time.Second, 0},
		Size: parsed{"10485760"}, Sizes: []parsed{{"1MiB"}}, Fields: map[string]string{"X-A": "b", "n": "1"},
		Value: inner{1, 9}, Pointer: &inner{0, 9},
	}, got)
}

func TestValuesOfTheWrongTypeAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		`text = []`:             "expected one value",
		`text = null`:           "null is not a value",
		`text = 1e99999999`:     "out of range",
		`flag = "yes"`:          "expected true or false",
		`count = 1.5`:           "expected a whole number",
		`count = 1e30`:          "expected a whole number",
		`ratio = 1 / 0`:         "expected a number",
		`waits = [null]`:        "item 1: null",
		`fields = ["a"]`:        "expected a map",
		`fields = { a = [] }`:   `"a": expected one value`,
		`value = {}`:            "define a block",
		`value { a = 10 }`:      "a is above b",
		`pointer {};pointer {}`: "merge the two",
		`Untouched = "a"`:       "not expected here",
	} {
		_, faults := decodeEveryType(t, text)
		require.Len(t, faults, 1, text)
		assert.Contains(t, faults[0].message, want)
	}
}
