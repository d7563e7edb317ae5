package route

import "errors"

// IPFilter admits clients by their address. Deny is looked at first; then, if
// there is an Allow, only those in it pass.
type IPFilter struct {
	Allow Networks `setting:"allow"`
	Deny  Networks `setting:"deny"`
}

func newIPFilter() *IPFilter { return &IPFilter{} }

// Validate implements [BlockSettings].
func (f *IPFilter) Validate() error {
	switch {
	case f.Allow != nil && len(f.Allow) == 0:
		return invalid("allow", `is empty, which could mean everybody or nobody: remove it, or write deny = ["0.0.0.0/0", "::/0"]`)
	case len(f.Allow)+len(f.Deny) == 0:
		return errors.New(`ip_filter would admit everybody: give it allow or deny, such as allow = ["192.0.2.0/24"]`)
	}
	return nil
}
