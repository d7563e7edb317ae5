package admin

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/manifest"
)

// entityTag matches one member of a list, in which a tag may hold commas.
var entityTag = regexp.MustCompile(`(W/)?"[^"]*"|[^,\s]+`)

// versionsIn returns the versions that a conditional field names, or "*" for any. It is nil only without the field.
func versionsIn(lines []string) []string {
	if lines == nil {
		return nil
	}
	list := strings.Join(lines, ",")
	if list == "*" {
		return []string{"*"}
	}
	versions := []string{}
	for _, tag := range entityTag.FindAllString(list, -1) {
		// A weak tag keeps its prefix, and so never matches (RFC 9110 §13.1.1). Quotes may be missing, as shells take them.
		version := strings.Trim(tag, `"`)
		if _, err := strconv.ParseUint(version, 10, 64); err == nil {
			versions = append(versions, version)
		}
	}
	return versions
}

func writeOptions(r *http.Request) (options manifest.Options, err error) {
	if query := r.URL.Query(); query.Has("dryRun") {
		if options.DryRun, err = strconv.ParseBool(query.Get("dryRun")); err != nil {
			return options, refuse(badRequest, "dryRun is true or false")
		}
	}
	options.IfMatch = versionsIn(r.Header.Values("If-Match"))
	for _, line := range r.Header.Values("If-None-Match") {
		if options.IfAbsent = line == "*"; !options.IfAbsent {
			return options, refuse(badRequest, `in a write, If-None-Match can only be "*"`)
		}
	}
	return options, nil
}
