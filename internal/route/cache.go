package route

import (
	"cmp"
	"time"
)

// Cache keeps replies in memory, as a shared cache does (RFC 9111).
type Cache struct {
	MaxSize Size `setting:"max_size"`
	// MaxEntrySize is the largest body that is kept. Zero is a quarter of MaxSize.
	MaxEntrySize Size `setting:"max_entry_size"`
	// These three stand in for what a reply does not say itself.
	TTL                  time.Duration `setting:"ttl"`
	StaleWhileRevalidate time.Duration `setting:"stale_while_revalidate"`
	StaleIfError         time.Duration `setting:"stale_if_error"`
	// MaxWait is how long requests wait for the reply to another.
	MaxWait time.Duration `setting:"max_wait"`
}

func newCache() *Cache { return &Cache{MaxSize: 64 * MiB, MaxWait: 5 * time.Second} }

// Validate implements [BlockSettings].
func (c *Cache) Validate() error {
	switch {
	case c.MaxSize < 4*KiB:
		return invalid("max_size", `must be at least "4KiB"`)
	case c.MaxEntrySize > c.MaxSize:
		return invalid("max_entry_size", "cannot be more than max_size, which is %v", c.MaxSize)
	}
	return cmp.Or(
		checkCacheSpan("ttl", c.TTL),
		checkCacheSpan("stale_while_revalidate", c.StaleWhileRevalidate),
		checkCacheSpan("stale_if_error", c.StaleIfError),
		checkPositive("max_wait", c.MaxWait),
	)
}

// checkCacheSpan keeps sums of ages from overflowing.
func checkCacheSpan(setting string, d time.Duration) error {
	if d > 10*365*24*time.Hour {
		return invalid(setting, `must be at most ten years, "87600h"`)
	}
	return nil
}
