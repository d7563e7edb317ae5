package admin

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/sluice/sluice/admin/client"
	"github.com/sluice/sluice/internal/ingressbuilder"
	"github.com/sluice/sluice/internal/manifest"
	"github.com/sluice/sluice/internal/rollout"
)

const jsonType = "application/json"

// The codes that HTTP adds to those of manifests.
const (
	badRequest       manifest.Code = "BAD_REQUEST"
	unauthorized     manifest.Code = "UNAUTHORIZED"
	forbidden        manifest.Code = "FORBIDDEN"
	methodNotAllowed manifest.Code = "METHOD_NOT_ALLOWED"
	tooLarge         manifest.Code = "TOO_LARGE"
	tooManyStreams   manifest.Code = "TOO_MANY_STREAMS"
	internalError    manifest.Code = "INTERNAL_ERROR"
)

func statusOf(code manifest.Code) int {
	switch code {
	case badRequest:
		return http.StatusBadRequest
	case unauthorized:
		return http.StatusUnauthorized
	case forbidden:
		return http.StatusForbidden
	case manifest.NotFound:
		return http.StatusNotFound
	case methodNotAllowed:
		return http.StatusMethodNotAllowed
	case manifest.Conflict, manifest.NameTaken, manifest.InUse, manifest.Unreadable, ingressbuilder.OverrideDropped,
		rollout.InProgress, rollout.LastEnabledGroup, rollout.WrongStrategy, rollout.OperationFailed:
		return http.StatusConflict
	case manifest.PreconditionFailed:
		return http.StatusPreconditionFailed
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case tooManyStreams:
		return http.StatusTooManyRequests
	case internalError:
		return http.StatusInternalServerError
	case manifest.NotSupported:
		return http.StatusNotImplemented
	case manifest.Unavailable, rollout.ClusterUnavailable:
		return http.StatusServiceUnavailable
	default:
		return http.StatusUnprocessableEntity
	}
}

func refuse(code manifest.Code, format string, args ...any) error {
	return manifest.Errorf(code, "", format, args...)
}

// handle is a handler that returns an error only if it has written nothing.
type handle func(http.ResponseWriter, *http.Request) error

func (h handle) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	refusal, ok := errors.AsType[*manifest.Error](err)
	if !ok {
		refusal = manifest.Errorf(internalError, "", "%v", err)
	}
	switch refusal.Code {
	case unauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="sluice"`)
	case manifest.Unavailable, tooManyStreams:
		w.Header().Set("Retry-After", "1")
	}
	_ = writeJSON(w, statusOf(refusal.Code), struct { // it holds only text and whole numbers
		Error client.Error `json:"error"`
	}{client.Error{Code: string(refusal.Code), Message: refusal.Error(), Details: refusal.Details}})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) error {
	data, err := json.Marshal(body)
	if err == nil {
		write(w, status, jsonType, append(data, '\n'))
	}
	return err
}

func write(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has left
}
