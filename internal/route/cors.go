package route

import "errors"

// CORS holds the settings of the cors block.
type CORS struct{}

func newCORS() *CORS { return &CORS{} }

// Validate implements [BlockSettings].
func (*CORS) Validate() error { return errors.New("cors is not supported by this version of Sluice") }
