package route

import "errors"

// BodyLimit holds the settings of the body_limit block.
type BodyLimit struct{}

func newBodyLimit() *BodyLimit { return &BodyLimit{} }

// Validate implements [BlockSettings].
func (*BodyLimit) Validate() error {
	return errors.New("body_limit is not supported by this version of Sluice")
}
