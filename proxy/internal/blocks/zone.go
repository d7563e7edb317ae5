package blocks

import (
	"reflect"
	"slices"
	"sync"

	"github.com/sluice/sluice/internal/route"
)

// zones holds the blocks that several places share.
type zones struct {
	mu    sync.Mutex
	named map[zoneName][]*zone // which differ in their settings
}

type zoneName struct {
	tenant          bool
	namespace, name string
}

// zone is one block, which lasts until its last user has closed it.
type zone struct {
	Block
	in       *zones
	name     zoneName
	settings route.BlockSettings
	users    int
}

// join returns the owner's block of that name and those settings, which newBlock
// makes for the first user. A block without a name is not shared.
func (zs *zones) join(name string, settings route.BlockSettings, env Env, newBlock func() (Block, error)) (Block, error) {
	if name == "" {
		return newBlock()
	}
	key := zoneName{env.Tenant, env.Namespace, name}
	zs.mu.Lock()
	defer zs.mu.Unlock()
	for _, z := range zs.named[key] {
		if reflect.DeepEqual(z.settings, settings) {
			z.users++
			return z, nil
		}
	}
	block, err := newBlock()
	if err != nil {
		return nil, err
	}
	if zs.named == nil {
		zs.named = map[zoneName][]*zone{}
	}
	z := &zone{Block: block, in: zs, name: key, settings: settings, users: 1}
	zs.named[key] = append(zs.named[key], z)
	return z, nil
}

// Close gives up one user's part.
func (z *zone) Close() {
	zs := z.in
	zs.mu.Lock()
	defer zs.mu.Unlock()
	if z.users--; z.users > 0 {
		return
	}
	zs.named[z.name] = slices.DeleteFunc(zs.named[z.name], func(other *zone) bool { return other == z })
	if len(zs.named[z.name]) == 0 {
		delete(zs.named, z.name)
	}
	Close(z.Block)
}
