package blocks

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

const maxRequestIDLength = 128

type requestID struct {
	header string
	quiet  bool
}

func newRequestID(settings *route.RequestID, _ Env) (Block, error) {
	return &requestID{settings.Header, settings.Quiet}, settings.Validate()
}

func (b *requestID) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	request := &ex.Request.Header
	if sent := request.Get(b.header); ex.Record.RequestID == nil && isPlainRequestID(sent) {
		ex.Record.RequestID = sent
	}
	id := ensureRequestID(ex)
	request.DeleteFunc(func(f exchange.Field) bool { return exchange.LooksLike(f.Name, b.header) })
	request.AddBytes(b.header, id)
	if b.quiet {
		return next.Handle(ex)
	}

	ex.Complete(next)
	ex.Response.Header.Delete(b.header)
	ex.Response.Header.AddBytes(b.header, id)
	return nil
}

// ensureRequestID returns the request's id, and makes one if it has none yet.
// The runtime's generator is ChaCha8, one for each thread: no lock and no system call.
func ensureRequestID(ex *exchange.Exchange) []byte {
	if ex.Record.RequestID == nil {
		var id [16]byte
		binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
		binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
		ex.Record.RequestID = hex.AppendEncode(ex.Request.Header.Reserve(2*len(id)), id[:])
	}
	return ex.Record.RequestID
}

// isPlainRequestID accepts the ids of load balancers and tracers, and nothing
// that needs quoting in a log or can be a dot segment.
func isPlainRequestID(id []byte) bool {
	if len(id) == 0 || len(id) > maxRequestIDLength {
		return false
	}
	for i, c := range id {
		if !isLetterOrDigit(c) && (i == 0 || strings.IndexByte("-_.:=", c) < 0) {
			return false
		}
	}
	return true
}

func isLetterOrDigit(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
