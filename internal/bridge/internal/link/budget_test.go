package link

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWindowsGrowOnlyWithinTheBudget(t *testing.T) {
	const growth = 128
	var budget Budget
	first, second := &span{budget: &budget}, &span{budget: &budget}
	require.NoError(t, first.ReserveMemory(maxGrowth, growth))
	assert.ErrorIs(t, second.ReserveMemory(1, growth), errNoBudget)
	assert.NoError(t, second.ReserveMemory(256<<10, math.MaxUint8), "a first window")

	first.Done()
	first.Done()
	assert.ErrorIs(t, first.ReserveMemory(1, growth), errNoBudget, "a late read")
	assert.NoError(t, second.ReserveMemory(maxGrowth, growth))
	second.Done()
	assert.Zero(t, budget.grown.Load())
}
