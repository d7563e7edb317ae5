package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// edit replaces the bytes from start up to end.
type edit struct {
	start, end int
	text       string
}

// applyEdits returns the part of source from start up to end, changed by edits that lie within it and apart.
func applyEdits(source string, start, end int, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var result strings.Builder
	for _, e := range edits {
		result.WriteString(source[start:e.start])
		result.WriteString(e.text)
		start = e.end
	}
	result.WriteString(source[start:end])
	return result.String()
}

// literalOf writes a value in HCL, on one line.
func literalOf(value cty.Value) string {
	if !value.CanIterateElements() {
		return string(hclwrite.TokensForValue(value).Bytes())
	}
	isMap := value.Type().IsObjectType() || value.Type().IsMapType()
	var items []string
	for key, item := range value.Elements() {
		if isMap {
			items = append(items, literalOf(key)+" = "+literalOf(item))
		} else {
			items = append(items, literalOf(item))
		}
	}
	if isMap {
		return "{ " + strings.Join(items, ", ") + " }"
	}
	return "[" + strings.Join(items, ", ") + "]"
}

// jsonLiteralOf writes a string in HCL's JSON syntax, where it is a template.
func jsonLiteralOf(text string) string {
	encoded, _ := json.Marshal(strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text)) // a string always encodes
	return string(encoded)
}
