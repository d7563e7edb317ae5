package nginx

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
)

// headerEdits are changes to one side's headers, in the order in which they apply.
type headerEdits []headerEdit

type headerEdit struct {
	route.HeaderChanges

	when *route.When
}

// next returns the changes that can take one more for name, which are those of the last edit where the order allows.
func (e *headerEdits) next(when *route.When, statuses []int, name string) *route.HeaderChanges {
	if n := len(*e); n > 0 {
		last := &(*e)[n-1]
		if last.when == when && slices.Equal(last.Statuses, statuses) && !last.writes(name) {
			return &last.HeaderChanges
		}
	}
	*e = append(*e, headerEdit{route.HeaderChanges{Statuses: statuses, SkipEmpty: true}, when})
	return &(*e)[len(*e)-1].HeaderChanges
}

func (e *headerEdit) writes(name string) bool {
	for _, fields := range []map[string]string{e.Set, e.Add} {
		for other := range fields {
			if strings.EqualFold(other, name) || strings.HasSuffix(name, "*") {
				return true
			}
		}
	}
	return false
}

func (e *headerEdits) remove(when *route.When, statuses []int, name string) error {
	if err := (&route.HeaderChanges{Remove: []string{name}}).Validate(); err != nil {
		return droppedf("%v", err)
	}
	changes := e.next(when, statuses, name)
	changes.Remove = append(changes.Remove, name)
	return nil
}

// write sets a header, or with add puts another of that name beside it.
func (e *headerEdits) write(when *route.When, statuses []int, name, template string, add bool) error {
	if err := (&route.HeaderChanges{Set: map[string]string{name: template}}).Validate(); err != nil {
		return err
	}
	changes := e.next(when, statuses, name)
	fields := &changes.Set
	if add {
		fields = &changes.Add
	}
	if *fields == nil {
		*fields = map[string]string{}
	}
	(*fields)[name] = template
	return nil
}

// successes are the statuses that add_header applies to, unless it says "always".
var successes = []int{200, 201, 204, 206, 301, 302, 303, 304, 307, 308}

// responseHeader never closes a route, as no header of a reply decides who gets it.
func (r *snippetReader) responseHeader(d directive) error {
	var err error
	switch d.name {
	case "add_header":
		err = r.addHeader(d.args)
	case "expires":
		err = r.expires(d.args)
	default:
		err = r.moreHeaders(d.args, d.name == "more_clear_headers", &r.changed)
	}
	if err != nil && asRemark(err).weight == grave {
		return droppedf("%v; it is left out", err)
	}
	return err
}

func (r *snippetReader) addHeader(args []string) error {
	applies := successes
	if len(args) == 3 && args[2] == "always" {
		applies = nil
	} else if len(args) != 2 {
		return errArguments
	}
	if r.authField(args[1]) == "set-cookie" && strings.EqualFold(args[0], "Set-Cookie") {
		return nil // the service's cookies reach the client anyway
	}
	value, err := r.template(args[1])
	if err != nil {
		return err
	}
	// Clients take the last of two types.
	replaces := strings.EqualFold(args[0], "Content-Type") || r.displaces(args[0])
	return r.added.write(r.when, applies, args[0], value, !replaces)
}

// displaces reports whether an add_header is the first in its if of a name that is added outside it too.
// nginx sends only the former, and a browser refuses a reply with two of a CORS header.
func (r *snippetReader) displaces(name string) bool {
	if r.when == nil || strings.EqualFold(name, "Set-Cookie") {
		return false
	}
	for _, edit := range slices.Backward(slices.Concat(cmp.Or(r.place.Server, noSnippet).added, r.added)) {
		if edit.writes(name) {
			return edit.when != r.when
		}
	}
	return false
}

func (r *snippetReader) expires(args []string) error {
	policy := "no-cache"
	var age time.Duration
	switch text := args[0]; {
	case len(args) > 1:
		return errArguments
	case text == "off":
		return nil
	case text == "max":
		policy = "max-age=315360000"
	case text != "epoch" && !strings.HasPrefix(text, "-"):
		if err := duration(&age, strings.TrimPrefix(text, "+")); err != nil {
			return err
		}
		policy = fmt.Sprintf("max-age=%.0f", age.Seconds())
	}
	if err := r.changed.write(r.when, successes, "Cache-Control", policy, false); err != nil {
		return err
	}
	return differsf("it sets Cache-Control, but not Expires")
}

// moreHeaders reads the directives of the headers-more module.
func (r *snippetReader) moreHeaders(args []string, clears bool, edits *headerEdits) error {
	var applies []int
	add := false
	for len(args) > 1 && strings.HasPrefix(args[0], "-") {
		switch option := args[0]; {
		case option == "-a" && edits == &r.changed:
			add, args = true, args[1:]
		case option == "-s" && edits == &r.changed:
			if err := statuses(&applies, args[1], http.StatusContinue); err != nil {
				return err
			}
			args = args[2:]
		default:
			return unsupportedf("the option %.10s is not supported", option)
		}
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		return unsupportedf("an option follows a header: put it first")
	}
	var failed error
	for _, field := range args {
		name, text, _ := strings.Cut(field, ":")
		name, text = strings.TrimSpace(name), strings.TrimSpace(text)
		value, err := r.template(text)
		switch {
		case err != nil:
		case clears || text == "":
			err = edits.remove(r.when, applies, name)
		default:
			err = edits.write(r.when, applies, name, value, add)
		}
		failed = cmp.Or(failed, err)
	}
	return failed
}

// inputHeaders closes the route if it fails, as does proxyHeader: a pod may trust a header that a client could then forge.
func (r *snippetReader) inputHeaders(d directive) error {
	if err := r.moreHeaders(d.args, d.name == "more_clear_input_headers", &r.incoming); err != nil {
		return unsupportedf("%v", err)
	}
	return nil
}

func (r *snippetReader) proxyHeader(d directive) error {
	args := d.args
	if len(args) != 2 {
		return errArguments
	}
	name := args[0]
	switch field := r.authField(args[1]); {
	case r.level == inServer || r.level == inHTTP:
		return ignoredf("ingress-nginx's locations do not inherit it: move it to configuration-snippet")
	case slices.Contains(transportHeaders, strings.ToLower(name)):
		return needlessf("Sluice sets %s itself", name)
	case field != "":
		if r.fromAuth == nil {
			r.fromAuth = map[string]string{}
		}
		r.fromAuth[name] = field
		return nil
	}
	value, err := r.template(args[1])
	switch {
	case err != nil:
		return err
	case strings.EqualFold(name, "Host"):
		r.host = value
		return nil
	}
	key := d.name + " " + strings.ToLower(name)
	again := r.sent[key] && r.level != inAuth
	r.sent[key] = true
	return r.proxied.write(nil, nil, name, value, again)
}

var transportHeaders = []string{"upgrade", "connection", "proxy-connection", "keep-alive", "te", "expect", "content-length", "transfer-encoding"}

// authField returns the header of the authentication service's reply that a value is, if it is just that.
func (r *snippetReader) authField(value string) string {
	if name, ok := strings.CutPrefix(value, "$"); ok {
		return r.authFields[strings.ToLower(strings.Trim(name, "{}"))]
	}
	return ""
}
