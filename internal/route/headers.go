package route

import "errors"

// Headers holds the settings of the headers block.
type Headers struct{}

func newHeaders() *Headers { return &Headers{} }

// Validate implements [BlockSettings].
func (*Headers) Validate() error {
	return errors.New("headers is not supported by this version of Sluice")
}
