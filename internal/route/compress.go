package route

import "errors"

// Compress holds the settings of the compress block.
type Compress struct{}

func newCompress() *Compress { return &Compress{} }

// Validate implements [BlockSettings].
func (*Compress) Validate() error {
	return errors.New("compress is not supported by this version of Sluice")
}
