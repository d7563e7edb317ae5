// Package contact remembers when a source could last be reached.
package contact

import (
	"sync"
	"time"
)

// Record gives the LastContact of a source that holds a connection open. Its zero value has had none.
type Record struct {
	mu   sync.Mutex
	open bool
	last time.Time
}

// Set records whether the source can be reached now.
func (r *Record) Set(open bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open {
		r.last = time.Now()
	}
	r.open = open
}

// Last returns the present time while the source can be reached, and else when that ended.
func (r *Record) Last() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open {
		return time.Now()
	}
	return r.last
}
