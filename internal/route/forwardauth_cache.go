package route

import (
	"maps"
	"slices"
	"strconv"
	"time"
)

const anyStatus = "any"

// AuthCache remembers the answers of an authentication service.
type AuthCache struct {
	// Key is a template for all that an answer depends on, beside the URL that is asked.
	Key string `setting:"key,required"`
	// For says how long, by a status such as "200" or by "any".
	For map[string]time.Duration `setting:"for,required"`
}

// Lifetime returns how long an answer is remembered, which may be not at all.
func (c *AuthCache) Lifetime(status int) time.Duration {
	if lifetime, listed := c.For[strconv.Itoa(status)]; listed {
		return lifetime
	}
	return c.For[anyStatus]
}

// Validate reports the first setting that cannot work.
func (c *AuthCache) Validate() error {
	switch {
	case c.Key == "":
		return invalid("key", `must hold all that the service's answer depends on, such as "{header:Authorization}"`)
	case len(c.For) == 0:
		return invalid("for", `needs a time for at least one status, such as { 200 = "1m" }`)
	}
	for _, name := range slices.Sorted(maps.Keys(c.For)) {
		if status, _ := strconv.Atoi(name); name != anyStatus && (len(name) != 3 || status < 200 || status > 599) {
			return invalid("for", `names %q, which is neither a status from 200 to 599 nor "any"`, name)
		}
	}
	return checkPlaceholderCount("key", c.Key)
}
