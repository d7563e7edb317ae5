package exchange

import (
	"bytes"
	"net/http"
	"net/netip"
	"strings"
)

var (
	errBadHost     = BadRequest("Host is not a valid name or address")
	errBadTarget   = BadRequest(`the target must start with "/" and hold no space, control character or "#"`)
	errBadEscape   = BadRequest("the path holds a broken percent escape or an encoded NUL")
	errHiddenDots  = BadRequest("the path holds a dot segment that servers read in different ways")
	errConnectUsed = Refuse(http.StatusMethodNotAllowed, "CONNECT is not served")
)

// Normalize checks Host and Target, and derives Hostname and Path from them.
func (r *Request) Normalize() error {
	if r.Method == http.MethodConnect {
		return errConnectUsed
	}
	if err := r.normalizeHost(); err != nil {
		return err
	}
	if r.Method == http.MethodOptions && string(r.Target) == "*" {
		r.Path = r.Header.KeepString("/")
		return nil
	}
	return r.normalizeTarget()
}

// rawPath returns the target without its query.
func (r *Request) rawPath() []byte {
	path, _, _ := bytes.Cut(r.Target, []byte("?"))
	return path
}

func (r *Request) normalizeTarget() error {
	if len(r.Target) == 0 || r.Target[0] != '/' {
		return errBadTarget
	}
	for _, c := range r.Target {
		if c <= ' ' || c == 0x7f || c == '#' {
			return errBadTarget
		}
	}
	raw := r.rawPath()
	if isPlain(raw) {
		r.Path = raw
		return nil
	}
	resolved := resolveDots(r.Header.Reserve(len(r.Target)), raw)
	r.Target = append(resolved, r.Target[len(raw):]...)

	path, ok := unescape(r.Header.Reserve(len(resolved)), resolved)
	if !ok || bytes.IndexByte(path, 0) >= 0 {
		return errBadEscape
	}
	r.Path = mergeSlashes(path)
	if hasHiddenDots(r.Path) {
		return errHiddenDots
	}
	return nil
}

// isPlain reports that a path is already decoded and clean, as most are.
func isPlain(path []byte) bool {
	previous := byte(0)
	for _, c := range path {
		if c == '%' || c == '\\' || previous == '/' && (c == '/' || c == '.') {
			return false
		}
		previous = c
	}
	return true
}

// resolveDots appends path without its dot segments (RFC 3986 §5.2.4), however
// their dots are spelled, and leaves all other bytes as they are.
func resolveDots(dst, path []byte) []byte {
	for rest, more := path[1:], true; more; {
		var segment []byte
		segment, rest, more = bytes.Cut(rest, []byte("/"))
		switch countDots(segment) {
		case 2:
			dst = dst[:max(0, bytes.LastIndexByte(dst, '/'))]
			fallthrough
		case 1:
			if !more {
				dst = append(dst, '/')
			}
		default:
			dst = append(append(dst, '/'), segment...)
		}
	}
	return dst
}

// countDots returns how many dots a segment has, or 0 if it has anything else.
func countDots(segment []byte) int {
	for n := 0; ; n++ {
		switch {
		case len(segment) == 0:
			return n
		case segment[0] == '.':
			segment = segment[1:]
		case HasPrefixFold(segment, "%2e"):
			segment = segment[3:]
		default:
			return 0
		}
	}
}

// hasHiddenDots finds a dot segment that exists only for a server that decodes
// "%2F", takes "\" for "/" or strips ";parameters". Whichever way Sluice read
// it, some upstream would read it the other way and escape the location.
func hasHiddenDots(path []byte) bool {
	for rest := path; len(rest) > 0; {
		segment := rest
		if end := bytes.IndexAny(rest, `/\`); end >= 0 {
			segment, rest = rest[:end], rest[end+1:]
		} else {
			rest = nil
		}
		segment, _, _ = bytes.Cut(segment, []byte(";"))
		if string(segment) == "." || string(segment) == ".." {
			return true
		}
	}
	return false
}

func mergeSlashes(path []byte) []byte {
	merged := path[:1]
	for _, c := range path[1:] {
		if c != '/' || merged[len(merged)-1] != '/' {
			merged = append(merged, c)
		}
	}
	return merged
}

// unescape appends src with its percent escapes decoded. A broken escape is
// copied as it is, and reported.
func unescape(dst, src []byte) (_ []byte, ok bool) {
	ok = true
	for i := 0; i < len(src); i++ {
		c := src[i]
		if c == '%' {
			if i+2 < len(src) && HexDigit(src[i+1]) >= 0 && HexDigit(src[i+2]) >= 0 {
				c = byte(HexDigit(src[i+1])<<4 | HexDigit(src[i+2]))
				i += 2
			} else {
				ok = false
			}
		}
		dst = append(dst, c)
	}
	return dst, ok
}

// HexDigit returns the value of a hexadecimal digit, or -1.
func HexDigit(c byte) int {
	switch c = lower(c); {
	case '0' <= c && c <= '9':
		return int(c - '0')
	case 'a' <= c && c <= 'f':
		return int(c-'a') + 10
	}
	return -1
}

// normalizeHost reads uri-host [":" port] (RFC 9110 §7.2).
func (r *Request) normalizeHost() error {
	name := r.Host
	if colon := bytes.LastIndexByte(name, ':'); colon > bytes.LastIndexByte(name, ']') {
		for _, c := range name[colon+1:] {
			if c < '0' || c > '9' {
				return errBadHost
			}
		}
		name = name[:colon]
	}
	if len(name) > 2 && name[0] == '[' && name[len(name)-1] == ']' {
		addr, err := netip.ParseAddr(string(name[1 : len(name)-1]))
		if err != nil || !addr.Is6() || addr.Zone() != "" {
			return errBadHost
		}
		r.Hostname = addr.Unmap().AppendTo(r.Header.Reserve(maxAddrText))
		return nil
	}
	name, ok := unescape(r.Header.Reserve(len(name)), name)
	if !ok {
		return errBadHost
	}
	for i, c := range name {
		c = lower(c)
		if (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '.' && strings.IndexByte("-_~!$&'()*+;=", c) < 0 {
			return errBadHost
		}
		name[i] = c
	}
	r.Hostname = bytes.TrimSuffix(name, []byte("."))
	return nil
}
