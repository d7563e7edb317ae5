package observe

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/exchange"
)

// accessLog writes a line for each exchange.
type accessLog struct {
	sink  *sink
	lines sync.Pool
}

func newAccessLog(out io.Writer, text bool) *accessLog {
	return &accessLog{
		sink:  newSink(out),
		lines: sync.Pool{New: func() any { return &line{text: text} }},
	}
}

func (a *accessLog) write(labels *Labels, ex *exchange.Exchange, took time.Duration) {
	l := a.lines.Get().(*line)
	l.begin(ex.Start.Add(took))
	l.summary(ex)
	l.details(labels, ex, took)
	l.reason(ex)
	a.sink.add(l.end())
	a.lines.Put(l)
}

// summary adds the fields that a readable line has without their names.
func (l *line) summary(ex *exchange.Exchange) {
	method, target := ex.Request.Method, ex.Record.Target
	if ex.Request.Proto == exchange.ProtoTCP {
		method, target = "", nil
	}
	var client []byte
	if ex.ClientIP.IsValid() {
		client = ex.ClientIP.AppendTo(l.address[:0])
	}
	column(l, "client", client, maxValue)
	column(l, "method", method, maxValue)
	column(l, "host", ex.Record.Host, maxValue)
	column(l, "target", target, maxTarget)
	column(l, "protocol", ex.Request.Proto, maxValue)
	l.columnName("status")
	l.integer(int64(ex.Response.Status))
}

func (l *line) details(labels *Labels, ex *exchange.Exchange, took time.Duration) {
	record := &ex.Record
	l.milliseconds("duration_ms", took)
	l.number("received_bytes", record.Received)
	l.number("sent_bytes", record.Sent)
	if ex.Request.Proto != exchange.ProtoTCP {
		field(l, "scheme", ex.Scheme())
	}
	field(l, "namespace", labels.Namespace)
	field(l, "route", labels.Host)
	field(l, "location", labels.Location)
	field(l, "upstream", record.Upstream)
	if record.Attempts > 0 {
		l.number("attempts", int64(record.Attempts))
		l.milliseconds("upstream_ms", record.UpstreamTime)
	}
	field(l, "request_id", record.RequestID)
	field(l, "user", record.User)
	field(l, "user_agent", ex.Request.Header.Get("User-Agent"))
	field(l, "referer", ex.Request.Header.Get("Referer"))
}

// reason says why a reply is not an upstream's, or not a whole one.
func (l *line) reason(ex *exchange.Exchange) {
	block := answeringBlock(ex)
	field(l, "block", block)
	switch failure := ex.Failure; {
	case failure != nil:
		field(l, "error", failure.Type)
		field(l, "reason", failure.Message)
		if failure.Cause != nil {
			field(l, "cause", failure.Cause.Error())
		}
	case block != "":
		field(l, "reason", "a block answered")
	case ex.Record.Responder == "" && ex.Response.Status == http.StatusPermanentRedirect:
		field(l, "reason", "redirected to HTTPS")
	case ex.Record.Responder == "":
		field(l, "reason", "the proxy answered")
	}
	if ex.Record.Broken != nil {
		field(l, "broken", ex.Record.Broken.Error())
	}
}
