package route

import "errors"

// Cache holds the settings of the cache block.
type Cache struct{}

func newCache() *Cache { return &Cache{} }

// Validate implements [BlockSettings].
func (*Cache) Validate() error { return errors.New("cache is not supported by this version of Sluice") }
