package route

import "errors"

// RequestID holds the settings of the request_id block.
type RequestID struct{}

func newRequestID() *RequestID { return &RequestID{} }

// Validate implements [BlockSettings].
func (*RequestID) Validate() error {
	return errors.New("request_id is not supported by this version of Sluice")
}
