package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGarbageIsAllowedBySizeWithinBounds(t *testing.T) {
	for live, want := range map[uint64]int{0: 50, 32 << 20: 50, 50 << 20: 30, 80 << 20: 20, 1 << 30: 20} {
		assert.Equal(t, want, garbagePercent(live), live)
	}
}
