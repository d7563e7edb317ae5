package exchange

import "errors"

// Kind marks the fields that every request is searched for, so that their names
// are compared once.
type Kind uint8

// The kinds of field. Those from Connection on concern one hop only.
const (
	Other Kind = iota
	Date
	Server
	Expect
	Host
	// Forwarding is what only a trusted proxy may say: Forwarded, X-Forwarded-*,
	// X-Real-IP, and what a client's certificate was (RFC 9440).
	Forwarding
	// Lookalike is a forwarding field spelled with underscores, which CGI-style
	// servers cannot tell from the real one.
	Lookalike
	Connection
	ContentLength
	TransferEncoding
	Upgrade
	TE
	HopByHop
)

func kindOf(name []byte) Kind {
	if len(name) == 0 {
		return Other
	}
	switch lower(name[0]) {
	case 'c':
		return max(is(name, "Connection", Connection), is(name, "Content-Length", ContentLength),
			forwarding(name, "Client-Cert"), forwarding(name, "Client-Cert-Chain"))
	case 'd':
		return is(name, "Date", Date)
	case 'e':
		return is(name, "Expect", Expect)
	case 'f':
		return is(name, "Forwarded", Forwarding)
	case 'h':
		return is(name, "Host", Host)
	case 'k':
		return is(name, "Keep-Alive", HopByHop)
	case 'p':
		return max(is(name, "Proxy-Connection", HopByHop), is(name, "Proxy-Authorization", HopByHop), is(name, "Proxy-Authenticate", HopByHop))
	case 's':
		return is(name, "Server", Server)
	case 't':
		return max(is(name, "TE", TE), is(name, "Transfer-Encoding", TransferEncoding))
	case 'u':
		return is(name, "Upgrade", Upgrade)
	case 'x':
		const prefix = "X-Forwarded-"
		return max(forwarding(name[:min(len(name), len(prefix))], prefix), forwarding(name, "X-Real-IP"))
	}
	return Other
}

func is(name []byte, known string, kind Kind) Kind {
	if EqualFold(name, known) {
		return kind
	}
	return Other
}

func forwarding(name []byte, known string) Kind {
	switch {
	case EqualFold(name, known):
		return Forwarding
	case LooksLike(name, known):
		return Lookalike
	}
	return Other
}

// LooksLike reports whether a server that turns field names into variables
// (RFC 3875 §4.1.18) would take name for known.
func LooksLike(name []byte, known string) bool {
	if len(name) != len(known) {
		return false
	}
	for i, c := range name {
		if lower(c) != lower(known[i]) && (!isJoiner(c) || !isJoiner(known[i])) {
			return false
		}
	}
	return true
}

func isJoiner(c byte) bool { return c == '-' || c == '_' || c == '.' }

// maxConnectionOptions keeps the removal of named fields from growing quadratically.
const maxConnectionOptions = 32

var errConnectionOptions = errors.New("Connection names more than 32 options") //nolint:staticcheck // a field's name

// DropHopByHop removes the framing fields and those that concern one connection
// only, among them all that Connection names (RFC 9110 §7.6.1).
func (h *Header) DropHopByHop() error {
	var named [][]byte
	options := 0
	for i := range h.Fields {
		if h.Fields[i].Kind != Connection {
			continue
		}
		for option := range Elements(h.Fields[i].Value) {
			if options++; options > maxConnectionOptions {
				return errConnectionOptions
			}
			if kindOf(option) < Connection && !EqualFold(option, "close") {
				named = append(named, option)
			}
		}
	}
	for _, name := range named {
		h.DeleteFunc(func(f Field) bool { return EqualFold(f.Name, name) })
	}
	h.DeleteFunc(func(f Field) bool { return f.Kind >= Connection })
	return nil
}

// DropHeadOnly removes from a trailer the fields that steer a message, which a
// recipient that merges trailers would obey (RFC 9110 §6.5.1).
func (h *Header) DropHeadOnly() {
	h.DeleteFunc(func(f Field) bool { return f.Kind >= Expect })
}
