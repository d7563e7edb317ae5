package proxy

import (
	"bytes"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

const (
	forwardedFor   = "X-Forwarded-For"
	forwardedProto = "X-Forwarded-Proto"
	forwardedHost  = "X-Forwarded-Host"
	realIP         = "X-Real-IP"
)

// forward finds out who the client is, and tells the upstream. If clientField
// is not empty, an address that a trusted peer gives there comes before the usual fields.
func forward(ex *exchange.Exchange, trusted route.Networks, clientField string) {
	if trusted.Contains(ex.Peer.Addr.Addr()) {
		forwardTrusted(ex, trusted, clientField)
		return
	}
	header := &ex.Request.Header
	header.DeleteFunc(func(f exchange.Field) bool {
		return f.Kind == exchange.Forwarding || f.Kind == exchange.Lookalike || clientField != "" && exchange.LooksLike(f.Name, clientField)
	})
	header.Add(forwardedFor, ex.Peer.IP)
	header.Add(forwardedProto, ex.Scheme())
	if len(ex.Request.Host) > 0 {
		header.AddBytes(forwardedHost, ex.Request.Host)
	}
	header.Add(realIP, ex.Peer.IP)
}

// forwardTrusted believes what the peer says, and adds this hop to it.
func forwardTrusted(ex *exchange.Exchange, trusted route.Networks, clientField string) {
	header := &ex.Request.Header
	header.DeleteFunc(func(f exchange.Field) bool { return f.Kind == exchange.Lookalike })

	// The few hops of a real request fit on the stack.
	hops := make([][]byte, 0, 8)
	var proto []byte
	for hop := range header.Elements(forwardedFor) {
		hops = append(hops, hop)
	}
	// A proxy that writes X-Forwarded-For may well pass on a client's own Forwarded.
	if len(hops) == 0 {
		for element := range header.Elements("Forwarded") {
			hops, proto = append(hops, parameter(element, "for=")), parameter(element, "proto=")
		}
	}
	if len(hops) == 0 {
		for hop := range header.Elements(realIP) {
			hops = append(hops, hop)
		}
	}
	for proto = range header.Elements(forwardedProto) { //nolint:revive // the last one is the peer's own word
	}
	if proto != nil {
		ex.Secure = exchange.EqualFold(proto, "https") || exchange.EqualFold(proto, "wss")
	}
	named := make([][]byte, 0, 8)
	if clientField != "" {
		for hop := range header.Elements(clientField) {
			named = append(named, hop)
		}
	}
	// Without an address there, the peer would count as the client, and pass rules that are meant for its network.
	if !endsWithAddress(named) {
		named = hops
	}
	ex.ClientIP = clientOf(ex.ClientIP, named, trusted)
	addHop(ex, hops)
}

func endsWithAddress(hops [][]byte) (ok bool) {
	if len(hops) > 0 {
		_, ok = parseNode(hops[len(hops)-1])
	}
	return ok
}

// clientOf reads hops from the right, for as long as each was vouched for by a trusted one.
func clientOf(client netip.Addr, hops [][]byte, trusted route.Networks) netip.Addr {
	for _, hop := range slices.Backward(hops) {
		addr, ok := parseNode(hop)
		if !ok {
			break
		}
		if client = addr; !trusted.Contains(client) {
			break
		}
	}
	return client
}

func addHop(ex *exchange.Exchange, hops [][]byte) {
	header := &ex.Request.Header
	if header.Get("Forwarded") != nil {
		node := ex.Peer.IP
		if strings.Contains(node, ":") {
			node = strconv.Quote("[" + node + "]") // RFC 7239 §6
		}
		header.Add("Forwarded", "for="+node)
	}

	size := len(ex.Peer.IP)
	for _, hop := range hops {
		size += len(hop) + len(", ")
	}
	chain := header.Reserve(size)
	for _, hop := range hops {
		if len(hop) > 0 {
			chain = append(append(chain, hop...), ", "...)
		}
	}
	header.Delete(forwardedFor)
	header.AddBytes(forwardedFor, append(chain, ex.Peer.IP...))
	if header.Get(forwardedProto) == nil {
		header.Add(forwardedProto, ex.Scheme())
	}
	if header.Get(forwardedHost) == nil && len(ex.Request.Host) > 0 {
		header.AddBytes(forwardedHost, ex.Request.Host)
	}
	header.Delete(realIP)
	header.AddBytes(realIP, ex.ClientText())
}

// parameter returns the value of a pair in an element of Forwarded (RFC 7239 §4), or nil.
func parameter(element []byte, prefix string) []byte {
	for pair := range bytes.SplitSeq(element, []byte(";")) {
		if pair = exchange.TrimSpace(pair); exchange.HasPrefixFold(pair, prefix) {
			return bytes.Trim(pair[len(prefix):], `"`)
		}
	}
	return nil
}

// parseNode reads an address, which may have brackets and a port.
func parseNode(node []byte) (netip.Addr, bool) {
	if inner, ok := bytes.CutPrefix(node, []byte("[")); ok {
		node, _, _ = bytes.Cut(inner, []byte("]"))
	} else if bytes.Count(node, []byte(":")) == 1 {
		node, _, _ = bytes.Cut(node, []byte(":"))
	}
	addr, err := netip.ParseAddr(string(node))
	return addr.Unmap().WithZone(""), err == nil
}
