package route

import "errors"

// Redirect holds the settings of the redirect block.
type Redirect struct{}

func newRedirect() *Redirect { return &Redirect{} }

// Validate implements [BlockSettings].
func (*Redirect) Validate() error {
	return errors.New("redirect is not supported by this version of Sluice")
}
