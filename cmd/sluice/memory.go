package main

import (
	"context"
	"log/slog"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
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

// collectSooner suits an ingress controller, whose heap is mostly a cluster's objects. By default Go would
// let garbage grow as large again, on every node. It runs until ctx ends, unless GOGC is set.
func collectSooner(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for current := 0; ; {
		metrics.Read(live)
		if percent := garbagePercent(live[0].Value.Uint64()); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

// garbagePercent allows 16 MiB of garbage, but from a fifth to half of the live heap.
// It goes in steps, as each change stops the world.
func garbagePercent(live uint64) int {
	const allowance, step = 16 << 20, 5
	return int(min(max(100*allowance/max(live, 1)/step*step, 20), 50))
}
