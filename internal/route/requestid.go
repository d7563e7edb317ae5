package route

// RequestID gives each request an id, which upstreams, the client and the log all see.
type RequestID struct {
	Header string `setting:"header"`
	// Quiet keeps the id out of the reply.
	Quiet bool `setting:"quiet"`
}

func newRequestID() *RequestID { return &RequestID{Header: "X-Request-Id"} }

// Validate implements [BlockSettings].
func (r *RequestID) Validate() error { return checkEditableField("header", r.Header) }
