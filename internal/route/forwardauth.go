package route

import "errors"

// ForwardAuth holds the settings of the forward_auth block.
type ForwardAuth struct{}

func newForwardAuth() *ForwardAuth { return &ForwardAuth{} }

// Validate implements [BlockSettings].
func (*ForwardAuth) Validate() error {
	return errors.New("forward_auth is not supported by this version of Sluice")
}
