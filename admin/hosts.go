package admin

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/report"
)

// hostPage is a part of the hosts that fit a query. Total counts them all.
type hostPage struct {
	client.List[report.Host]
	Total int `json:"total"`
}

// hostQuery chooses hosts. Its zero value chooses all.
type hostQuery struct {
	name          string
	words         []string
	unhealthy     bool
	offset, limit int
}

func (s *Server) hosts(w http.ResponseWriter, r *http.Request) error {
	query, err := parseHostQuery(r.URL.Query())
	if err != nil {
		return err
	}
	hosts := slices.DeleteFunc(s.options.Proxy.Hosts(), func(h report.Host) bool { return !query.fits(h) })
	page := hosts[min(query.offset, len(hosts)):]
	if query.limit > 0 {
		page = page[:min(query.limit, len(page))]
	}
	return writeJSON(w, http.StatusOK, hostPage{listOf(page), len(hosts)})
}

func parseHostQuery(values url.Values) (q hostQuery, err error) {
	q.name, q.words = strings.ToLower(values.Get("name")), strings.Fields(strings.ToLower(values.Get("search")))
	if q.unhealthy, err = strconv.ParseBool(cmp.Or(values.Get("unhealthy"), "false")); err != nil {
		return q, refuse(badRequest, "unhealthy is true or false")
	}
	if q.offset, err = strconv.Atoi(cmp.Or(values.Get("offset"), "0")); err != nil || q.offset < 0 {
		return q, refuse(badRequest, "offset is a whole number, from 0")
	}
	if values.Has("limit") {
		if q.limit, err = strconv.Atoi(values.Get("limit")); err != nil || q.limit < 1 {
			return q, refuse(badRequest, "limit is a whole number, from 1")
		}
	}
	return q, nil
}

func (q hostQuery) fits(h report.Host) bool {
	if q.name != "" && q.name != h.Name && !slices.Contains(h.Aliases, q.name) || q.unhealthy && !isUnhealthy(h) {
		return false
	}
	if len(q.words) == 0 {
		return true
	}
	text := searchText(h)
	return !slices.ContainsFunc(q.words, func(word string) bool { return !strings.Contains(text, word) })
}

// searchText is all that a host can be found by.
func searchText(h report.Host) string {
	parts := append([]string{h.Name, h.Source.String(), h.Origin}, h.Aliases...)
	for _, location := range h.Locations {
		parts = append(parts, location.Name, location.Origin)
		for _, backend := range location.Backends {
			for _, upstream := range backend.Upstreams {
				parts = append(parts, upstream.Address)
			}
		}
	}
	return strings.ToLower(strings.Join(parts, " "))
}

// isUnhealthy reports whether a host has a fault, an upstream that is down, or a backend without any.
func isUnhealthy(h report.Host) bool {
	isDown := func(u report.Upstream) bool { return !u.Healthy }
	lacks := func(b report.Backend) bool { return len(b.Upstreams) == 0 || slices.ContainsFunc(b.Upstreams, isDown) }
	suffers := func(l report.Location) bool { return l.Fault != "" || slices.ContainsFunc(l.Backends, lacks) }
	return h.Fault != "" || slices.ContainsFunc(h.Locations, suffers)
}
