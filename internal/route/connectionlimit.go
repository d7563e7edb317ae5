package route

import "cmp"

// ConnectionLimit admits Max requests at once, for every value of Key. One lasts until its reply or its tunnel ends.
type ConnectionLimit struct {
	Max int          `setting:"max,required"`
	Key RateLimitKey `setting:"key"`
	// Status, Exempt and Zone are as in [RateLimit].
	Status int      `setting:"status"`
	Exempt Networks `setting:"exempt"`
	Zone   string   `setting:"zone"`
}

func newConnectionLimit() *ConnectionLimit { return &ConnectionLimit{} }

// Validate implements [BlockSettings].
func (c *ConnectionLimit) Validate() error {
	return cmp.Or(checkRange("max", c.Max, 1, maxRateLimitRequests), checkLimit(c.Key, c.Status))
}
