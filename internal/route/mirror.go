package route

import (
	"cmp"
	"path/filepath"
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
	return cmp.Or(checkRange("max_in_flight", m.MaxInFlight, 1, 10_000), checkPositive("timeout", m.Timeout))
}
