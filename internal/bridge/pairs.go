package bridge

import (
	"context"
	"net"
	"sync"
	"time"
)

// socketPairs makes TCP connections within the process. A Unix pair would be cheaper,
// but has no reset, so a reply that is cut short could pass for a whole one.
type socketPairs struct {
	mu       sync.Mutex
	listener *net.TCPListener
}

func (p *socketPairs) next(ctx context.Context) (dialled, accepted *net.TCPConn, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener == nil {
		if p.listener, err = listenTCP("127.0.0.1:0"); err != nil {
			return nil, nil, err
		}
	}
	deadline := time.Now().Add(time.Second)
	conn, err := (&net.Dialer{Deadline: deadline, KeepAlive: -1}).DialContext(ctx, "tcp", p.listener.Addr().String())
	if err == nil {
		_ = p.listener.SetDeadline(deadline) // fails only once closed, as then does the accept
		for accepted, err = p.listener.AcceptTCP(); err == nil; accepted, err = p.listener.AcceptTCP() {
			if accepted.RemoteAddr().String() == conn.LocalAddr().String() {
				return conn.(*net.TCPConn), accepted, nil
			}
			accepted.Close() // another program has found the port
		}
		conn.Close()
	}
	p.listener.Close() // its backlog may be full of strangers
	p.listener = nil
	return nil, nil, err
}

func (p *socketPairs) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		p.listener.Close()
	}
}
