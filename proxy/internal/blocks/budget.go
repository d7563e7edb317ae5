package blocks

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/password"
)

// Budgets are shared by all blocks, so that no setting can make the process hold more.
type Budgets struct {
	cache, bufferMemory, bufferDisk, mirror, compress, rateLimit, providers Budget
	// hashing is the CPU time for passwords.
	hashing password.Gate
	// zones are the limits that count across places.
	zones zones

	// shares has a weak.Pointer[Budgets] for each namespace. A share outlives its
	// blocks while their requests hold bytes, so the collector says when it has ended.
	shares sync.Map
}

// All returns the budgets under the names of their settings.
func (b *Budgets) All() map[string]*Budget {
	return map[string]*Budget{
		"cache": &b.cache, "buffer_memory": &b.bufferMemory, "buffer_disk": &b.bufferDisk, "mirror": &b.mirror,
		"compress": &b.compress, "rate_limit": &b.rateLimit, "providers": &b.providers,
	}
}

// Resize sets the limits. What is already held beyond one stays until it is given back.
func (b *Budgets) Resize(limits route.Budgets) {
	limits = limits.Within(route.Size(debug.SetMemoryLimit(-1)))
	b.cache.limit.Store(int64(limits.Cache))
	b.bufferMemory.limit.Store(int64(limits.BufferMemory))
	b.bufferDisk.limit.Store(int64(limits.BufferDisk))
	b.mirror.limit.Store(int64(limits.Mirror))
	b.compress.limit.Store(int64(limits.Compress))
	b.rateLimit.limit.Store(int64(limits.RateLimit))
	b.providers.limit.Store(int64(limits.Providers))
}

// shareOf returns what all blocks of a namespace draw on. Calls must not overlap.
func (b *Budgets) shareOf(namespace string) *Budgets {
	if known, ok := b.shares.Load(namespace); ok {
		if share := known.(weak.Pointer[Budgets]).Value(); share != nil {
			return share
		}
	}
	share, wholes := &Budgets{hashing: password.Gate{Within: &b.hashing}}, b.All()
	for name, budget := range share.All() {
		budget.whole = wholes[name]
	}
	pointer := weak.Make(share)
	b.shares.Store(namespace, pointer)
	runtime.AddCleanup(share, func(namespace string) { b.shares.CompareAndDelete(namespace, pointer) }, namespace)
	return share
}

// Budget is a number of bytes to draw on.
type Budget struct {
	limit, used atomic.Int64
	// whole is set for a share. Its limit is half of what the others leave, so
	// that there is always room for one more, without a count of who may come.
	whole *Budget
}

// Take reserves n bytes, and reports whether there were that many.
func (b *Budget) Take(n int64) bool {
	for {
		used, limit := b.Usage()
		if n > limit-used {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			break
		}
	}
	if b.whole != nil && !b.whole.Take(n) {
		b.used.Add(-n)
		return false
	}
	return true
}

// Give returns bytes that were taken.
func (b *Budget) Give(n int64) {
	if b.whole != nil {
		b.whole.Give(n)
	}
	b.used.Add(-n)
}

// Usage returns the bytes in use, and the limit.
func (b *Budget) Usage() (used, limit int64) {
	used = b.used.Load()
	if b.whole == nil {
		return used, b.limit.Load()
	}
	usedByAll, limit := b.whole.Usage()
	return used, max(0, limit-max(0, usedByAll-used)) / 2
}
