package wire

import (
	"sync"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/poison"
)

// Buffer sizes: bytes pass through a large one, and a few that must wait are kept in a small one.
const (
	SmallBuffer = 4 << 10
	LargeBuffer = exchange.MaxHeadSize
)

var (
	smallBuffers = sync.Pool{New: func() any { return new([SmallBuffer]byte) }}
	largeBuffers = sync.Pool{New: func() any { return new([LargeBuffer]byte) }}
)

// GetBuffer returns an empty buffer with room for size bytes, up to [LargeBuffer].
func GetBuffer(size int) []byte {
	if size <= SmallBuffer {
		return smallBuffers.Get().(*[SmallBuffer]byte)[:0]
	}
	return largeBuffers.Get().(*[LargeBuffer]byte)[:0]
}

// PutBuffer recycles a buffer. It ignores one that is nil, or that append has replaced.
func PutBuffer(b []byte) {
	b = b[:cap(b)]
	poison.Spoil(b)
	switch len(b) {
	case SmallBuffer:
		smallBuffers.Put((*[SmallBuffer]byte)(b))
	case LargeBuffer:
		largeBuffers.Put((*[LargeBuffer]byte)(b))
	}
}
