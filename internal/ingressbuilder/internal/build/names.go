package build

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// The limits of a DNS name (RFC 1035 §2.3.4). A label's is also that of a Kubernetes label's value.
const (
	maxLabel = 63
	maxHost  = 253
)

// NewID returns the id of a deployment that is being created. It follows from
// the names, so a dry run, and the same manifests in a new store, give the same hosts.
func NewID(name, environment string) string { return digest(environment+"/"+name, 12) }

// label joins parts with hyphens. One that is too long ends in a hash of the whole.
func label(parts ...string) string {
	const hashLength = 8
	whole := strings.Join(parts, "-")
	if len(whole) <= maxLabel {
		return whole
	}
	return strings.TrimRight(whole[:maxLabel-hashLength-1], "-.") + "-" + digest(whole, hashLength)
}

func digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:length]
}

// BuilderName returns the value of [BuilderLabel] for an installation of that class.
func BuilderName(class string) string { return label(class) }
