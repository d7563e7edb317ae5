package link

import (
	"errors"
	"math"
	"sync/atomic"

	"github.com/libp2p/go-yamux/v5"
)

// maxGrowth is what the windows of a process's streams may have beyond their first 256 KiB.
const maxGrowth = 256 << 20

var errNoBudget = errors.New("the windows of streams have grown as far as they may")

// Budget bounds the memory that stalled streams can hold. The zero value is ready.
type Budget struct{ grown atomic.Int64 }

func (b *Budget) span() (yamux.MemoryManager, error) { return &span{budget: b}, nil }

// span is one stream's share.
type span struct {
	budget *Budget
	// grown is negative once the stream has ended, as a late read may still ask for more.
	grown atomic.Int64
}

// ReserveMemory is asked with the highest priority for a first window, which is always granted.
func (s *span) ReserveMemory(size int, priority uint8) error {
	if priority == math.MaxUint8 {
		return nil
	}
	if s.budget.grown.Add(int64(size)) > maxGrowth || s.grown.Add(int64(size)) < 0 {
		s.budget.grown.Add(-int64(size))
		return errNoBudget
	}
	return nil
}

// ReleaseMemory is never called, as a window does not shrink.
func (*span) ReleaseMemory(int) {}

func (s *span) Done() { s.budget.grown.Add(-max(0, s.grown.Swap(math.MinInt64))) }
