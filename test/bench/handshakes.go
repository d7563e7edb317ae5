//go:build linux

package main

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// generateHandshakes is the load generator for a new connection per request.
// Neither wrk nor h2load can tell what each handshake was.
func generateHandshakes(address string, w workload, d time.Duration) error {
	latencies := make([][]time.Duration, w.connections)
	start, reply := time.Now(), w.reply()
	var clients errgroup.Group
	for client := range latencies {
		clients.Go(func() error {
			for began := time.Now(); began.Sub(start) < d; began = time.Now() {
				if err := requestOnNewConnection(address, reply); err != nil {
					return err
				}
				latencies[client] = append(latencies[client], time.Since(began))
			}
			return nil
		})
	}
	if err := clients.Wait(); err != nil {
		return err
	}
	elapsed, all := time.Since(start), slices.Concat(latencies...)
	if len(all) == 0 {
		return errors.New("no request was sent")
	}
	// The first failure ends the run, so none is left to count.
	fmt.Printf("result: "+resultFormat+"\n", len(all), elapsed.Microseconds(), percentile99(all).Microseconds(), 0, 0)
	return nil
}

func requestOnNewConnection(address, reply string) error {
	var tickets ticketCounter
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: callTimeout}, "tcp", address, &tls.Config{
		// The certificate is checked before the load, whose core has enough to do.
		InsecureSkipVerify: true,
		MinVersion:         tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519}, ClientSessionCache: &tickets,
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(callTimeout)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", address); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK || string(body) != reply {
		return fmt.Errorf("the reply is not the backend's: %s, with %d bytes", response.Status, len(body))
	}
	return checkHandshake(conn.ConnectionState(), int(tickets))
}

// checkHandshake holds every proxy to the same work.
func checkHandshake(state tls.ConnectionState, tickets int) error {
	suite := tls.CipherSuiteName(state.CipherSuite)
	if state.DidResume || state.HelloRetryRequest || state.CurveID != tls.X25519 || suite != cipher || tickets != 1 {
		return fmt.Errorf("a handshake differs from the plan: %s, %s, %d tickets, resumed %t, retried %t",
			state.CurveID, suite, tickets, state.DidResume, state.HelloRetryRequest)
	}
	return nil
}

// ticketCounter accepts session tickets, as on a first visit, and offers none.
type ticketCounter int

func (*ticketCounter) Get(string) (*tls.ClientSessionState, bool) { return nil, false }

func (c *ticketCounter) Put(string, *tls.ClientSessionState) { *c++ }
