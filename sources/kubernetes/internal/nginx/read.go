package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type reader struct {
	options
	scope

	annotations map[string]string
	settings    *Settings
	objects     Objects
	rules       Rules
	// everyLocation is the ConfigMap's location-snippet, or nil.
	everyLocation *Snippet
	// findings is by the annotation's name.
	findings map[string]Finding
}

// Read translates the annotations of an Ingress for one of its locations.
func Read(annotations map[string]string, at Place, settings *Settings, objects Objects) *Rules {
	r := &reader{
		options: defaultOptions(), scope: scope{place: &at, captures: at.Captures},
		annotations: annotations, settings: settings, objects: objects, findings: map[string]Finding{},
	}
	for i := range table {
		r.readRow(&table[i])
	}
	for key := range annotations {
		if name, ok := strings.CutPrefix(key, Prefix); ok && rowOf(name) == nil {
			r.findings[name] = judge(key, tuning, ignoredf("%s", cmp.Or(retired[name], "ingress-nginx does not know it either: correct its name, or remove it")))
		}
	}
	if settings.locationSnippet != "" {
		r.everyLocation, _ = readSnippet(settings.locationSnippet, inLocation, r.scope, nil) // it has been judged with the ConfigMap
	}
	r.build()
	return r.finish()
}

// value returns that of an annotation, or else of the ConfigMap's key that stands in for it.
func (r *reader) value(name string) (value string, own bool) {
	if value := strings.TrimSpace(r.annotations[Prefix+name]); value != "" && !r.isOverruled(name) {
		return value, true
	}
	return r.inherited(name), false
}

// isOverruled reports an option of auth-url on an Ingress that has none. It must not change the operator's authentication.
func (r *reader) isOverruled(name string) bool {
	if r.settings.globalAuth["auth-url"] == "" || strings.TrimSpace(r.annotations[Prefix+"auth-url"]) != "" {
		return false
	}
	return name == "auth-proxy-set-headers" || name != "auth-url" && slices.Contains(globalAuthKeys, name)
}

func (r *reader) inherited(name string) string {
	if value, ok := r.settings.globalAuth[name]; ok && r.globalAuth && strings.TrimSpace(r.annotations[Prefix+"auth-url"]) == "" {
		return value
	}
	return r.settings.defaults[name]
}

func (r *reader) readRow(row *row) {
	value, own := r.value(row.name)
	if _, written := r.annotations[Prefix+row.name]; written {
		r.findings[row.name] = Finding{Key: Prefix + row.name, Verdict: row.verdict, Note: row.note}
		if r.isOverruled(row.name) {
			r.findings[row.name] = judge(Prefix+row.name, tuning, ignoredf("it has no effect without auth-url"))
		} else if !own {
			r.findings[row.name] = judge(Prefix+row.name, tuning, needlessf("it is empty"))
		}
	}
	if value == "" {
		return
	}
	err := r.apply(row, value, own)
	if own && err != nil {
		r.findings[row.name] = judge(Prefix+row.name, row.stake, err)
	} else {
		r.note(row.name, err)
	}
	if _, valid := errors.AsType[*remarkError](err); err != nil && !valid && own && r.inherited(row.name) != "" {
		_ = r.apply(row, r.inherited(row.name), false) // it has been judged with the ConfigMap
	}
	if f := r.findings[row.name]; own && row.stake == access && (f.Closes || f.Verdict != NoEffect && r.restricts(row.name, value)) {
		r.rules.Restricts = append(r.rules.Restricts, f.Key)
	}
}

func (r *reader) apply(row *row, value string, own bool) error {
	if r.canary.on && !row.onCanary {
		const note = "a canary takes this from its main Ingress"
		if row.stake == access {
			return ignoredf(note)
		}
		return needlessf(note)
	}
	if row.needs != "" {
		switch parent, _ := r.value(row.needs); {
		case parent == "" && own:
			return ignoredf("it has no effect without %s", row.needs)
		case parent == "" || isFalse(parent):
			return needlessf("%s is off", row.needs)
		}
	}
	switch {
	case row.read != nil:
		if err := row.read(r, value); !errors.Is(err, ErrUnseen) {
			return err
		}
	case row.verdict == Unsupported && isFalse(value):
		return needlessf("it is off")
	case row.verdict == Unsupported:
		return unsupportedf("%s", row.note)
	}
	return nil
}

// restricts reports whether the value of a row on which access depends does keep somebody out.
func (r *reader) restricts(name, value string) bool {
	switch name {
	case "configuration-snippet":
		return r.snippet.restricts
	case "server-snippet":
		return r.rules.Server.restricts
	case "auth-tls-secret":
		mode, _ := r.value("auth-tls-verify-client")
		return mode != "off"
	}
	return rowOf(name).needs == "" && !isFalse(value)
}

// note keeps the graver of an error and what has been found on an annotation. A value from the ConfigMap is only noted if it closes.
func (r *reader) note(name string, err error) {
	if err == nil {
		return
	}
	found := judge(Prefix+name, rowOf(name).stake, err)
	if _, own := r.value(name); !own {
		if !found.Closes {
			return
		}
		found.Key = name
	}
	if before, ok := r.findings[name]; !ok || found.gravity() > before.gravity() {
		r.findings[name] = found
	}
}

func (r *reader) finish() *Rules {
	rules := &r.rules
	rules.Faults = append(rules.Faults, r.settings.faults...)
	for _, name := range slices.Sorted(maps.Keys(r.findings)) {
		f := r.findings[name]
		own := strings.HasPrefix(f.Key, Prefix)
		if own {
			rules.Findings = append(rules.Findings, f)
		}
		switch {
		case !f.Closes:
			continue
		case own:
			rules.Faults = append(rules.Faults, fmt.Sprintf("the annotation %s cannot be followed: %s", f.Key, f.Note))
		default:
			rules.Faults = append(rules.Faults, fmt.Sprintf("the default for %s in the controller's ConfigMap cannot be followed: %s", f.Key, f.Note))
		}
		rules.ClosesHost = rules.ClosesHost || rowOf(name).forHost
	}
	rules.ForHost = rules.ForHost || rules.ClosesHost
	return rules
}

// Unread says what becomes of an Ingress's annotations for ingress-nginx where they are not translated.
// It returns those that may restrict access, and counts all.
func Unread(annotations map[string]string) (restricting []string, count int) {
	for key := range annotations {
		if strings.HasPrefix(key, Prefix) {
			count++
		}
	}
	if count == 0 {
		return nil, 0
	}
	// Sluice would serve a canary as any other Ingress, without the rules of its main one.
	if canary := strings.TrimSpace(annotations[Prefix+"canary"]); canary != "" && !isFalse(canary) {
		return []string{Prefix + "canary"}, count
	}
	return Read(annotations, Place{Host: "example.com", Path: "/"}, &Settings{}, unseen{}).Restricts, count
}

// HasOtherPrefix reports an access rule that only an ingress-nginx with --annotations-prefix would follow.
func HasOtherPrefix(key string) bool {
	_, name, _ := strings.Cut(key, "/")
	row := rowOf(name)
	return row != nil && row.stake == access && row.needs == "" && !strings.HasPrefix(key, Prefix)
}

type unseen struct{}

func (unseen) Secret(_, _ string) (map[string][]byte, error)    { return nil, ErrUnseen }
func (unseen) ConfigMap(_, _ string) (map[string]string, error) { return nil, ErrUnseen }
