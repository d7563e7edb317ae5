package route

import "errors"

// RateLimit holds the settings of the rate_limit block.
type RateLimit struct{}

func newRateLimit() *RateLimit { return &RateLimit{} }

// Validate implements [BlockSettings].
func (*RateLimit) Validate() error {
	return errors.New("rate_limit is not supported by this version of Sluice")
}
