package trust

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/tls"
)

// stretching slows down whoever poses as the hub, takes a node's proof and guesses at the token.
const stretching = 100_000

// Token is the key that a join token stands for.
type Token struct{ key []byte }

// NewToken takes some 20 ms.
func NewToken(text string) *Token {
	key, _ := pbkdf2.Key(sha256.New, text, []byte(JoinProtocol), stretching, sha256.Size) // fails only for such a length as this is not
	return &Token{key}
}

// Role keeps one side's proof from being sent back as the other's.
type Role string

// The roles. The node proves first, so that a stranger gets nothing from the hub to guess with.
const (
	AsNode Role = "node"
	AsHub  Role = "hub"
)

// Prove returns a proof of the token that holds in this TLS session only (RFC 9266), so
// one who sits between two sessions cannot pass it on.
func (t *Token) Prove(conn *tls.Conn, role Role) []byte {
	state := conn.ConnectionState()
	binding, err := state.ExportKeyingMaterial("EXPORTER-Channel-Binding", nil, sha256.Size)
	if err != nil || t.key == nil {
		return nil
	}
	mac := hmac.New(sha256.New, t.key)
	mac.Write(binding)
	mac.Write([]byte(role))
	return mac.Sum(nil)
}

// Verify reports whether the other side of the session has made that proof.
func (t *Token) Verify(conn *tls.Conn, role Role, proof []byte) bool {
	return len(proof) > 0 && hmac.Equal(proof, t.Prove(conn, role))
}
