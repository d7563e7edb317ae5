package kubernetes

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSegmentsStayFewAndAreSeldomRewritten(t *testing.T) {
	const commits = 20_000
	for name, weight := range map[string]func(*rand.Rand, int) int{
		"equal":     func(*rand.Rand, int) int { return recentSize },
		"shrinking": func(_ *rand.Rand, i int) int { return recentSize + 10*(commits-i) },
		"random":    func(r *rand.Rand, _ int) int { return recentSize << r.IntN(8) },
	} {
		var h head
		var written, rewritten, most int
		random := rand.New(rand.NewPCG(1, 2))
		for i := range commits {
			g := segment{ID: strconv.Itoa(i), Weight: weight(random, i)}
			h.Segments, written = append(h.Segments, g), written+g.Weight
			if inputs, due := planCompaction(&h); due {
				merged := segment{ID: g.ID + "m"}
				for _, input := range inputs {
					merged.Weight += input.Weight
				}
				h.Segments = append(slices.DeleteFunc(h.Segments, func(g segment) bool { return slices.Contains(inputs, g) }), merged)
				rewritten += merged.Weight
			}
			most = max(most, len(h.Segments))
		}
		assert.LessOrEqual(t, most, 15, name)
		assert.Less(t, rewritten, 15*written, name)
	}
}

func TestADeletionWeighsWhatItFrees(t *testing.T) {
	base := segment{ID: "base", Weight: 900 << 10}
	_, due := planCompaction(&head{Segments: []segment{base}, Recent: []record{{Deleted: true, Frees: 100}}})
	assert.False(t, due)
	inputs, due := planCompaction(&head{Segments: []segment{base}, Recent: []record{{Deleted: true, Frees: 800 << 10}}})
	assert.True(t, due)
	assert.Equal(t, []segment{base}, inputs)
}
