package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These bound what aliases can make of a small text.
const (
	maxExpanded = 4 * MaxSize
	maxDepth    = 100
	maxMerged   = 16
)

func splitYAML(data []byte) (documents []document, _ error) {
	// Files that were joined bring a byte order mark each.
	data = bytes.ReplaceAll(data, []byte("\n\ufeff"), []byte("\n"))
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var out bytes.Buffer
	for {
		var node yaml.Node
		start := out.Len()
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err == nil {
			err = writeJSON(&out, node.Content[0], 0)
		}
		if err != nil {
			return nil, Errorf(Invalid, "", "this cannot be read as YAML or JSON: %.300s", explain(err, data))
		}
		documents = append(documents, document{node.Content[0].Line, bytes.Clone(out.Bytes()[start:]), yamlItemLines(node.Content[0]), findPasted(&node)})
	}
}

func yamlItemLines(node *yaml.Node) (lines []int) {
	for i := 1; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i-1].Value == "items" {
			for _, item := range node.Content[i].Content {
				lines = append(lines, item.Line)
			}
		}
	}
	return lines
}

// merge replaces the "<<" keys of a mapping by the pairs that they stand for, unless it has their keys.
// Anchors come first in a text, so their own have been replaced by then.
func merge(mapping *yaml.Node) error {
	var own, sources []*yaml.Node
	has := map[string]bool{}
	for pair := range slices.Chunk(mapping.Content, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.ShortTag() != "!!merge":
			own, has[key.Value] = append(own, pair...), true
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	if len(sources) > maxMerged {
		return fmt.Errorf(`line %d: "<<" takes at most %d mappings`, mapping.Line, maxMerged)
	}
	for _, source := range sources {
		if source = cmp.Or(source.Alias, source); source.Kind != yaml.MappingNode {
			return fmt.Errorf(`line %d: "<<" takes a mapping, or a list of them`, mapping.Line)
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if !has[pair[0].Value] {
				own, has[pair[0].Value] = append(own, pair...), true
			}
		}
	}
	mapping.Content = own
	return nil
}

// writeJSON keeps a key that is given twice, for the strict pass to find.
func writeJSON(out *bytes.Buffer, node *yaml.Node, depth int) error {
	if out.Len() > maxExpanded || depth > maxDepth {
		return fmt.Errorf("line %d: it nests over %d levels deep, or its aliases expand to over %d MiB", node.Line, maxDepth, maxExpanded>>20)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return writeJSON(out, node.Alias, depth+1)
	case yaml.ScalarNode:
		return writeScalar(out, node)
	}
	brackets, mapping := "[]", node.Kind == yaml.MappingNode
	if mapping {
		brackets = "{}"
		if err := merge(node); err != nil {
			return err
		}
	}
	out.WriteByte(brackets[0])
	for i, child := range node.Content {
		if mapping && i%2 == 1 {
			out.WriteByte(':')
		} else if i > 0 {
			out.WriteByte(',')
		}
		if mapping && i%2 == 0 {
			if child.Kind != yaml.ScalarNode {
				return fmt.Errorf(`line %d: a key must be plain text: put a value that starts with "{{" in quotes, or render the template first`, child.Line)
			}
			if err := writeText(out, child); err != nil {
				return err
			}
		} else if err := writeJSON(out, child, depth+1); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}

func writeScalar(out *bytes.Buffer, node *yaml.Node) error {
	// kubectl reads YAML 1.1, where a bare yes, no, on or off is no text. The decoder does so when asked for a bool.
	var truth bool
	if node.Style == 0 && node.ShortTag() == "!!str" && node.Decode(&truth) == nil {
		return json.NewEncoder(out).Encode(truth)
	}
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return writeText(out, node)
	}
	var value any
	if !strings.HasPrefix(node.ShortTag(), "!!") || node.Decode(&value) != nil || json.NewEncoder(out).Encode(value) != nil {
		return fmt.Errorf("line %d: the value is neither text, a number, true, false nor null: put it in quotes", node.Line)
	}
	return nil
}

func writeText(out *bytes.Buffer, node *yaml.Node) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(node.Value)
}
