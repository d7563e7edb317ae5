package route

import "math"

// BodyLimit bounds the body of a request, and can read all of it before an upstream is asked.
type BodyLimit struct {
	Max    Size `setting:"max"`
	Buffer bool `setting:"buffer"`
}

// NoBodyLimit is the Max of a block that only buffers.
const NoBodyLimit Size = math.MaxInt64

func newBodyLimit() *BodyLimit { return &BodyLimit{Max: NoBodyLimit} }

// Validate implements [BlockSettings].
func (b *BodyLimit) Validate() error {
	switch {
	case b.Max <= 0:
		// Zero means "no limit" to some and "no body" to others.
		return invalid("max", `must be at least one byte, such as "10MiB": for no limit, leave it out`)
	case b.Max == NoBodyLimit && !b.Buffer:
		return invalid("max", `is needed unless buffer = true: add a size, such as max = "10MiB"`)
	}
	return nil
}
