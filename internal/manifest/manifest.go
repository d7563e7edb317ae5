// Package manifest is the one way in which users' objects reach the store. It
// reads them strictly, has their kinds check them, and commits all or none.
// A kind adds only its own rules: see [Definition].
package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// APIVersion is that of every kind.
const APIVersion = "sluice/v1"

// MaxSize bounds one request, in bytes.
const MaxSize = 4 << 20

// Object is a manifest whose spec has not been decoded.
type Object struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   Metadata        `json:"metadata"`
	Spec       json.RawMessage `json:"spec"`
	// Status is filled by a read. A write passes over it, so that what was read can be applied.
	Status json.RawMessage `json:"status,omitempty"`

	Position Position `json:"-"`
}

// Metadata names an object.
type Metadata struct {
	Name string `json:"name"`
	// Namespace is kept, but is no part of the name.
	Namespace string `json:"namespace,omitempty"`
	// Tags are only for the kinds that say so.
	Tags []string `json:"tags,omitempty"`
	// ResourceVersion is filled by a read. In a write it means what If-Match does.
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// Position is where a manifest starts in its text. Both count from 1; empty documents do not count.
type Position struct {
	Document int `json:"document,omitempty"`
	Line     int `json:"line,omitempty"`
}

// List holds the objects of a kind. It can be applied as it is.
type List struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Items      []Object `json:"items"`
	// Warnings names the documents that cannot be read.
	Warnings []string `json:"warnings,omitempty"`
}

// NewList returns a list of those objects.
func NewList(items ...Object) List {
	return List{APIVersion: APIVersion, Kind: "List", Items: append([]Object{}, items...)}
}

// Outcome is what a request did, or in a dry run would do.
type Outcome struct {
	// Revision is that which a replica must serve for the request to be in effect.
	Revision uint64   `json:"revision"`
	DryRun   bool     `json:"dryRun,omitempty"`
	Results  []Result `json:"results"`
	Warnings []string `json:"warnings"`
	// Affected names the objects whose status follows from the request, as in "deployment/shop".
	Affected []string `json:"affected,omitempty"`
	// Objects shows, in a dry run, the Kubernetes objects that follow from it.
	Objects []Preview `json:"objects,omitempty"`
}

// Preview is what a request would do to a Kubernetes object.
type Preview struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Action    Action `json:"result"`
	// Object is its manifest, unless it would be deleted.
	Object json.RawMessage `json:"object,omitempty"`
	// Diff is a unified difference of its whole YAML, unless it would be unchanged.
	Diff string `json:"diff,omitempty"`
}

// Result is what became of one object.
type Result struct {
	Kind            string `json:"kind"`
	Name            string `json:"name"`
	Action          Action `json:"result"`
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// Action is a change to one object.
type Action string

// The actions.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	Deleted    Action = "deleted"
	// Reconciling leaves the object as it is, and starts the work on it again.
	Reconciling Action = "reconciling"
)

// Code classes an error for programs.
type Code string

// The codes of this package.
const (
	Invalid            Code = "VALIDATION_ERROR"
	NotSupported       Code = "NOT_SUPPORTED"
	NotFound           Code = "NOT_FOUND"
	NameTaken          Code = "NAME_TAKEN"
	InUse              Code = "IN_USE"
	Conflict           Code = "CONFLICT"
	Unreadable         Code = "UNREADABLE"
	PreconditionFailed Code = "PRECONDITION_FAILED"
	Unavailable        Code = "STORE_UNAVAILABLE"
)

// Error is a refusal.
type Error struct {
	Code    Code
	Details Details
}

// Details says what was refused, and why.
type Details struct {
	Position
	// Object is a [Reference].
	Object string `json:"object,omitempty"`
	Field  string `json:"field,omitempty"`
	// Service is one of a driver's, with the Scope and the Kind that the driver gives it.
	Service string `json:"service,omitempty"`
	Scope   string `json:"scope,omitempty"`
	Kind    string `json:"kind,omitempty"`
	// Suggestion is what may have been meant.
	Suggestion string `json:"suggestion,omitempty"`
	// Reason is the message without the position, the object and the field.
	Reason string `json:"reason"`
}

// Errorf returns a refusal of a field, or of the whole object if field is empty.
func Errorf(code Code, field, format string, args ...any) *Error {
	return &Error{code, Details{Field: field, Reason: fmt.Sprintf(format, args...)}}
}

func (e *Error) Error() string {
	if at := e.Details.Position; at.Document > 0 {
		return e.Details.At(fmt.Sprintf("document %d (line %d)", at.Document, at.Line))
	}
	return e.Details.At("")
}

// At returns the message, for an object that is at that place.
func (d Details) At(place string) string {
	parts := []string{place, d.Object, d.Field, strings.TrimSpace(d.Reason)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Reference names an object in messages, as in "route/example.com".
func Reference(kind, name string) string { return strings.ToLower(kind) + "/" + name }

// Plural names a kind in paths and commands, as in "routes".
func Plural(kind string) string { return strings.ToLower(kind) + "s" }
