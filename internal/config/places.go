package config

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/sluice/sluice/internal/route"
)

// shape is all that a kind of block may hold.
type shape struct {
	schema     hcl.BodySchema
	attributes map[string]field
	blocks     map[string]*shape
}

func shapeOf(settings ...any) *shape {
	s := &shape{attributes: map[string]field{}, blocks: map[string]*shape{}}
	for _, target := range settings {
		for _, f := range fieldsOf(reflect.TypeOf(target).Elem()) {
			if f.block != nil {
				s.with(f.name, shapeOf(reflect.New(f.block).Interface()))
				continue
			}
			s.attributes[f.name] = f
			s.schema.Attributes = append(s.schema.Attributes, hcl.AttributeSchema{Name: f.name})
		}
	}
	return s
}

func (s *shape) with(blockType string, inner *shape, labels ...string) *shape {
	s.blocks[blockType] = inner
	s.schema.Blocks = append(s.schema.Blocks, hcl.BlockHeaderSchema{Type: blockType, LabelNames: labels})
	return s
}

// hostShape is never changed once it is made.
var hostShape = sync.OnceValue(func() *shape {
	upstream := shapeOf(&route.Upstream{})
	group := shapeOf(&route.Split{}, &route.Backend{}).with("upstream", upstream, "address").with("steer", shapeOf(&route.Match{}))
	pages := shapeOf(&route.ErrorPages{}, &route.Backend{}).with("upstream", upstream, "address")
	location := shapeOf(&locationSettings{}, &route.Backend{}).with("error_pages", pages)
	tcp := shapeOf(&tcpHostSettings{}, &route.TCP{}, &tcpSettings{}, &route.Backend{})
	host := shapeOf(&hostSettings{}, &route.TLSOptions{}).with("location", location, "path").with("tcp", tcp)
	for _, s := range []*shape{location, tcp} {
		s.with("upstream", upstream, "address").with("group", group, "name")
	}
	for _, kind := range route.BlockKinds() {
		block := shapeOf(kind.New(), &prioritySetting{})
		for _, s := range []*shape{host, location, tcp} {
			s.with(kind.Name, block)
		}
	}
	return host
})

// placedValue is the value of a setting, or of an entry of a map, with where it stands.
type placedValue struct {
	place
	value  cty.Value
	secret bool
	// start and end are offsets in the text as it was given.
	start, end, line int
}

// place is a way through blocks: name is for people, and key finds it again in another version of the text.
type place struct {
	name string
	key  [sha256.Size]byte
}

func (p place) into(name, distinction string) place {
	return place{strings.TrimPrefix(p.name+" > "+shorten(name, maxExcerptLength), " > "), sha256.Sum256(append(p.key[:], name+distinction...))}
}

// placedValues are the values in the inside of a host block.
type placedValues struct {
	list []placedValue
	// complete is false if a part of the text was not understood.
	complete bool
	offset   func(int) int
}

func valuesOf(text string) *placedValues {
	values := &placedValues{offset: offsetsIn(text)}
	if body := newReport().parseUntrusted("host", text, strictLines); body != nil {
		values.complete = true
		values.addBody(body, "host", hostShape(), place{})
	}
	return values
}

// offsetsIn maps an offset in what [report.admit] makes of text back to text.
func offsetsIn(text string) func(int) int {
	rest := strings.TrimPrefix(text, byteOrderMark)
	var dropped []int
	for i := range len(rest) - 1 {
		if rest[i] == '\r' && rest[i+1] == '\n' {
			dropped = append(dropped, i-len(dropped))
		}
	}
	return func(offset int) int {
		before, _ := slices.BinarySearch(dropped, offset)
		return len(text) - len(rest) + offset + before
	}
}

func (p *placedValues) addBody(body hcl.Body, blockType string, s *shape, at place) {
	content, diagnostics := body.Content(&s.schema)
	p.complete = p.complete && !diagnostics.HasErrors()
	for _, name := range slices.Sorted(maps.Keys(content.Attributes)) {
		p.addAttribute(blockType, s.attributes[name], content.Attributes[name].Expr, at.into(name, ""))
	}
	// Blocks that nothing but their secrets tells apart go by their order, as long as there are as many.
	names, marks := make([]string, len(content.Blocks)), make([]string, len(content.Blocks))
	total, seen := map[string]int{}, map[string]int{}
	for i, block := range content.Blocks {
		names[i] = block.Type
		for _, label := range block.Labels {
			names[i] += fmt.Sprintf(" %q", label)
		}
		if block.Type == "location" {
			marks[i] = conditionsOf(block.Body)
		}
		total[names[i]+marks[i]]++
	}
	for i, block := range content.Blocks {
		id := names[i] + marks[i]
		seen[id]++
		p.addBody(block.Body, block.Type, s.blocks[block.Type], at.into(names[i], fmt.Sprintf("%s %d/%d", marks[i], seen[id], total[id])))
	}
}

func (p *placedValues) addAttribute(within string, f field, expression hcl.Expression, at place) {
	add := func(key string, expression hcl.Expression, at place) {
		value, ok := literalValue(expression)
		if p.complete = p.complete && ok; ok {
			r := expression.Range()
			p.list = append(p.list, placedValue{at, value, isSecret(within, f, key, value), p.offset(r.Start.Byte), p.offset(r.End.Byte), r.Start.Line})
		}
	}
	entries, notMap := hcl.ExprMap(expression)
	if notMap.HasErrors() || !f.isMap {
		add("", expression, at)
		return
	}
	for _, entry := range entries {
		key, ok := keyOf(entry)
		p.complete = p.complete && ok
		add(key, entry.Value, at.into(fmt.Sprintf("%q", key), ""))
	}
}

func literalValue(expression hcl.Expression) (value cty.Value, ok bool) {
	if !isLiteral(expression) || holdsExtremeNumber(expression) {
		return cty.NilVal, false
	}
	value, diagnostics := expression.Value(&hcl.EvalContext{})
	return value, !diagnostics.HasErrors() && !value.IsNull() && (value.Type() != cty.Number || isOrdinary(value))
}

func keyOf(entry hcl.KeyValuePair) (key string, ok bool) {
	value, ok := literalValue(entry.Key)
	ok = ok && fromText(value, func(text string) error { key = text; return nil }) == nil
	return key, ok
}

// conditionsOf sums up what tells a location from others of its path, without the values that are redacted.
func conditionsOf(location hcl.Body) string {
	content, _, _ := location.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "exact"}}, Blocks: []hcl.BlockHeaderSchema{{Type: "match"}}})
	var conditions []string
	if attribute := content.Attributes["exact"]; attribute != nil {
		var exact bool
		if value, ok := literalValue(attribute.Expr); ok && setValue(reflect.ValueOf(&exact).Elem(), value) == nil && exact {
			conditions = append(conditions, "exact")
		}
	}
	for _, block := range content.Blocks {
		match := placedValues{offset: func(int) int { return 0 }}
		match.addBody(block.Body, "match", hostShape().blocks["location"].blocks["match"], place{})
		for _, v := range match.list {
			var methods []string
			_ = setValue(reflect.ValueOf(&methods).Elem(), v.value) // the entries of a map are no list, and leave it empty
			conditions = append(conditions, fmt.Sprint(v.key, slices.Sorted(slices.Values(methods))))
		}
	}
	slices.Sort(conditions)
	return fmt.Sprint(conditions)
}
