package route

// Throttle slows the body of each reply to Rate bytes a second, once After bytes have been sent.
type Throttle struct {
	Rate  Size `setting:"rate,required"`
	After Size `setting:"after"`
}

func newThrottle() *Throttle { return &Throttle{} }

// Validate implements [BlockSettings].
func (t *Throttle) Validate() error {
	switch {
	case t.Rate <= 0:
		return invalid("rate", `must be at least one byte a second, such as "500KiB": for no limit, remove the block`)
	case t.After < 0:
		return invalid("after", "cannot be negative")
	}
	return nil
}
