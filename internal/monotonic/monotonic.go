// Package monotonic is a clock whose readings fit in one word, so that they can
// be stored atomically, and which costs half of [time.Now].
package monotonic

import "time"

var start = time.Now()

// Now returns the time since the process started. It is never zero.
func Now() time.Duration { return time.Since(start) + 1 }
