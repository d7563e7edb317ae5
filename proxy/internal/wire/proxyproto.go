package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/pires/go-proxyproto"

	"github.com/sluice/sluice/internal/exchange"
)

const (
	proxyV1Start   = "PROXY "
	proxyV1Longest = 107
	proxyV2Start   = "\r\n\r\n\x00\r\nQUIT\n"
	proxyV2Fixed   = 16
)

// ErrNothingSent is returned by [Conn.ReadProxyHeader] if the wait ended before the first byte.
var ErrNothingSent = errors.New("the peer has sent nothing")

// ReadProxyHeader takes a PROXY header, if the connection opens with one, and
// puts its addresses in peer. Whatever else has arrived stays buffered.
func (c *Conn) ReadProxyHeader(peer *exchange.Peer) error {
	for {
		size, known := proxyHeaderSize(c.Buffered())
		switch {
		case known && size == 0:
			return nil
		case known && size <= len(c.Buffered()):
			return c.applyProxyHeader(c.Take(size), peer)
		}
		if err := c.Fill(); IsTimeout(err) && len(c.Buffered()) == 0 {
			return ErrNothingSent
		} else if err != nil {
			return err
		}
	}
}

// proxyHeaderSize returns the size of the header that b starts with, or 0 if it
// starts with none. The library reads ahead, and so cannot be given the socket.
func proxyHeaderSize(b []byte) (size int, known bool) {
	mayStart := func(start string) bool {
		n := min(len(b), len(start))
		return string(b[:n]) == start[:n]
	}
	switch {
	case mayStart(proxyV2Start):
		if len(b) < proxyV2Fixed {
			return 0, false
		}
		length := binary.BigEndian.Uint16(b[proxyV2Fixed-2:])
		if length > proxyproto.MaxV2HeaderSize {
			length = 0 // the library refuses it, so there is no point in waiting for the rest
		}
		return proxyV2Fixed + int(length), true
	case mayStart(proxyV1Start):
		if lf := bytes.IndexByte(b, '\n'); lf >= 0 {
			return lf + 1, true
		}
		return proxyV1Longest, len(b) >= proxyV1Longest
	}
	return 0, true
}

func (c *Conn) applyProxyHeader(b []byte, peer *exchange.Peer) error {
	header, err := proxyproto.Read(bufio.NewReaderSize(bytes.NewReader(b), len(b)))
	if err != nil {
		return fmt.Errorf("reading a PROXY header: %w", err)
	}
	// A LOCAL or UNKNOWN header is the balancer's own connection, such as a health check.
	if source, destination, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		peer.SetAddr(source.AddrPort())
		peer.Local, c.socket.local = destination.AddrPort(), destination
	}
	return nil
}

// SendProxyHeader opens the connection with a PROXY header of version 1 or 2.
// For a nil peer it says that the connection is Sluice's own.
func (c *Conn) SendProxyHeader(version byte, peer *exchange.Peer) error {
	header := proxyproto.HeaderProxyFromAddrs(version, nil, nil)
	if peer != nil {
		source, destination := peer.Addr, netip.AddrPortFrom(peer.Local.Addr().Unmap(), peer.Local.Port())
		header = proxyproto.HeaderProxyFromAddrs(version, net.TCPAddrFromAddrPort(source), net.TCPAddrFromAddrPort(destination))
		if source.Addr().Is4() != destination.Addr().Is4() {
			header.TransportProtocol = proxyproto.TCPv6
		}
	}
	b, err := header.Format()
	if err != nil {
		return err
	}
	return c.Send(b)
}
