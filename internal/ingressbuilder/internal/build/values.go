package build

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
	"unicode/utf8"
)

// maxValues bounds the results of one deployment's templates together. A ConfigMap holds 1 MiB.
const maxValues = 256 << 10

var (
	errTooLarge    = fmt.Errorf("the values come to more than %d KiB", maxValues>>10)
	errTooMuchWork = fmt.Errorf("the functions in the values handle more than %d MiB of text", maxWork>>20)
)

func (b *builder) addValues() {
	if len(b.Driver.Values) == 0 {
		return
	}
	context, values, out := b.templateContext(), map[string]string{}, &boundedText{left: maxValues}
	functions := new(work).functions()
	for _, key := range slices.Sorted(maps.Keys(b.Driver.Values)) {
		parsed, err := parseValue(key, b.Driver.Values[key], functions)
		if out.Reset(); err == nil {
			err = parsed.Execute(out, context)
		}
		if err != nil {
			b.problemf("the driver's value %s cannot be worked out (%.300v): check the names in it, and that fqdn_suffix is set", key, err)
			return
		}
		if values[key] = out.String(); !utf8.ValidString(values[key]) {
			b.problemf("the driver's value %s is not UTF-8, which a ConfigMap would alter: correct its template", key)
			return
		}
	}
	o := b.object(ConfigMap, label(b.Name, "values"), "")
	o.Data, b.result.Status.Values = values, values
	b.result.Objects = append(b.result.Objects, o)
}

// templateContext is made of maps, as a template cannot read a lower-case field.
func (b *builder) templateContext() map[string]any {
	services := map[string]map[string]string{}
	for _, s := range b.result.Status.DeployedServices {
		services[s.DriverServiceName] = present(map[string]*string{
			"name": &s.Name, "port": new(strconv.Itoa(int(s.Port))),
			"human_readable_fqdn": s.HumanReadableFQDN, "human_readable_url": s.HumanReadableURL, "primary_fqdn": s.PrimaryFQDN,
		})
	}
	return map[string]any{
		"services":    services,
		"deployment":  present(map[string]*string{"name": &b.Name, "id": &b.ID, "version": &b.Deployment.Version, "primary_fqdn": b.result.Status.PrimaryFQDN}),
		"environment": map[string]string{"name": b.Deployment.Environment, "namespace": b.Environment.Namespace},
	}
}

// present leaves out what has no value, so that reading it is an error.
func present(fields map[string]*string) map[string]string {
	values := map[string]string{}
	for name, value := range fields {
		if value != nil {
			values[name] = *value
		}
	}
	return values
}

// CheckValue refuses a driver's template that cannot be read, or whose work could outgrow its text.
func CheckValue(key, text string) error {
	_, err := parseValue(key, text, new(work).functions())
	return err
}

func parseValue(key, text string, functions template.FuncMap) (*template.Template, error) {
	parsed, err := template.New(key).Option("missingkey=error").Funcs(functions).Parse(text)
	if err != nil {
		return nil, err
	}
	return parsed, checkWork(parsed.Root, false)
}

func checkWork(list *parse.ListNode, inRange bool) error {
	if list == nil {
		return nil
	}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.TemplateNode:
			return errors.New("a value cannot call a template: write its text in place")
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			if branch = &node.BranchNode; inRange || len(node.Pipe.Cmds) != 1 || node.Pipe.Cmds[0].String() != ".services" {
				return errors.New("range can go only over .services, and not within another")
			}
		default:
			continue
		}
		inner := inRange || branch.Type() == parse.NodeRange
		if err := errors.Join(checkWork(branch.List, inner), checkWork(branch.ElseList, inner)); err != nil {
			return err
		}
	}
	return nil
}

// lookUp stands in for index, which gives nothing for a misspelt key and no error.
func lookUp(item any, keys ...string) (any, error) {
	for _, key := range keys {
		var found bool
		switch fields := item.(type) {
		case map[string]any:
			item, found = fields[key]
		case map[string]map[string]string:
			item, found = fields[key]
		case map[string]string:
			item, found = fields[key]
		}
		if !found {
			return nil, fmt.Errorf("there is no %q", key)
		}
	}
	return item, nil
}

// work counts the bytes that the functions in one deployment's templates take and give, printed or not.
type work int

const maxWork = 4 * maxValues

func (w *work) functions() template.FuncMap {
	functions := template.FuncMap{"index": lookUp, "printf": w.printf}
	for name, function := range map[string]func(...any) string{
		"print": fmt.Sprint, "println": fmt.Sprintln, "html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	} {
		functions[name] = func(args ...any) (string, error) { return w.bounded(len(args), args, function) }
	}
	return functions
}

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{3})`)

func (w *work) printf(format string, args ...any) (string, error) {
	*w += work(len(format))
	if wideVerb.MatchString(format) {
		return "", errors.New("a width has at most two digits")
	}
	return w.bounded(strings.Count(format, "%"), args, func(args ...any) string { return fmt.Sprintf(format, args...) })
}

// bounded refuses a call that might print too much, if it prints that many of its arguments.
func (w *work) bounded(printed int, args []any, format func(...any) string) (string, error) {
	for _, arg := range args {
		size := len(fmt.Sprint(arg))
		if *w += work(size); printed*size > maxValues {
			return "", errTooLarge
		} else if *w > maxWork {
			return "", errTooMuchWork
		}
	}
	text := format(args...)
	if *w += work(len(text)); *w > maxWork {
		return "", errTooMuchWork
	}
	return text, nil
}

type boundedText struct {
	strings.Builder
	left int
}

func (t *boundedText) Write(p []byte) (int, error) {
	if t.left -= len(p); t.left < 0 {
		return 0, errTooLarge
	}
	return t.Builder.Write(p)
}
