package route

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"
)

// Mirror sends copies of requests to another upstream, and discards its replies.
type Mirror struct {
	Upstream string  `setting:"upstream,required"`
	Percent  float64 `setting:"percent"`
	// MaxBody is the largest body that is copied.
	MaxBody     Size `setting:"max_body"`
	MaxInFlight int  `setting:"max_in_flight"`
	// Timeout bounds the whole of a copy's exchange.
	Timeout time.Duration `setting:"timeout"`
	// Host and Path are templates for the copy's Host and its whole target. Empty ones change nothing.
	Host     string `setting:"host"`
	Path     string `setting:"path"`
	SkipBody bool   `setting:"skip_body"`
}

func newMirror() *Mirror {
	return &Mirror{Percent: 100, MaxBody: MiB, MaxInFlight: 256, Timeout: 10 * time.Second}
}

// Validate implements [BlockSettings].
func (m *Mirror) Validate() error {
	switch upstream, err := ParseUpstream(m.Upstream); {
	case err != nil:
		return invalid("upstream", "is not valid: %v", err)
	case upstream.Unix && !filepath.IsAbs(upstream.Address):
		return invalid("upstream", `must give the whole path of a socket, such as "unix:/run/app.sock"`)
	case m.Percent < 0 || m.Percent > 100:
		return invalid("percent", "must be from 0 to 100, not %v", m.Percent)
	}
	return cmp.Or(checkRange("max_in_flight", m.MaxInFlight, 1, 10_000), checkPositive("timeout", m.Timeout), m.checkTemplates())
}

// Target returns the templates for the path and the query of a copy.
func (m *Mirror) Target() (path, query string) { return splitTarget(m.Path) }

func (m *Mirror) checkTemplates() error {
	path, _ := m.Target()
	if m.Path != "" && path == "" || strings.Contains(m.Path, "#") {
		return invalid("path", `must be a path with an optional query, such as "/shadow{uri}"`)
	}
	err := cmp.Or(checkURLText("path", m.Path), checkPathTemplate("path", path))
	if err == nil && m.Host != "" {
		err = checkHostTemplate("host", m.Host)
	}
	return err
}

// CheckCaptures implements [CaptureUser].
func (m *Mirror) CheckCaptures(available []string) error {
	return cmp.Or(checkPlaceholders("host", m.Host, available), checkPlaceholders("path", m.Path, available))
}
