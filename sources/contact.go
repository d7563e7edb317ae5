package sources

import (
	"sync"
	"time"
)

// Contact gives the LastContact of a source that holds a connection open. Its zero value has had none.
type Contact struct {
	mu   sync.Mutex
	open bool
	last time.Time
}

// Set records whether the source can be reached now.
func (c *Contact) Set(open bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open {
		c.last = time.Now()
	}
	c.open = open
}

// Last returns the present time while the source can be reached, and else when that ended.
func (c *Contact) Last() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open {
		return time.Now()
	}
	return c.last
}
