package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	tidyEvery = 2 * time.Second
	// mostTicksBetween spaces the collections of a process whose memory keeps coming back.
	mostTicksBetween = 64
	worthTidying     = 4 << 20
	quietBelow       = 1 << 20 // bytes allocated in a tick
)

// memoryUse is in bytes.
type memoryUse struct{ held, allocated uint64 }

func readMemoryUse() memoryUse {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(samples)
	return memoryUse{held: samples[0].Value.Uint64() - samples[1].Value.Uint64(), allocated: samples[2].Value.Uint64()}
}

// tidier decides when to collect. Only a collection shrinks the stacks of idle connections and frees
// pooled buffers, and Go starts one for new garbage, of which a warm proxy makes next to none.
type tidier struct {
	last memoryUse
	// floor is the least that was held since the last collection.
	floor       uint64
	ticks, wait int
}

// due is called each tick. It is true once memory has grown by a quarter, and then stopped growing.
func (t *tidier) due(now memoryUse) bool {
	quiet := now.allocated-t.last.allocated < quietBelow
	t.last, t.floor = now, min(t.floor, now.held)
	if t.ticks++; t.ticks > 2*mostTicksBetween {
		t.wait = 0
	}
	if !quiet || now.held-t.floor < max(worthTidying, now.held/4) || t.ticks < t.wait {
		return false
	}
	t.floor, t.ticks, t.wait = now.held, 0, min(2*t.wait+2, mostTicksBetween)
	return true
}

// tidyMemory gives memory back to the system after a burst, until ctx ends.
func tidyMemory(ctx context.Context) {
	t := tidier{last: readMemoryUse()}
	t.floor = t.last.held
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if t.due(readMemoryUse()) {
			// A pool lets go of its contents only at the second, and a stack is halved by each.
			debug.FreeOSMemory()
			debug.FreeOSMemory()
			t.floor = readMemoryUse().held
		}
	}
}
