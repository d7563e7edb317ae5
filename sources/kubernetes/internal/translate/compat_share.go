package translate

import (
	"reflect"
	"slices"

	"github.com/sluice/sluice/internal/route"
)

// recentSettings lets locations share equal settings, as the Ingresses of a cluster repeat
// a few annotations. It has the last few that were used of each kind of block.
type recentSettings map[string][]route.BlockSettings

const maxRecent = 8

func (r recentSettings) share(blocks []route.Block) {
	for i, block := range blocks {
		recent := r[block.Name]
		if at := slices.IndexFunc(recent, func(s route.BlockSettings) bool { return reflect.DeepEqual(s, block.Settings) }); at >= 0 {
			blocks[i].Settings = recent[at]
			recent = slices.Delete(recent, at, at+1)
		}
		r[block.Name] = slices.Insert(recent[:min(len(recent), maxRecent-1)], 0, blocks[i].Settings)
	}
}
