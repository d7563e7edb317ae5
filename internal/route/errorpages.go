package route

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// ErrorPages replaces a location's replies of some statuses, whoever made them, with those of a backend.
type ErrorPages struct {
	Statuses []int `setting:"statuses,required"`
	Backend  BackendID
	// Headers are added to the request for the page, as they are.
	Headers map[string]string `setting:"headers"`
}

// Validate reports the first setting that cannot work.
func (e *ErrorPages) Validate() error {
	if len(e.Statuses) == 0 {
		return invalid("statuses", "is empty: name a status, such as 503")
	}
	for _, status := range e.Statuses {
		if err := checkRange("statuses", status, 300, 599); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		if !httpguts.ValidHeaderFieldName(name) || concernsConnection(name) || strings.EqualFold(name, "host") || strings.EqualFold(name, "expect") {
			return invalid("headers", "cannot set %q: name a header that describes the page, such as \"X-Service\"", name)
		}
		if err := checkFieldValue("headers", e.Headers[name]); err != nil {
			return err
		}
	}
	return nil
}
