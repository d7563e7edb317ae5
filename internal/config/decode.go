package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/sluice/sluice/internal/route"
)

// topLevel is the block type of a file's own body.
const topLevel = ""

// decoder fills tagged structs from the HCL of one file.
type decoder struct {
	*report
	*scope
	*memo
}

// scope is all that HCL can reach outside itself.
type scope struct {
	dir string
	// files is nil for untrusted text.
	files       *reader
	eval        *hcl.EvalContext
	source      route.Source
	letsEncrypt *LetsEncrypt
	// auth is nil except in an annotation.
	auth *authUse
	// patternSize is how much of maxPatternSize is used up.
	patternSize int
	// resolved, if set, collects the edits that would make every value literal.
	resolved *[]edit
}

func newScope(filename string, files *reader) *scope {
	s := &scope{dir: filepath.Dir(filename), files: files}
	s.eval = s.functions()
	return s
}

func (s *scope) readFile(name string) (string, error) {
	if s.untrusted() {
		return "", errors.New(`only the configuration file can name a file: give the text itself, or let "sluice apply -f" put it in`)
	}
	path := relativeTo(s.dir, name)
	text, err := s.files.read(path)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", quoteFile(name, path), err)
	}
	return text, nil
}

// memo keeps work that would otherwise be done again for every host.
type memo struct {
	certificates map[route.Certificate]loadedCertificate
	upstreamTLS  map[route.UpstreamTLS]error
}

func newMemo() *memo {
	return &memo{map[route.Certificate]loadedCertificate{}, map[route.UpstreamTLS]error{}}
}

func memoized[K comparable, V any](known map[K]V, key K, compute func(K) V) V {
	value, ok := known[key]
	if !ok {
		value = compute(key)
		known[key] = value
	}
	return value
}

// section is a decoded block: it knows where each of its settings was written.
type section struct {
	at hcl.Range
	// written holds attributes, and the nested blocks that filled a field.
	written map[string]hcl.Range
	// nested holds the sections of those blocks.
	nested map[string]section
	// blocks holds the blocks that are left to the caller.
	blocks hcl.Blocks
}

func (s section) has(name string) bool {
	_, ok := s.written[name]
	return ok
}

// where returns the place of a setting, or of the block if it was left out.
func (s section) where(name string) hcl.Range {
	if at, ok := s.written[name]; ok {
		return at
	}
	return s.at
}

// decode fills the structs that targets point to from one block, and validates them.
// It leaves the nested blocks named in others to the caller and refuses all else.
func (d decoder) decode(block *hcl.Block, others []hcl.BlockHeaderSchema, targets ...any) section {
	clean, assumed := d.checkpoint(), d.auth.assumptions()
	s := d.fill(block, others, targets...)
	if clean() && assumed == d.auth.assumptions() {
		for _, target := range targets {
			if v, ok := target.(interface{ Validate() error }); ok {
				d.blame(s, v.Validate())
			}
		}
	}
	return s
}

// blame reports an error, if there is one, at the setting that it names.
func (d decoder) blame(s section, err error) {
	if setting, ok := errors.AsType[*route.SettingError](err); ok {
		d.errorf(s.where(setting.Setting), "%v", err)
	} else if err != nil {
		d.errorf(s.at, "%v", err)
	}
}

// fill is decode without the validation.
func (d decoder) fill(block *hcl.Block, others []hcl.BlockHeaderSchema, targets ...any) section {
	clean := d.checkpoint()
	content := d.content(block, schemaOf(others, targets))
	allKnown := clean() // otherwise a setting that seems to be missing may only be misspelt
	s := section{at: block.DefRange, written: map[string]hcl.Range{}, nested: map[string]section{}, blocks: content.Blocks}
	for _, target := range targets {
		value := reflect.ValueOf(target).Elem()
		for _, f := range fieldsOf(value.Type()) {
			if attribute, ok := content.Attributes[f.name]; d.setFromSecret(value.Field(f.index), f, attribute) {
				s.written[f.name] = s.at
			} else if ok {
				s.written[f.name] = attribute.Range
				d.setAttribute(value.Field(f.index), f, attribute)
			} else if nested := d.takeOne(&s.blocks, f.name); nested != nil {
				s.written[f.name] = nested.DefRange
				s.nested[f.name] = d.decode(nested, nil, prepareBlock(value.Field(f.index)))
			} else if f.required && allKnown {
				d.errorf(s.at, "%s needs %s: add it to the block", block.Type, f.name)
			}
		}
	}
	return s
}

// prepareBlock returns a pointer to the struct that a nested block fills, at its defaults.
func prepareBlock(value reflect.Value) any {
	if value.Kind() == reflect.Pointer {
		value.Set(reflect.New(value.Type().Elem()))
		value = value.Elem()
	}
	target := value.Addr().Interface()
	if t, ok := target.(interface{ SetDefaults() }); ok {
		t.SetDefaults()
	}
	return target
}

// takeOne removes the blocks of a type that may be written once, and returns the first.
func (d decoder) takeOne(blocks *hcl.Blocks, name string) *hcl.Block {
	var first *hcl.Block
	*blocks = slices.DeleteFunc(*blocks, func(block *hcl.Block) bool {
		if block.Type != name {
			return false
		}
		if first == nil {
			first = block
		} else {
			d.repeated(block, first.DefRange)
		}
		return true
	})
	return first
}

func (d decoder) repeated(block *hcl.Block, first hcl.Range) {
	d.errorf(block.DefRange, "there is a %s block at %s already: merge the two", block.Type, origin(first))
}

func schemaOf(others []hcl.BlockHeaderSchema, targets []any) *hcl.BodySchema {
	schema := &hcl.BodySchema{Blocks: slices.Clone(others)}
	for _, target := range targets {
		for _, f := range fieldsOf(reflect.TypeOf(target).Elem()) {
			if f.block != nil {
				schema.Blocks = append(schema.Blocks, hcl.BlockHeaderSchema{Type: f.name})
			} else {
				schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: f.name})
			}
		}
	}
	return schema
}

// content takes a block apart, and says what to write instead of each name that it does not know.
func (d decoder) content(block *hcl.Block, schema *hcl.BodySchema) *hcl.BodyContent {
	content, diagnostics := block.Body.Content(schema)
	for _, diagnostic := range diagnostics {
		unknown := strings.HasPrefix(diagnostic.Summary, "Unsupported") || diagnostic.Summary == "Extraneous JSON object property"
		if unknown && diagnostic.Subject != nil {
			name := strings.Trim(d.text(*diagnostic.Subject), `"`)
			if name == "host" && block.Type == "host" {
				d.errorf(*diagnostic.Subject, `a host cannot hold a host: give only what stands between the braces of host "…" { … }`)
				continue
			}
			if !strings.Contains(diagnostic.Detail, "Did you mean") {
				diagnostic.Detail += " " + alternatives(name, schema)
			}
		}
		d.add(diagnostic, block.DefRange)
	}
	return content
}

func alternatives(name string, schema *hcl.BodySchema) string {
	var names []string
	for _, attribute := range schema.Attributes {
		names = append(names, attribute.Name)
	}
	for _, block := range schema.Blocks {
		names = append(names, block.Type)
	}
	if lower := strings.ToLower(name); slices.Contains(names, lower) {
		return fmt.Sprintf("Did you mean %q?", lower)
	}
	slices.Sort(names)
	return "Use one of: " + strings.Join(names, ", ") + "."
}
