// Package poison spoils recycled memory in builds with the race detector, so
// that code which keeps borrowed bytes too long fails its tests.
package poison

// Spoil overwrites b in builds with the race detector, and is free in others.
func Spoil(b []byte) {
	if enabled && len(b) > 0 {
		b[0] = 0xdb
		for n := 1; n < len(b); n *= 2 {
			copy(b[n:], b[:n])
		}
	}
}
