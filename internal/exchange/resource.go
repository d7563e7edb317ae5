package exchange

// Resource is something that a handler holds while the reply is being sent.
type Resource interface {
	Release()
}

// Hold keeps r until the reply has been sent or abandoned.
func (ex *Exchange) Hold(r Resource) { ex.held = append(ex.held, r) }

// Release lets go of all that is held, newest first. Neither body may be read after it.
func (ex *Exchange) Release() { ex.releaseTo(0) }

func (ex *Exchange) releaseTo(mark Mark) {
	for len(ex.held) > int(mark) {
		last := len(ex.held) - 1
		r := ex.held[last]
		ex.held[last], ex.held = nil, ex.held[:last]
		r.Release()
	}
}

// Mark is a point in an exchange's life, for [Exchange.DropResponse].
type Mark int

// Mark is called before the handler whose response may be dropped.
func (ex *Exchange) Mark() Mark { return Mark(len(ex.held)) }

// DropResponse gives up the response, with all that has been held since mark.
func (ex *Exchange) DropResponse(mark Mark) {
	// A body that has already arrived is read, which saves its connection.
	for body, n := ex.Response.Body, 0; body != nil && n < 16 && body.Ready(); n++ {
		if _, err := body.Next(); err != nil {
			break
		}
	}
	ex.releaseTo(mark)
	ex.Response.Reset()
	ex.Failure = nil
}
