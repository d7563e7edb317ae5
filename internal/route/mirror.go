package route

import "errors"

// Mirror holds the settings of the mirror block.
type Mirror struct{}

func newMirror() *Mirror { return &Mirror{} }

// Validate implements [BlockSettings].
func (*Mirror) Validate() error {
	return errors.New("mirror is not supported by this version of Sluice")
}
