package manifest

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sluice/sluice/internal/wording"
)

// Decode reads a part of a manifest as strictly as a whole one. Path is where it stands.
func Decode[T any](data json.RawMessage, path string, into *T) error {
	if err := decodeStrictly(data, path, into); err != nil {
		return err
	}
	return nil
}

// decodeStrictly refuses what encoding/json lets pass: a field that is unknown, in other
// capitals, or given twice. A field in snake_case may be written in camelCase.
func decodeStrictly[T any](data json.RawMessage, path string, into *T) *Error {
	data, refusal := checkFields(data, reflect.TypeFor[T](), path)
	if refusal != nil {
		return refusal
	}
	if err := json.Unmarshal(data, into); err != nil {
		return Errorf(Invalid, path, "%v", err)
	}
	return nil
}

// checkFields returns data with each field under its own name.
func checkFields(data json.RawMessage, t reflect.Type, path string) (json.RawMessage, *Error) {
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case kind == reflect.Pointer:
		return checkFields(data, t.Elem(), path)
	case kind == reflect.Slice:
		return checkItems(data, t, path)
	case kind == reflect.Struct || kind == reflect.Map:
		return checkMembers(data, t, path)
	}
	return data, checkValue(data, t, path)
}

// checkValue decodes one value by itself, as the errors of a whole document name neither an index nor a key.
func checkValue(data json.RawMessage, t reflect.Type, path string) *Error {
	unquoted := bytes.Trim(data, `"`)
	if t == reflect.TypeFor[intstr.IntOrString]() && len(unquoted) < len(data) && json.Unmarshal(unquoted, new(int32)) == nil {
		return Errorf(Invalid, path, "a number in quotes is taken for a name: remove the quotes")
	}
	err := json.Unmarshal(data, reflect.New(t).Interface())
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if json.Unmarshal(unquoted, reflect.New(t).Interface()) == nil {
			return Errorf(Invalid, path, "it must be %s: remove the quotes", describe(wrong.Type))
		}
		return Errorf(Invalid, path, "it must be %s", describe(wrong.Type))
	} else if err != nil {
		return Errorf(Invalid, path, "%v", err)
	}
	return nil
}

func checkItems(data json.RawMessage, t reflect.Type, path string) (_ json.RawMessage, refusal *Error) {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		return data, checkValue(data, t, path)
	}
	for i, item := range items {
		if items[i], refusal = checkFields(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i)); refusal != nil {
			return nil, refusal
		}
	}
	data, _ = json.Marshal(items) // each is JSON
	return data, nil
}

func checkMembers(data json.RawMessage, t reflect.Type, path string) (_ json.RawMessage, refusal *Error) {
	if !json.Valid(data) || bytes.TrimSpace(data)[0] != '{' {
		return data, checkValue(data, t, path)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, _ = decoder.Token() // the brace
	fields, members := fieldsOf(t), map[string]json.RawMessage{}
	for decoder.More() {
		key, _ := decoder.Token()
		name, _ := key.(string)
		var value json.RawMessage
		_ = decoder.Decode(&value) // it is valid
		at := join(path, fmt.Sprintf("%.80s", name))
		if snake := snakeCase(name); fields[name] == nil && fields[snake] != nil {
			name = snake
		}
		field := fields[name]
		if t.Kind() == reflect.Map {
			field = t.Elem()
		}
		switch {
		case field == nil:
			return nil, unknown(at, "field", name, slices.Sorted(maps.Keys(fields)))
		case members[name] != nil:
			return nil, Errorf(Invalid, at, `it is given twice: remove one, or put a line with "---" between two manifests`)
		}
		if members[name], refusal = checkFields(value, field, at); refusal != nil {
			return nil, refusal
		}
	}
	data, _ = json.Marshal(members) // each is JSON
	return data, nil
}

// snakeCase turns "ipWhitelist" into "ip_whitelist".
func snakeCase(name string) string {
	var snake strings.Builder
	for _, r := range name {
		if 'A' <= r && r <= 'Z' {
			snake.WriteByte('_')
			r += 'a' - 'A'
		}
		snake.WriteRune(r)
	}
	return snake.String()
}

func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() == reflect.Struct {
		for field := range t.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" && field.Anonymous {
				maps.Copy(fields, fieldsOf(field.Type))
			} else if name != "" && name != "-" {
				fields[name] = field.Type
			}
		}
	}
	return fields
}

func unknown(field, what, name string, known []string) *Error {
	meant := wording.Nearest(name, known)
	if meant == "" {
		return Errorf(Invalid, field, "there is no %s %.80q; known are: %s", what, name, strings.Join(known, ", "))
	}
	err := Errorf(Invalid, field, "there is no %s %.80q: did you mean %q?", what, name, meant)
	err.Details.Suggestion = meant
	return err
}

func join(path, field string) string { return strings.Trim(path+"."+field, ".") }

func describe(t reflect.Type) string {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return `text, such as "90s"`
	} else if t == reflect.TypeFor[[]byte]() {
		return "text in base64"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describe(t.Elem())
	case reflect.String:
		return `text, in quotes or after "|"`
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping"
	default:
		return "a number that fits " + t.Kind().String()
	}
}
