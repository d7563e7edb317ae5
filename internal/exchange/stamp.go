package exchange

import (
	"net/http"
	"time"
)

// stamp adds the two fields that a reply may gain (RFC 9110 §6.6.1). It does so
// once, so that a block can remove them.
func (ex *Exchange) stamp() {
	if ex.Response.stamped {
		return
	}
	ex.Response.stamped = true
	header := &ex.Response.Header
	if !header.HasKind(Date) {
		header.AddBytes("Date", ex.date.format(time.Now()))
	}
	if !header.HasKind(Server) {
		header.Add("Server", "sluice")
	}
}

// date remembers the text of the current second.
type date struct {
	second int64
	text   []byte
}

func (d *date) format(now time.Time) []byte {
	if second := now.Unix(); second != d.second {
		d.second, d.text = second, now.UTC().AppendFormat(d.text[:0], http.TimeFormat)
	}
	return d.text
}
