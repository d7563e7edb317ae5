package wire

import (
	"cmp"
	"log/slog"
	"net/http"
	"runtime/debug"

	"github.com/sluice/sluice/internal/exchange"
)

// ErrPanic ends a request that a panic has broken.
var ErrPanic = &exchange.Error{Status: http.StatusInternalServerError, Type: "proxy_internal_error", Message: "the proxy failed"}

// Recover is deferred, to keep a panic from ending more than its own connection or stream.
func Recover(log *slog.Logger) {
	if value := recover(); value != nil {
		logPanic(log, value)
	}
}

// Contain is [Recover] for a goroutine whose work others wait for. After a panic it calls fail, to tell them.
func Contain(log *slog.Logger, fail func()) {
	if value := recover(); value != nil {
		logPanic(log, value)
		fail()
	}
}

func logPanic(log *slog.Logger, value any) {
	cmp.Or(log, slog.Default()).Error("panic while serving a request", "panic", value, "stack", string(debug.Stack()))
}
