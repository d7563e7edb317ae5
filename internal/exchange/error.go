package exchange

import (
	"errors"
	"net/http"
	"strconv"
)

// Error is a reply that Sluice makes itself, because it cannot serve a request.
type Error struct {
	Status int
	// Type is the error type of RFC 9209 §2.3.
	Type string
	// Message is shown to the client, so it names nothing internal.
	Message string
	// Cause is for the operator's log.
	Cause error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Message
	}
	return e.Message + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// Refuse returns the error for a request that is itself at fault.
func Refuse(status int, message string) *Error {
	return &Error{Status: status, Type: "http_request_error", Message: message}
}

// BadRequest returns the error for a malformed request.
func BadRequest(message string) *Error { return Refuse(http.StatusBadRequest, message) }

// StatusClientGone is logged, as by nginx, for a client that left before its reply.
const StatusClientGone = 499

// The ways in which a client fails to finish its part.
var (
	ErrClientGone    = Refuse(StatusClientGone, "the client closed the connection")
	ErrUploadStalled = Refuse(http.StatusRequestTimeout, "the request's body stopped arriving")
	ErrUploadStopped = Refuse(http.StatusRequestTimeout, "the request's body was no longer waited for")
)

// Fail replaces the response with the rendering of err.
func (ex *Exchange) Fail(err error) {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		failure = &Error{Status: http.StatusInternalServerError, Type: "proxy_internal_error", Message: "the proxy failed", Cause: err}
	}
	ex.Failure = failure
	response := &ex.Response
	response.Reset()
	response.Header.Add("Content-Type", "text/plain; charset=utf-8")
	response.Header.Add("X-Content-Type-Options", "nosniff")
	response.Header.Add("Proxy-Status", "sluice; error="+failure.Type)
	response.SetStatic(failure.Status, []byte(strconv.Itoa(failure.Status)+" "+http.StatusText(failure.Status)+": "+failure.Message+"\n"))
	ex.stamp()
}
