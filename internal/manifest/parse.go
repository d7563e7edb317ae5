package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/tcpservice"
)

// document is one of a text's documents, as JSON.
type document struct {
	line int
	data json.RawMessage
	// itemLines has the line of each element of its field "items".
	itemLines []int
	// pasted does not hold for a Kubernetes object, as kubectl prints what a cluster has in that way.
	pasted *Error
}

// Text returns a file's text without its byte order mark, which may also be that of UTF-16.
func Text(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, Errorf(Invalid, "", "the text is not UTF-8: save it in that encoding")
	}
	if _, valid, err := transform.Bytes(encoding.UTF8Validator, data); err != nil {
		return nil, Errorf(Invalid, "", "line %d is not UTF-8: save the text in that encoding", lineAt(data, valid))
	}
	if at := bytes.IndexByte(data, 0); at >= 0 {
		return nil, Errorf(Invalid, "", "line %d holds a zero byte, so the text is UTF-16, binary or damaged: save it as UTF-8", lineAt(data, at))
	}
	return data, nil
}

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

// Parse reads YAML or JSON documents, each a manifest or a list of them. It checks all but their specs.
func Parse(data []byte) ([]Object, error) {
	objects, foreign, err := ParseMixed(data)
	if len(foreign) > 0 {
		first := foreign[0]
		refusal := Errorf(Invalid, "", "this is a Kubernetes object (%.80s %.80s): give it to kubectl; Sluice's manifests have apiVersion %s", first.APIVersion, first.Kind, APIVersion)
		refusal.Details.Position = first.Position
		return nil, refusal
	}
	return objects, err
}

// ParseMixed is [Parse] for a text that may also hold Kubernetes objects. With an error, it returns those before it.
func ParseMixed(data []byte) (objects []Object, foreign []Foreign, _ error) {
	documents, err := split(data)
	if err != nil {
		return nil, nil, err
	}
	for _, d := range documents {
		for _, item := range unlist(d.data) {
			at := Position{len(objects) + len(foreign) + 1, d.line}
			if found, ok := parseForeign(item, at, d.itemLines); ok {
				foreign = append(foreign, found...)
				continue
			}
			object, err := parseObject(item)
			if err = cmp.Or(d.pasted, err); err != nil {
				err.Details.Position = at
				return nil, foreign, err
			}
			object.Position = at
			objects = append(objects, object)
		}
	}
	return objects, foreign, nil
}

// JSON returns a text of one YAML or JSON document as JSON.
func JSON(data []byte) (json.RawMessage, error) {
	documents, err := split(data)
	switch {
	case err != nil:
		return nil, err
	case len(documents) != 1:
		return nil, Errorf(Invalid, "", "the text must be one document of JSON or YAML")
	case documents[0].pasted != nil:
		return nil, documents[0].pasted
	}
	return documents[0].data, nil
}

func split(data []byte) ([]document, error) {
	data, err := Text(data)
	if err != nil {
		return nil, err
	}
	if documents, err := splitJSON(data); err == nil {
		return documents, nil
	}
	// YAML may open with a bracket too, and may hold JSON between its "---" lines.
	return splitYAML(data)
}

// splitJSON exists because YAML refuses some JSON, such as surrogate pairs and a stream of values.
func splitJSON(data []byte) (documents []document, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	for line, counted := 1, 0; ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+bytes.Count(data[counted:start], []byte("\n")), start
		documents = append(documents, document{line, value, jsonItemLines(value, line), nil})
	}
}

func jsonItemLines(data json.RawMessage, line int) (lines []int) {
	var list struct{ Items []json.RawMessage }
	_ = json.Unmarshal(data, &list) // any other value has no items
	for _, item := range list.Items {
		before, after, _ := bytes.Cut(data, item)
		line += bytes.Count(before, []byte("\n"))
		lines = append(lines, line)
		data, line = after, line+bytes.Count(item, []byte("\n"))
	}
	return lines
}

// unlist returns the items of an array or a [List], nothing for an empty document, and any other as it is.
func unlist(data json.RawMessage) (items []json.RawMessage) {
	if json.Unmarshal(data, &items) == nil {
		return items
	}
	var list struct {
		APIVersion string            `json:"apiVersion"`
		Kind       string            `json:"kind"`
		Items      []json.RawMessage `json:"items"`
		Warnings   []string          `json:"warnings"`
	}
	if decodeStrictly(data, "", &list) == nil && list.APIVersion == APIVersion && list.Kind == "List" {
		return list.Items
	}
	return []json.RawMessage{data}
}

// styrminVersion is accepted for the kinds that Styrmin has too.
const styrminVersion = "styrmin/v1"

func parseObject(data json.RawMessage) (object Object, _ *Error) {
	if data[0] != '{' {
		return object, Errorf(Invalid, "", "a manifest is a mapping with apiVersion, kind, metadata and spec")
	}
	switch err := decodeStrictly(data, "", &object); {
	case err != nil:
		return object, err
	case object.Kind == tcpservice.ServiceKind: // Datasance's manifests may have any version
	case strings.HasPrefix(object.APIVersion, "datasance.com/"):
		return object, Errorf(Invalid, "kind", "it must be %s, the only one of Datasance's kinds that Sluice has, not %.80q", tcpservice.ServiceKind, object.Kind)
	case object.APIVersion != APIVersion && (object.APIVersion != styrminVersion || object.Kind == "Route"):
		return object, Errorf(Invalid, "apiVersion", "it must be %s", APIVersion)
	case object.Kind == "":
		return object, Errorf(Invalid, "kind", "it is required")
	}
	if object.Metadata.Name == "" {
		return object, Errorf(Invalid, "metadata.name", "it is required")
	}
	return object, nil
}
