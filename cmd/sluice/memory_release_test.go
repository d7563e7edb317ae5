package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMemoryIsTidiedAfterABurstAndRarelyIfItKeepsComingBack(t *testing.T) {
	const mib = 1 << 20
	tidy := tidier{floor: 20 * mib}
	assert.False(t, tidy.due(memoryUse{held: 22 * mib}), "little has been added")
	assert.False(t, tidy.due(memoryUse{held: 60 * mib, allocated: 40 * mib}), "the burst is not over")
	assert.True(t, tidy.due(memoryUse{held: 60 * mib, allocated: 40 * mib}))
	for range 1000 {
		assert.False(t, tidy.due(memoryUse{held: 60 * mib, allocated: 40 * mib}), "what is left is in use")
	}

	collections := 0
	for range 1000 {
		if tidy.floor = 20 * mib; tidy.due(memoryUse{held: 60 * mib, allocated: 40 * mib}) {
			collections++
		}
	}
	assert.InDelta(t, 1000/mostTicksBetween, collections, 6)
}
