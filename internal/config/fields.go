package config

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/route"
)

// field is a struct field with a setting tag.
type field struct {
	index                  int
	name                   string
	required, file, secret bool
	auth, credential       bool
	isMap                  bool
	// block is the struct that a nested block fills, and nil for an attribute.
	block reflect.Type
}

func readFields(t reflect.Type) []field {
	var fields []field
	for i := range t.NumField() {
		tag, ok := t.Field(i).Tag.Lookup("setting")
		if !ok {
			continue
		}
		options := strings.Split(tag, ",")
		has := func(option string) bool { return slices.Contains(options[1:], option) }
		f := field{index: i, name: options[0], required: has("required"), file: has("file"), secret: has("secret")}
		f.auth, f.credential = has("auth") || has("credential"), has("credential")
		inner := t.Field(i).Type
		f.isMap = inner.Kind() == reflect.Map
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if inner.Kind() == reflect.Struct && !reflect.PointerTo(inner).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
			f.block = inner
		}
		fields = append(fields, f)
	}
	return fields
}

// languageFields holds the fields of every struct that users fill. It is never changed once it is made.
var languageFields = sync.OnceValue(func() map[reflect.Type][]field {
	all := map[reflect.Type][]field{}
	var collect func(t reflect.Type)
	collect = func(t reflect.Type) {
		all[t] = readFields(t)
		for _, f := range all[t] {
			if f.block != nil {
				collect(f.block)
			}
		}
	}
	for _, settings := range []any{
		topSettings{}, route.Server{}, Logging{}, Admin{}, Kubernetes{}, Store{}, LetsEncrypt{}, Docker{}, Router{}, Hub{}, Node{}, Account{}, switchSetting{},
		hostSettings{}, locationSettings{}, route.Backend{}, route.Upstream{}, prioritySetting{},
		accessLogSetting{}, route.Metrics{}, route.TLSOptions{}, route.Split{}, route.ErrorPages{}, route.TCP{}, tcpSettings{}, tcpPortSettings{}, tcpHostSettings{},
	} {
		collect(reflect.TypeOf(settings))
	}
	for _, kind := range route.BlockKinds() {
		collect(reflect.TypeOf(kind.New()).Elem())
	}
	return all
})

func fieldsOf(t reflect.Type) []field {
	if fields, known := languageFields()[t]; known {
		return fields
	}
	return readFields(t)
}

// differences names the settings of a block that have another value in next.
func differences[T any](block string, last, next T) (names []string) {
	a, b := reflect.ValueOf(last), reflect.ValueOf(next)
	for _, f := range fieldsOf(a.Type()) {
		if !reflect.DeepEqual(a.Field(f.index).Interface(), b.Field(f.index).Interface()) {
			names = append(names, block+"."+f.name)
		}
	}
	return names
}
