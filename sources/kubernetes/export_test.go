package kubernetes

import "time"

// SetPatience replaces the wait before the local copy is served.
func (s *Source) SetPatience(patience time.Duration) { s.patience = patience }
