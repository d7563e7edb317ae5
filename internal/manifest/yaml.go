package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// These bound what aliases can make of a small text.
const (
	maxExpanded = 4 * MaxSize
	maxDepth    = 100
)

func splitYAML(data []byte) (documents []document, _ error) {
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
			fault := strings.TrimPrefix(err.Error(), "yaml: ")
			if strings.HasSuffix(fault, "cannot start any token") {
				fault += `, such as a tab, "@" or a backtick: indent with spaces, and put such text in quotes`
			}
			return nil, Errorf(Invalid, "", "this cannot be read as YAML or JSON: %.200s", fault)
		}
		documents = append(documents, document{node.Content[0].Line, bytes.Clone(out.Bytes()[start:])})
	}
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
				return fmt.Errorf("line %d: a key must be plain text", child.Line)
			}
			child = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: child.Value}
		}
		if err := writeJSON(out, child, depth+1); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}

func writeScalar(out *bytes.Buffer, node *yaml.Node) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if tag := node.ShortTag(); tag == "!!str" || tag == "!!timestamp" {
		return encoder.Encode(node.Value)
	}
	var value any
	if !strings.HasPrefix(node.ShortTag(), "!!") || node.Decode(&value) != nil || encoder.Encode(value) != nil {
		return fmt.Errorf("line %d: the value is neither text, a number, true, false nor null: put it in quotes", node.Line)
	}
	return nil
}
