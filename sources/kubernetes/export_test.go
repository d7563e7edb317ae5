package kubernetes

import "time"

// SetPatience replaces the wait before the local copy is served.
func (s *Source) SetPatience(patience time.Duration) { s.patience = patience }

// SetNamedLimits replaces the bounds on the objects that are watched by name.
func (s *Source) SetNamedLimits(all, perNamespace int) { s.limits = namedLimits{all, perNamespace} }
