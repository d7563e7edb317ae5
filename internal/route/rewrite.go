package route

import "errors"

// Rewrite holds the settings of the rewrite block.
type Rewrite struct{}

func newRewrite() *Rewrite { return &Rewrite{} }

// Validate implements [BlockSettings].
func (*Rewrite) Validate() error {
	return errors.New("rewrite is not supported by this version of Sluice")
}
