// Package nginx reads what was written for ingress-nginx, its annotations and its
// ConfigMap, as Sluice's ordinary routes. It does no I/O and executes nothing.
//
// One table says what each annotation does. The translation, the findings that
// users are shown and the reference page all come from it.
package nginx

import (
	"errors"
	"fmt"
)

// How ingress-nginx is named by an IngressClass, and addressed by an annotation.
const (
	Controller = "k8s.io/ingress-nginx"
	Prefix     = "nginx.ingress.kubernetes.io/"
)

// Verdict says how Sluice's treatment of a setting compares with ingress-nginx's.
type Verdict string

// The verdicts, from the best.
const (
	Same        Verdict = "same"
	NoEffect    Verdict = "no effect"
	Differs     Verdict = "differs"
	Unsupported Verdict = "unsupported"
)

// Finding is the verdict on one annotation, or on one key of the ConfigMap.
type Finding struct {
	Key     string
	Verdict Verdict
	Note    string
	// Closes says that routes answer 503 because of it, and Warns that they are served without it.
	Closes, Warns bool
}

// remarkError is the verdict on a value, where it is not that of its row in the table.
// Any other error of a reader says that the value is invalid.
type remarkError struct {
	verdict Verdict
	note    string
	weight  weight
}

func (e *remarkError) Error() string { return e.note }

// weight orders remarks by what follows from them.
type weight uint8

const (
	harmless weight = iota
	warning
	grave // closes the route, unless only tuning is at stake
)

// differsf is for a value that has been applied.
func differsf(format string, args ...any) error {
	return &remarkError{Differs, fmt.Sprintf(format, args...), harmless}
}

func needlessf(format string, args ...any) error {
	return &remarkError{NoEffect, fmt.Sprintf(format, args...), harmless}
}

// ignoredf is for a value that ingress-nginx ignores too, though its author will not have meant that.
func ignoredf(format string, args ...any) error {
	return &remarkError{NoEffect, fmt.Sprintf(format, args...), warning}
}

// droppedf is for a part that the route can do without, whatever else is at stake.
func droppedf(format string, args ...any) error {
	return &remarkError{Unsupported, fmt.Sprintf(format, args...), warning}
}

func unsupportedf(format string, args ...any) error {
	return &remarkError{Unsupported, fmt.Sprintf(format, args...), grave}
}

func asRemark(err error) remarkError {
	if remark, ok := errors.AsType[*remarkError](err); ok {
		return remarkError{remark.verdict, err.Error(), remark.weight}
	}
	return remarkError{Unsupported, err.Error(), grave}
}

// stake is what depends on a setting, which decides what happens if it cannot be followed.
type stake uint8

const (
	tuning  stake = iota // the route is served without it
	routing              // the route is closed, as requests would end up where they were not meant to
	access               // the same, and also where ingress-nginx's annotations are not read at all
)

// judge turns a reader's error, which is not nil, into a finding.
func judge(key string, at stake, err error) Finding {
	if _, valid := errors.AsType[*remarkError](err); !valid && at == tuning {
		err = ignoredf("%v; the default applies", err)
	}
	remark := asRemark(err)
	closes := remark.weight == grave && at > tuning
	return Finding{Key: key, Verdict: remark.verdict, Note: remark.note, Closes: closes, Warns: !closes && remark.weight > harmless}
}

func (f Finding) gravity() int {
	switch {
	case f.Closes:
		return 4
	case f.Warns:
		return 3
	case f.Verdict == Differs:
		return 2
	case f.Verdict == NoEffect:
		return 1
	}
	return 0
}
