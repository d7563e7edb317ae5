package link

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/loop"
)

const (
	// connectTimeout is short, as the kernel's own retries soon grow further apart than a new attempt's.
	connectTimeout = 2500 * time.Millisecond
	// stagger is the head start of each address over the next (RFC 8305 §5).
	stagger = 250 * time.Millisecond
	// HandshakeTimeout covers TLS and the first messages.
	HandshakeTimeout = 10 * time.Second
)

var errStalled = errors.New("the other end has not finished the handshake within " + HandshakeTimeout.String())

// Dial connects to whichever of the addresses answers first, and lets talk finish the opening. Unless that succeeds, the connection is closed.
func Dial(ctx context.Context, addresses []string, config *tls.Config, talk func(*tls.Conn) error) (*tls.Conn, error) {
	socket, err := dialAny(ctx, addresses)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(socket, config)
	return conn, Handshake(ctx, conn, talk)
}

// Handshake runs that of TLS and then talk, within [HandshakeTimeout]. It closes the connection if either fails.
func Handshake(ctx context.Context, conn *tls.Conn, talk func(*tls.Conn) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, HandshakeTimeout, errStalled)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { conn.NetConn().Close() })
	err := conn.HandshakeContext(ctx)
	if err == nil {
		err = talk(conn)
	}
	if keep() && err == nil {
		return nil
	}
	conn.NetConn().Close()
	return cmp.Or(context.Cause(ctx), err)
}

// Greeted waits for the word with which a router takes a link, or refuses it.
func Greeted(conn *tls.Conn) error {
	reply, err := Read[Reply](conn, SmallMessage)
	if err == nil && reply.Refusal != nil {
		return reply.Refusal
	}
	return err
}

// dialAny tries them in random order, which spreads nodes over the replicas behind a name.
func dialAny(ctx context.Context, addresses []string) (net.Conn, error) {
	targets, err := resolve(ctx, addresses)
	if len(targets) == 0 {
		return nil, err
	}
	rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()

	var attempts sync.WaitGroup
	won, failures := make(chan net.Conn, 1), make([]error, len(targets))
	for i, target := range targets {
		failed := make(chan struct{})
		attempts.Go(func() {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", target)
			if failures[i] = err; err != nil {
				close(failed)
				return
			}
			select {
			case won <- conn:
				cancel()
			default:
				conn.Close()
			}
		})
		loop.Doze(ctx, failed, stagger)
	}
	attempts.Wait()
	if len(won) > 0 {
		return <-won, nil
	}
	return nil, failures[0]
}

func resolve(ctx context.Context, addresses []string) (targets []string, failure error) {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	failure = errors.New("there is no address to dial")
	for _, address := range addresses {
		host, port, err := net.SplitHostPort(address)
		var found []string
		if err == nil {
			found, err = net.DefaultResolver.LookupHost(ctx, host)
		}
		if err != nil {
			failure = err
		}
		for _, ip := range found {
			targets = append(targets, net.JoinHostPort(ip, port))
		}
	}
	return targets, failure
}
