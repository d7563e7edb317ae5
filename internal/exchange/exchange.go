// Package exchange is one request and its reply, whatever the protocol. Front
// ends fill an [Exchange]; building blocks, the balancer and the upstream
// transports are its handlers.
//
// Exchanges are recycled. Every byte slice that one hands out is borrowed until
// [Exchange.Recycle]: copy what must last longer.
package exchange

import (
	"bytes"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// Handler is one step of the pipeline. It sets the exchange's response, itself
// or through the next handler, and never writes to the client. An error means
// that nothing final was sent, so the caller may render it or try again.
type Handler interface {
	Handle(*Exchange) error
}

// HandlerFunc makes a function a [Handler].
type HandlerFunc func(*Exchange) error

// Handle calls f.
func (f HandlerFunc) Handle(ex *Exchange) error { return f(ex) }

// Exchange is a request on its way through the proxy. One goroutine owns it;
// others may call only Cancel and Err, and use Progress and the request's body.
type Exchange struct {
	Request  Request
	Response Response

	Client Client
	Peer   *Peer
	// ClientIP and Secure describe the original client, which differs from the
	// peer behind a trusted proxy.
	ClientIP netip.Addr
	Secure   bool
	// HTTPSPort follows a host's name in a URL that leads to the server's HTTPS address. It is empty for 443.
	HTTPSPort string

	Start    time.Time
	Timeouts Timeouts
	Progress Progress
	// Failure is set if the response is Sluice's own refusal.
	Failure *Error
	Record  Record
	// Observer is set by routing, and told when the exchange has finished.
	Observer Observer

	cancellation
	held []Resource
	date date
}

// Client is what a handler may ask of the front end.
type Client interface {
	// Inform sends an interim (1xx) response, if the client's protocol has them.
	Inform(status int, header *Header) error
	// StopUpload makes the request's body fail instead of waiting for more.
	// Any goroutine may call it.
	StopUpload()
	// Flush sends what is left of the reply. It is for a resource that must
	// wait while it is released, which happens just before the last write.
	Flush()
}

// NoClient is the [Client] of a request that Sluice makes itself.
type NoClient struct{}

// Inform drops the interim response.
func (NoClient) Inform(int, *Header) error { return nil }

// StopUpload does nothing, as such a request never waits for its body.
func (NoClient) StopUpload() {}

// Flush does nothing.
func (NoClient) Flush() {}

// Peer is the other end of a client connection.
type Peer struct {
	// Addr is the peer's address and Local the one that it reached, both as a
	// PROXY header gave them if there was one.
	Addr, Local netip.AddrPort
	// IP is Addr's address as text, made once per connection.
	IP  string
	TLS *tls.ConnectionState
	// Offloaded is set if a PROXY header named the port of HTTPS, so that without TLS here, the balancer has ended it.
	Offloaded bool
	// ServerName is what the handshake chose its host by: the SNI, or else the address reached.
	ServerName string
	// Verdict is where the proxy keeps what it last made of the peer's certificate.
	Verdict atomic.Value
	// Log, if set, is told of a panic in any goroutine that works for this peer.
	Log *slog.Logger
}

// SetAddr sets Addr and IP, in the one spelling that address rules compare.
func (p *Peer) SetAddr(addr netip.AddrPort) {
	p.Addr = netip.AddrPortFrom(addr.Addr().Unmap().WithZone(""), addr.Port())
	p.IP = p.Addr.Addr().String()
}

// Timeouts mirrors the model's timeouts, with every default filled in.
type Timeouts struct {
	Connect, Response, Idle, Tunnel time.Duration
}

// unroutedTimeout is the idle timeout of a request that has no location yet.
const unroutedTimeout = time.Minute

var exchanges = sync.Pool{New: func() any { return new(Exchange) }}

// New returns an empty exchange.
func New(client Client, peer *Peer) *Exchange {
	ex := exchanges.Get().(*Exchange)
	ex.Client, ex.Peer = client, peer
	ex.ClientIP, ex.Secure = peer.Addr.Addr(), peer.TLS != nil || peer.Offloaded
	ex.Start = time.Now()
	ex.Timeouts = Timeouts{Idle: unroutedTimeout}
	ex.Request.Length, ex.Response.Length = NoLength, NoLength
	return ex
}

// Scheme returns "https" or "http", as the original client used it.
func (ex *Exchange) Scheme() string {
	if ex.Secure {
		return "https"
	}
	return "http"
}

// ClientText returns ClientIP as text.
func (ex *Exchange) ClientText() []byte {
	return ex.ClientIP.AppendTo(ex.Request.Header.Reserve(maxAddrText))
}

const maxAddrText = 8 * len("ffff:")

// Run passes the request to h. Whatever happens, it leaves a response to send.
func (ex *Exchange) Run(h Handler) {
	err := ex.Request.Normalize()
	ex.Record.Host, ex.Record.Target = ex.Request.Host, ex.Request.Target
	if err != nil {
		ex.Fail(err)
		return
	}
	ex.Complete(h)
}

// Complete calls h and leaves the response as a client would get it, with any
// error rendered. It is for blocks that change every reply, refusals included.
func (ex *Exchange) Complete(h Handler) {
	if err := h.Handle(ex); err != nil {
		ex.Fail(err)
		return
	}
	ex.stamp()
}

// Fork returns an exchange with a copy of the request's head and no body, for a
// request of Sluice's own. It may outlive ex, and whoever forked recycles it.
func (ex *Exchange) Fork() *Exchange {
	fork := New(NoClient{}, ex.Peer)
	fork.ClientIP, fork.Secure, fork.Timeouts = ex.ClientIP, ex.Secure, ex.Timeouts
	src, dst := &ex.Request, &fork.Request
	keep := dst.Header.Keep
	dst.Method, dst.Proto = src.Method, src.Proto
	dst.Target, dst.Path, dst.Hostname = keep(src.Target), keep(src.Path), keep(src.Hostname)
	if src.Host != nil {
		dst.Host = keep(src.Host)
	}
	for _, c := range src.Captures {
		dst.Captures = append(dst.Captures, Capture{Name: c.Name, Value: keep(c.Value), Start: c.Start})
	}
	for _, f := range src.Header.Fields {
		if f.Kind != Expect {
			dst.Header.Append(keep(f.Name), keep(f.Value))
		}
	}
	fork.Record.Host, fork.Record.Target = keep(ex.Record.Host), keep(ex.Record.Target)
	fork.Record.User, fork.Record.RequestID = bytes.Clone(ex.Record.User), bytes.Clone(ex.Record.RequestID)
	fork.Record.Location = ex.Record.Location
	return fork
}

// Continue tells a client that waits for it to send its body. It is for a block
// that reads the body before any upstream could ask for it.
func (ex *Exchange) Continue() error {
	if !ex.Request.Header.HasElement("Expect", "100-continue") {
		return nil
	}
	ex.Request.Header.Delete("Expect")
	return ex.Client.Inform(http.StatusContinue, &Header{})
}

// Recycle ends the exchange, and with it the life of every slice borrowed from it.
func (ex *Exchange) Recycle() {
	ex.Release()
	ex.resetCancellation()
	ex.Request.reset()
	ex.Response.Reset()
	ex.Client, ex.Peer, ex.Failure, ex.Observer, ex.Record = nil, nil, nil, nil, Record{}
	exchanges.Put(ex)
}
