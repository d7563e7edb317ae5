package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
)

// embeddedName matches what encoding/json puts in the path of a field for an embedded struct.
var embeddedName = regexp.MustCompile(`\b[A-Z]\w*\.`)

// decodeStrictly refuses what encoding/json lets pass: a field that is unknown,
// in other capitals, or given twice. Path is where data stands in its manifest.
func decodeStrictly[T any](data json.RawMessage, path string, into *T) *Error {
	if err := checkFields(data, reflect.TypeFor[T](), path); err != nil {
		return err
	}
	err := json.Unmarshal(data, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Errorf(Invalid, join(path, embeddedName.ReplaceAllString(wrong.Field, "")), "it must be %s", describe(wrong.Type))
	} else if err != nil {
		return Errorf(Invalid, path, "%v", err)
	}
	return nil
}

// checkFields leaves a value of the wrong type to [json.Unmarshal].
func checkFields(data json.RawMessage, t reflect.Type, path string) *Error {
	switch kind := t.Kind(); {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
	case kind == reflect.Pointer:
		return checkFields(data, t.Elem(), path)
	case kind == reflect.Slice:
		var items []json.RawMessage
		_ = json.Unmarshal(data, &items)
		for i, item := range items {
			if err := checkFields(item, t.Elem(), fmt.Sprintf("%s[%d]", path, i)); err != nil {
				return err
			}
		}
	case kind == reflect.Struct || kind == reflect.Map:
		return checkMembers(data, t, path)
	}
	return nil
}

func checkMembers(data json.RawMessage, t reflect.Type, path string) *Error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	fields, seen := fieldsOf(t), map[string]bool{}
	for decoder.More() {
		key, _ := decoder.Token()
		name, _ := key.(string)
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return Errorf(Invalid, path, "%v", err)
		}
		field, at := fields[name], join(path, fmt.Sprintf("%.80s", name))
		if t.Kind() == reflect.Map {
			field = t.Elem()
		}
		switch {
		case field == nil:
			return unknown(at, "field", name, slices.Sorted(maps.Keys(fields)))
		case seen[name]:
			return Errorf(Invalid, at, `it is given twice: remove one, or put a line with "---" between two manifests`)
		}
		seen[name] = true
		if err := checkFields(value, field, at); err != nil {
			return err
		}
	}
	return nil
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
	meant := nearest(name, known)
	if meant == "" {
		return Errorf(Invalid, field, "there is no %s %.80q; known are: %s", what, name, strings.Join(known, ", "))
	}
	err := Errorf(Invalid, field, "there is no %s %.80q: did you mean %q?", what, name, meant)
	err.Details.Suggestion = meant
	return err
}

// nearest returns the known name that is at most two typing mistakes away, or "".
func nearest(name string, known []string) (best string) {
	least := 3
	for _, candidate := range known {
		if len(name) > len(candidate)+least {
			continue
		}
		if d := levenshtein.Distance(strings.ToLower(name), strings.ToLower(candidate), nil); d < least {
			best, least = candidate, d
		}
	}
	return best
}

func join(path, field string) string { return strings.Trim(path+"."+field, ".") }

func describe(t reflect.Type) string {
	switch t.Kind() {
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
