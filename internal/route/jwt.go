package route

import "errors"

// JWT holds the settings of the jwt block.
type JWT struct{}

func newJWT() *JWT { return &JWT{} }

// Validate implements [BlockSettings].
func (*JWT) Validate() error { return errors.New("jwt is not supported by this version of Sluice") }
