package route

import (
	"bytes"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// Size is a number of bytes, written as "10MiB", "10MB" or a number.
type Size int64

// Units of size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	// A comma is refused, as it is a decimal mark to some and a separator to others.
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64/2 || bytes.ContainsRune(text, ',') {
		return fmt.Errorf(`%q is not a size such as "512KiB", "10MB" or a number of bytes`, text)
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(s)) }
