package main

import (
	"context"
	"log/slog"
	"math"
	"os"
	"runtime/debug"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// followMemoryLimit keeps Go's limit at nine tenths of the cgroup's, which may
// be resized, until ctx ends. GOMEMLIMIT takes precedence.
func followMemoryLimit(ctx context.Context, log *slog.Logger) {
	switch limit, err := memlimit.Set(memlimit.WithRefreshInterval(ctx, time.Minute)); {
	case err != nil: // as on any system without cgroups
		log.Debug("no memory limit found", "reason", err)
	case limit < math.MaxInt64:
		log.Info("memory is limited", "bytes", limit)
	}
}

// collectSooner suits an ingress controller, whose heap is mostly a cluster's objects. By default
// Go would let garbage grow as large again, on every node. GOGC takes precedence.
func collectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
