package ingressbuilder

import (
	"bytes"
	"encoding/json"

	strictjson "sigs.k8s.io/json"
)

// maxKeptDepth leaves room for the list and the manifest around a value, so that what is read can be applied.
const maxKeptDepth = 32

// admitKept checks a setting that is kept for other tools. It sorts the keys, as
// a read in YAML does, so that their order never counts as a change.
func admitKept(field string, kept *json.RawMessage) error {
	if len(*kept) == 0 || string(*kept) == "null" {
		*kept = nil
		return nil
	}
	var value any
	twice, err := strictjson.UnmarshalStrict(*kept, &value, strictjson.DisallowDuplicateFields)
	switch {
	case err != nil:
		return invalid(field, "it has a number that is too large: put it in quotes")
	case len(twice) > 0:
		return invalid(field, "%.120v: remove one", twice[0])
	case depth(value) > maxKeptDepth:
		return invalid(field, "it nests over %d levels deep", maxKeptDepth)
	}
	decoder := json.NewDecoder(bytes.NewReader(*kept))
	decoder.UseNumber() // every digit is kept
	if err = decoder.Decode(&value); err == nil {
		*kept, err = json.Marshal(value)
	}
	return err
}

func depth(value any) (deepest int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			deepest = max(deepest, depth(item))
		}
	case map[string]any:
		for _, member := range value {
			deepest = max(deepest, depth(member))
		}
	default:
		return 0
	}
	return deepest + 1
}
