package route

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Headers changes the fields of a request and of its reply.
type Headers struct {
	Request  HeaderChanges `setting:"request"`
	Response HeaderChanges `setting:"response"`
	When     *When         `setting:"when"`
}

// HeaderChanges apply in the order Remove, Set, Add. Values are templates, which are
// expanded before any of that. As they often hold tokens, errors do not show them.
type HeaderChanges struct {
	// Remove holds names, and beginnings of names followed by "*".
	Remove []string          `setting:"remove"`
	Set    map[string]string `setting:"set,secret"`
	Add    map[string]string `setting:"add,secret"`
	// Statuses, if there are any, are those of the replies that are changed.
	Statuses []int `setting:"statuses"`
	// SkipEmpty sends no field whose value expands to nothing.
	SkipEmpty bool `setting:"skip_empty"`
	// DropUnderscores removes every field of a request that has "_" in its name.
	DropUnderscores bool `setting:"drop_underscores"`
}

func newHeaders() *Headers { return &Headers{} }

// Validate implements [BlockSettings].
func (h *Headers) Validate() error {
	switch {
	case h.Request.Empty() && h.Response.Empty():
		return errors.New("headers would change nothing: give it a request or a response block with set, add or remove")
	case len(h.Request.Statuses) > 0:
		return invalid("request", "cannot have statuses, which only replies have: move them to response")
	case h.Response.DropUnderscores:
		return invalid("response", "cannot have drop_underscores: move it to request")
	}
	return cmp.Or(h.Request.Validate(), h.Response.Validate(), h.When.Validate())
}

// CheckCaptures implements [CaptureUser].
func (h *Headers) CheckCaptures(available []string) error {
	available, err := h.When.captures(available)
	if err != nil {
		return err
	}
	for _, fields := range []map[string]string{h.Request.Set, h.Request.Add, h.Response.Set, h.Response.Add} {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if err := checkPlaceholders(name, fields[name], available); err != nil {
				return err
			}
		}
	}
	return nil
}

// Empty reports that there is nothing to change.
func (c *HeaderChanges) Empty() bool {
	return len(c.Remove)+len(c.Set)+len(c.Add) == 0 && !c.DropUnderscores
}

// Validate reports the first setting that cannot work.
func (c *HeaderChanges) Validate() error {
	for _, status := range c.Statuses {
		if err := checkRange("statuses", status, 100, 599); err != nil {
			return err
		}
	}
	for _, name := range c.Remove {
		if start, ok := strings.CutSuffix(name, "*"); ok && start != "" {
			name = start + "x" // a name that it stands for
		}
		if err := checkEditableField("remove", name); err != nil {
			return err
		}
	}
	return cmp.Or(checkHeaderMap("set", c.Set), checkHeaderMap("add", c.Add))
}

func checkHeaderMap(setting string, fields map[string]string) error {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if err := cmp.Or(checkEditableField(setting, name), checkFieldValue(setting, fields[name])); err != nil {
			return err
		}
		if seen[strings.ToLower(name)] {
			return invalid(setting, "names %s twice, as case does not matter: keep one", name)
		}
		seen[strings.ToLower(name)] = true
	}
	return checkPlaceholderCount(setting, slices.Collect(maps.Values(fields))...)
}

// checkEditableField accepts the name of a field that a block may write or remove.
func checkEditableField(setting, name string) error {
	if !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, "*") {
		return invalid(setting, `holds %q, which is not the name of a header, such as "X-Team"`, name)
	}
	if strings.EqualFold(name, "Host") {
		return invalid(setting, `cannot name Host: use rewrite { host = "…" }`)
	}
	return checkEndToEndField(setting, name)
}

// checkEndToEndField refuses the fields that belong to the transports, and so are not for blocks.
func checkEndToEndField(setting, name string) error {
	switch strings.ToLower(name) {
	case "content-length", "transfer-encoding", "trailer", "expect":
		return invalid(setting, "cannot name %s, which says how the body is sent: Sluice frames each message itself", name)
	case "connection", "keep-alive", "proxy-connection", "proxy-authenticate", "proxy-authorization", "te", "upgrade":
		return invalid(setting, "cannot name %s, which concerns one hop only: Sluice manages its connections itself, WebSockets included", name)
	}
	return nil
}
