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
	// harmless is set if nobody needs to be warned, and no route closed.
	harmless bool
}

func (e *remarkError) Error() string { return e.note }

// differsf is for a value that has been applied.
func differsf(format string, args ...any) error {
	return &remarkError{Differs, fmt.Sprintf(format, args...), true}
}

func needlessf(format string, args ...any) error {
	return &remarkError{NoEffect, fmt.Sprintf(format, args...), true}
}

// ignoredf is for a value that ingress-nginx ignores too, though its author will not have meant that.
func ignoredf(format string, args ...any) error {
	return &remarkError{NoEffect, fmt.Sprintf(format, args...), false}
}

func unsupportedf(format string, args ...any) error {
	return &remarkError{Unsupported, fmt.Sprintf(format, args...), false}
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
	remark, ok := errors.AsType[*remarkError](err)
	switch {
	case !ok && at == tuning:
		return Finding{Key: key, Verdict: NoEffect, Note: err.Error() + "; the default applies", Warns: true}
	case !ok || remark.verdict == Unsupported:
		return Finding{Key: key, Verdict: Unsupported, Note: err.Error(), Closes: at > tuning, Warns: at == tuning}
	}
	return Finding{Key: key, Verdict: remark.verdict, Note: err.Error(), Warns: !remark.harmless}
}

func (f Finding) gravity() int {
	switch {
	case f.Closes:
		return 4
	case f.Warns:
		return 3
	}
	return map[Verdict]int{NoEffect: 1, Differs: 2}[f.Verdict]
}
