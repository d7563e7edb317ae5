//go:build linux

package main

import (
	"fmt"
	"net/netip"
	"strings"
)

// hostFormat makes a host's name of its number, in Go and in Lua.
const hostFormat = "app-%05d.example.com"

// workload is the traffic of a comparison.
type workload struct {
	tls, http2, grpc bool
	// browser gives requests a browser's fields, and reconnect gives each a new connection.
	browser, reconnect bool
	// streams is the number of requests in flight on an HTTP/2 connection.
	connections, streams int
	// leastRequests, if set, is how many each connection must complete in a round.
	leastRequests int
	// heads, if set, is the number of prepared requests that name the contender's hosts.
	// It is the same for all contenders, so that their load generators do the same work.
	heads int
	// bodySize, if set, makes the requests POSTs.
	bodySize, replySize int
}

type field struct{ name, value string }

func (w workload) scheme() string {
	if w.tls {
		return "https"
	}
	return "http"
}

// call is a request like the load generator's.
func (w workload) call(address netip.AddrPort) call {
	c := call{scheme: w.scheme(), address: address, path: "/", fields: w.fields(), body: filler(w.bodySize)}
	if w.bodySize > 0 {
		c.path = "/upload"
	}
	return c
}

// reply is the body that the backend sends.
func (w workload) reply() string { return filler(w.replySize) }

func (w workload) bigReplies() bool { return w.replySize > 64<<10 }

// fields are those of a request, besides Host.
func (w workload) fields() []field {
	if !w.browser {
		return nil
	}
	return []field{
		{"Connection", "keep-alive"},
		{"Sec-CH-UA", `"Chromium";v="140", "Not=A?Brand";v="24"`},
		{"Sec-CH-UA-Mobile", "?0"},
		{"Sec-CH-UA-Platform", `"Linux"`},
		{"Upgrade-Insecure-Requests", "1"},
		{"User-Agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"},
		{"Accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"},
		{"Sec-Fetch-Site", "same-origin"},
		{"Sec-Fetch-Mode", "navigate"},
		{"Sec-Fetch-Dest", "document"},
		{"Referer", "https://shop.example.com/catalogue/garden?page=2"},
		{"Accept-Encoding", "gzip, deflate, br, zstd"},
		{"Accept-Language", "en-GB,en;q=0.9,de;q=0.8"},
		{"Cookie", cookies()},
	}
}

// cookies returns 2 KiB of them.
func cookies() string {
	var text strings.Builder
	for i := range 16 {
		fmt.Fprintf(&text, "cookie%02d=%s; ", i, filler(120))
	}
	return text.String()[:2048]
}

func filler(size int) string {
	const pattern = "0123456789abcdef"
	return strings.Repeat(pattern, size/len(pattern)+1)[:size]
}

func (c contender) hostNames() []string {
	var names []string
	for i := range c.hosts {
		names = append(names, fmt.Sprintf(hostFormat, i))
	}
	return names
}
