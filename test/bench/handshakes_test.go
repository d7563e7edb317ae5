//go:build linux

package main

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyThePlannedHandshakePasses(t *testing.T) {
	planned := tls.ConnectionState{CurveID: tls.X25519, CipherSuite: tls.TLS_AES_128_GCM_SHA256}
	assert.NoError(t, checkHandshake(planned, 1))
	assert.ErrorContains(t, checkHandshake(planned, 0), "0 tickets")
	assert.ErrorContains(t, checkHandshake(planned, 2), "2 tickets")

	for want, change := range map[string]func(*tls.ConnectionState){
		"resumed true":   func(s *tls.ConnectionState) { s.DidResume = true },
		"retried true":   func(s *tls.ConnectionState) { s.HelloRetryRequest = true },
		"X25519MLKEM768": func(s *tls.ConnectionState) { s.CurveID = tls.X25519MLKEM768 },
		"AES_256":        func(s *tls.ConnectionState) { s.CipherSuite = tls.TLS_AES_256_GCM_SHA384 },
	} {
		state := planned
		change(&state)
		assert.ErrorContains(t, checkHandshake(state, 1), want)
	}
}
