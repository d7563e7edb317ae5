package config

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// functions returns what expressions may call in the file that s stands for.
func (s *scope) functions() *hcl.EvalContext {
	return &hcl.EvalContext{Functions: map[string]function.Function{
		"env": function.New(&function.Spec{
			Params:   []function.Parameter{{Name: "name", Type: cty.String}},
			VarParam: &function.Parameter{Name: "default", Type: cty.String},
			Type:     function.StaticReturnType(cty.String),
			Impl:     callEnv,
		}),
		"file": function.New(&function.Spec{
			Params: []function.Parameter{{Name: "path", Type: cty.String}},
			Type:   function.StaticReturnType(cty.String),
			Impl:   s.callFile,
		}),
		"num_cpus": function.New(&function.Spec{
			Type: function.StaticReturnType(cty.Number),
			Impl: func([]cty.Value, cty.Type) (cty.Value, error) {
				return cty.NumberIntVal(int64(runtime.GOMAXPROCS(0))), nil // follows a container's CPU limit
			},
		}),
	}}
}

func callEnv(args []cty.Value, _ cty.Type) (cty.Value, error) {
	name := args[0].AsString()
	value, set := os.LookupEnv(name)
	switch {
	case len(args) > 2:
		return cty.NilVal, errors.New("it takes a name and at most one default")
	case len(args) == 2 && value == "":
		return args[1], nil
	case !set:
		return cty.NilVal, fmt.Errorf(`the environment variable %s is not set: set it, or give a default as in env(%[1]q, "…")`, name)
	}
	return cty.StringVal(value), nil
}

func (s *scope) callFile(args []cty.Value, _ cty.Type) (cty.Value, error) {
	text, err := s.readFile(args[0].AsString())
	if err != nil {
		return cty.NilVal, err
	}
	if _, fault := encodingFault(text); fault != "" {
		return cty.NilVal, errors.New("the file is binary, UTF-16 or in another encoding: save it as UTF-8 text")
	}
	return cty.StringVal(strings.TrimPrefix(text, byteOrderMark)), nil
}
