package route

import "errors"

// BasicAuth holds the settings of the basic_auth block.
type BasicAuth struct{}

func newBasicAuth() *BasicAuth { return &BasicAuth{} }

// Validate implements [BlockSettings].
func (*BasicAuth) Validate() error {
	return errors.New("basic_auth is not supported by this version of Sluice")
}
