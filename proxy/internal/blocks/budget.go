package blocks

import (
	"sync/atomic"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/password"
)

// Budgets are shared by all blocks, so that no setting can make the process hold more.
type Budgets struct {
	Cache, BufferMemory, BufferDisk, Mirror, Compress Budget
	// hashing is the CPU time for passwords.
	hashing password.Gate
}

// Resize sets the limits. What is already held beyond one stays until it is given back.
func (b *Budgets) Resize(limits route.Budgets) {
	b.Cache.limit.Store(int64(limits.Cache))
	b.BufferMemory.limit.Store(int64(limits.BufferMemory))
	b.BufferDisk.limit.Store(int64(limits.BufferDisk))
	b.Mirror.limit.Store(int64(limits.Mirror))
	b.Compress.limit.Store(int64(limits.Compress))
}

// Budget is a number of bytes to draw on.
type Budget struct {
	limit, used atomic.Int64
}

// Take reserves n bytes, and reports whether there were that many.
func (b *Budget) Take(n int64) bool {
	for {
		used := b.used.Load()
		if used+n > b.limit.Load() {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// Give returns bytes that were taken.
func (b *Budget) Give(n int64) { b.used.Add(-n) }

// Usage returns the bytes in use, and the limit.
func (b *Budget) Usage() (used, limit int64) { return b.used.Load(), b.limit.Load() }
