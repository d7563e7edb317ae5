package blocks

import (
	"bytes"

	"github.com/sluice/sluice/internal/exchange"
)

// Locations match Request.Path, which is decoded and has its slashes merged.
// The functions here find the client's own bytes for a part of it.

// sentTarget returns the target before any rewrite. For "OPTIONS *" that is the path which was matched.
func sentTarget(ex *exchange.Exchange) []byte {
	if !bytes.HasPrefix(ex.Record.Target, []byte("/")) {
		return ex.Request.Path
	}
	return ex.Record.Target
}

func sentPath(ex *exchange.Exchange) []byte {
	path, _, _ := bytes.Cut(sentTarget(ex), []byte("?"))
	return path
}

// sentCapture returns the first capture of a name that took anything, since groups may share one.
func sentCapture(ex *exchange.Exchange, name string) []byte {
	path := sentPath(ex)
	for _, c := range ex.Request.Captures {
		switch {
		case c.Name != name:
		case name == "*":
			return sentAfter(path, len(bytes.TrimSuffix(ex.Request.Path[:c.Start], []byte("/"))))
		case len(c.Value) > 0:
			return path[sentOffset(path, c.Start):sentOffset(path, c.Start+len(c.Value))]
		}
	}
	return nil
}

// sentAfter returns what follows the slash at an offset of the matched path.
// Encoded slashes that were merged with that one are kept: "/queues/%2F/jobs"
// names a queue that "/queues/jobs" does not.
func sentAfter(path []byte, slash int) []byte {
	rest := path[sentOffset(path, slash):]
	return bytes.TrimLeft(rest[slashLength(rest):], "/")
}

// sentOffset returns where in path the byte at an offset of the matched path begins.
func sentOffset(path []byte, matched int) int {
	i := 0
	for ; matched > 0 && i < len(path); matched-- {
		switch {
		case slashLength(path[i:]) > 0:
			for n := slashLength(path[i:]); n > 0; n = slashLength(path[i:]) {
				i += n
			}
		case path[i] == '%':
			i += len("%00")
		default:
			i++
		}
	}
	return i
}

// slashLength measures the slash that path starts with, in either spelling.
func slashLength(path []byte) int {
	switch {
	case len(path) > 0 && path[0] == '/':
		return 1
	case exchange.HasPrefixFold(path, "%2F"):
		return len("%2F")
	}
	return 0
}
