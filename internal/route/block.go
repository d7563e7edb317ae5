package route

import (
	"cmp"
	"slices"
)

// Block is a building block: one step that a request passes on its way upstream.
type Block struct {
	Name string
	// Priority orders blocks from 0, which sees the request first, to 100.
	Priority int
	Settings BlockSettings
}

// BlockSettings is a pointer to the settings of one kind of block.
type BlockSettings interface {
	// Validate reports the first setting that cannot work.
	Validate() error
}

// BlockKind describes one kind of block to decoders.
type BlockKind struct {
	Name     string
	Priority int
	// Stacks is set where a location's block runs after its host's instead of replacing it.
	Stacks bool
	// New returns the default settings.
	New func() BlockSettings
}

// BlockKinds lists every block, in the order in which they run by default.
func BlockKinds() []BlockKind {
	return []BlockKind{
		{Name: "respond", Priority: 65, New: func() BlockSettings { return newRespond() }},
	}
}

// EffectiveBlocks returns the blocks that a location runs, in order.
func EffectiveBlocks(host, location []Block) []Block {
	var blocks []Block
	for _, b := range host {
		replaced := slices.ContainsFunc(location, func(own Block) bool { return own.Name == b.Name })
		if !replaced || stacks(b.Name) {
			blocks = append(blocks, b)
		}
	}
	blocks = append(blocks, location...)
	slices.SortStableFunc(blocks, func(a, b Block) int { return cmp.Compare(a.Priority, b.Priority) })
	return blocks
}

func stacks(name string) bool {
	return slices.ContainsFunc(BlockKinds(), func(k BlockKind) bool { return k.Name == name && k.Stacks })
}
