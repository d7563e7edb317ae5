package config

import (
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/gocty"
)

const pemMarker = "-----BEGIN"

func (d decoder) setAttribute(target reflect.Value, f field, attribute *hcl.Attribute) {
	if d.untrusted() && !isLiteral(attribute.Expr) {
		d.errorf(attribute.Range, "%s: %s", f.name, onlyLiterals)
		return
	}
	// HCL's own message speaks of variables, which this language does not have.
	if !d.untrusted() && len(attribute.Expr.Variables()) > 0 {
		d.errorf(attribute.Range, `%s: put text in double quotes, write "$${" for a literal "${", and read the environment with env("NAME")`, f.name)
		return
	}
	if holdsExtremeNumber(attribute.Expr) {
		d.errorf(attribute.Range, "%s: the number is out of range", f.name)
		return
	}
	clean := d.checkpoint()
	value, diagnostics := attribute.Expr.Value(d.eval)
	for _, diagnostic := range diagnostics {
		if d.untrusted() {
			diagnostic.Subject = nil // only the attribute's own line is sure to be the one that was written
		}
		d.add(diagnostic, attribute.Range)
	}
	// HCL itself lets the last one win.
	if entries, _ := hcl.ExprMap(attribute.Expr); clean() && len(entries) > 1 && len(entries) > value.LengthInt() {
		d.errorf(attribute.Range, "%s has a key twice: remove one", f.name)
	}
	if clean() && d.untrusted() {
		d.checkUntrusted(f.name, value, attribute.Range)
	}
	if !clean() {
		return
	}
	var fileText string
	err := setValue(target, value)
	switch {
	case err != nil:
	case f.file:
		written := target.String()
		if err = d.loadText(target); target.String() != written {
			fileText = target.String()
		}
	case f.secret && target.Kind() == reflect.String:
		target.SetString(bareSecret(target.String()))
		if target.String() == "" {
			err = errors.New("it is empty, and so would protect nothing: give it a value, or leave the setting out")
		}
	}
	if err == nil {
		err = d.noteResolved(attribute, value, fileText)
	}
	if err != nil {
		d.errorf(attribute.Range, "%s: %v", f.name, err)
	}
}

// bareSecret drops what an editor or echo puts around a secret that has been in a file.
// Blanks at its end are its own, unless a line break is among them.
func bareSecret(text string) string {
	text = strings.TrimPrefix(text, byteOrderMark)
	if bare := strings.TrimRight(text, " \t\r\n"); strings.ContainsAny(text[len(bare):], "\r\n") {
		return bare
	}
	return text
}

// loadText replaces the name of a file with its text, and leaves a file's text as it is.
func (d decoder) loadText(target reflect.Value) error {
	name := target.String()
	if strings.TrimSpace(name) == "" {
		return errors.New("it is empty: give the name of a file, or the file's text")
	}
	if strings.Contains(name, "\n") || strings.Contains(name, pemMarker) {
		return nil
	}
	text, err := d.readFile(name)
	if err == nil && text == "" {
		return fmt.Errorf("%s is empty", quoteFile(name, relativeTo(d.dir, name)))
	}
	target.SetString(text)
	return err
}

// setValue quotes a value in an error only if it is meant to be parsed, which no secret is.
func setValue(target reflect.Value, value cty.Value) error {
	if value.IsNull() {
		return errors.New("null is not a value: leave the setting out instead")
	}
	switch pointer := target.Addr().Interface().(type) {
	case *time.Duration:
		return fromText(value, func(text string) error { return parseDuration(pointer, text) })
	case *slog.Level:
		return fromText(value, func(text string) error { return parseLevel(pointer, text) })
	case encoding.TextUnmarshaler:
		return fromText(value, func(text string) error { return pointer.UnmarshalText([]byte(text)) })
	}
	switch target.Kind() {
	case reflect.String:
		return fromText(value, func(text string) error { target.SetString(text); return nil })
	case reflect.Bool:
		return setPrimitive(target, value, cty.Bool, "true or false")
	case reflect.Int, reflect.Int64:
		return setPrimitive(target, value, cty.Number, "a whole number")
	case reflect.Float64:
		return setPrimitive(target, value, cty.Number, "a number")
	case reflect.Slice:
		return setSlice(target, value)
	case reflect.Map:
		return setMap(target, value)
	default:
		return fmt.Errorf("the decoder does not know the Go type %s", target.Type())
	}
}

func fromText(value cty.Value, use func(string) error) error {
	if value.Type() == cty.Number && !isOrdinary(value) {
		return errors.New("the number is out of range")
	}
	text, err := convert.Convert(value, cty.String)
	if err != nil {
		return errors.New("expected one value in double quotes, not a list or a map")
	}
	return use(text.AsString())
}

// isOrdinary is false for a number such as 1e999999999, whose digits would take minutes to write.
func isOrdinary(number cty.Value) bool {
	f, _ := number.AsBigFloat().Float64()
	return !math.IsInf(f, 0) && (f != 0 || number.AsBigFloat().Sign() == 0)
}

// holdsExtremeNumber looks before evaluation, because a template writes its numbers out.
func holdsExtremeNumber(expression hcl.Expression) (found bool) {
	if root, ok := expression.(hclsyntax.Node); ok {
		_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
			literal, ok := node.(*hclsyntax.LiteralValueExpr)
			found = found || ok && literal.Val.Type() == cty.Number && !isOrdinary(literal.Val)
			return nil
		})
	}
	return found
}

func setPrimitive(target reflect.Value, value cty.Value, as cty.Type, expected string) error {
	value, err := convert.Convert(value, as)
	if err != nil || as == cty.Number && !isOrdinary(value) || gocty.FromCtyValue(value, target.Addr().Interface()) != nil {
		return errors.New("expected " + expected)
	}
	return nil
}

func setSlice(target reflect.Value, value cty.Value) error {
	if !value.Type().IsTupleType() && !value.Type().IsListType() {
		return errors.New(`expected a list in brackets, such as ["a", "b"]`)
	}
	target.Set(reflect.MakeSlice(target.Type(), value.LengthInt(), value.LengthInt()))
	for i, item := range value.AsValueSlice() {
		if err := setValue(target.Index(i), item); err != nil {
			return fmt.Errorf("item %d: %w", i+1, err)
		}
	}
	return nil
}

func setMap(target reflect.Value, value cty.Value) error {
	if !value.Type().IsObjectType() && !value.Type().IsMapType() {
		return errors.New(`expected a map in braces, such as { name = "value" }`)
	}
	target.Set(reflect.MakeMap(target.Type()))
	for items := value.ElementIterator(); items.Next(); {
		key, item := items.Element()
		element := reflect.New(target.Type().Elem()).Elem()
		if err := setValue(element, item); err != nil {
			return fmt.Errorf("%q: %w", key.AsString(), err)
		}
		target.SetMapIndex(reflect.ValueOf(key.AsString()), element)
	}
	return nil
}

func parseDuration(target *time.Duration, text string) error {
	duration, err := time.ParseDuration(text)
	switch {
	case err != nil:
		return fmt.Errorf(`%q is not a duration: give a number with a unit, such as "250ms", "30s", "5m" or "24h"`, text)
	case duration < 0:
		return fmt.Errorf("%q is negative", text)
	}
	*target = duration
	return nil
}

func parseLevel(target *slog.Level, text string) error {
	if strings.ContainsAny(text, "+-") || target.UnmarshalText([]byte(text)) != nil {
		return fmt.Errorf(`%q is not one of "debug", "info", "warn" and "error"`, text)
	}
	return nil
}
