package upstream

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// Sticky reads and sets the cookie that keeps a client on one member.
//
// The cookie is one AES block: a hash of the member's address, and one of its
// group's name and the host. A bare hash would not do, as pod addresses are few
// enough to try them all. A forged block, or another host's, matches nothing.
type Sticky struct {
	name, attributes string
	// domain has a leading dot, if it is set.
	domain       []byte
	alwaysSecure bool
	sealer       *Sealer
}

// Sealer has the cipher of all sticky cookies, and follows a change of their secret.
type Sealer struct {
	secret  func() []byte
	current atomic.Pointer[keyedCipher]
}

// NewSealer takes a function that returns the current secret.
func NewSealer(secret func() []byte) *Sealer { return &Sealer{secret: secret} }

type keyedCipher struct {
	cipher.Block
	secret []byte
}

// NewSticky returns the cookie for the paths under path.
func NewSticky(settings *route.Sticky, path string, sealer *Sealer) *Sticky {
	sameSite := string(settings.SameSite)
	s := &Sticky{
		name:       settings.Cookie,
		attributes: "; Path=" + path + "; HttpOnly",
		// Browsers drop such a cookie unless it is marked Secure.
		alwaysSecure: settings.Secure || sameSite == "none" || strings.HasPrefix(settings.Cookie, "__"),
		sealer:       sealer,
	}
	if settings.SameSite != route.SameSiteUnset {
		s.attributes += "; SameSite=" + strings.ToUpper(sameSite[:1]) + sameSite[1:]
	}
	if settings.Domain != "" {
		s.attributes += "; Domain=" + settings.Domain
		s.domain = []byte("." + strings.ToLower(strings.TrimPrefix(settings.Domain, ".")))
	}
	if settings.MaxAge > 0 {
		s.attributes += fmt.Sprintf("; Max-Age=%.0f", settings.MaxAge.Seconds())
	}
	return s
}

func (s *Sealer) cipher() cipher.Block {
	current, secret := s.current.Load(), s.secret()
	if current == nil || !bytes.Equal(current.secret, secret) {
		mac := hmac.New(sha256.New, secret)
		mac.Write([]byte("sluice sticky cookie"))
		block, _ := aes.NewCipher(mac.Sum(nil)) // fails only for a key of another length
		current = &keyedCipher{block, secret}
		s.current.Store(current)
	}
	return current.Block
}

// find returns the share that the request's cookie names, or -1, and its member
// if that is still there. A nil Sticky finds nothing.
func (s *Sticky) find(ex *exchange.Exchange, shares []Share) (share int, m *member) {
	share = -1
	if s == nil {
		return share, nil
	}
	// Nested locations each set a cookie of the same name, and a browser sends them all.
	const maxCookies = 8
	seen := 0
	for value := range ex.Request.Cookies(s.name) {
		address, group, ok := s.open(ex, value)
		i := slices.IndexFunc(shares, func(share Share) bool { return s.groupHash(ex, share.Name) == group })
		if ok && i >= 0 {
			if m := shares[i].Balancer.group.Load().memberAt(address); m != nil {
				return i, m
			}
			if share < 0 {
				share = i
			}
		}
		if seen++; seen == maxCookies {
			break
		}
	}
	return share, nil
}

func (s *Sticky) open(ex *exchange.Exchange, value []byte) (address, group uint64, ok bool) {
	if len(value) != base64.RawURLEncoding.EncodedLen(aes.BlockSize) {
		return 0, 0, false
	}
	block, err := base64.RawURLEncoding.AppendDecode(ex.Request.Header.Reserve(aes.BlockSize), value)
	if err != nil || len(block) != aes.BlockSize {
		return 0, 0, false
	}
	s.sealer.cipher().Decrypt(block, block)
	return binary.BigEndian.Uint64(block), binary.BigEndian.Uint64(block[8:]), true
}

// groupHash binds a cookie to its domain, which a browser sends it to all of, and else to the host.
func (s *Sticky) groupHash(ex *exchange.Exchange, name string) uint64 {
	scope := ex.Request.Hostname
	if s.domain != nil && bytes.HasSuffix(scope, s.domain) {
		scope = s.domain[1:]
	}
	return mix(xxhash.Sum64(scope)) ^ xxhash.Sum64String(name)
}

// pin adds the cookie for a member to the response.
func (s *Sticky) pin(ex *exchange.Exchange, group string, m *member) {
	block := binary.BigEndian.AppendUint64(nil, m.endpoint.hash)
	block = binary.BigEndian.AppendUint64(block, s.groupHash(ex, group))
	s.sealer.cipher().Encrypt(block, block)
	cookie := s.name + "=" + base64.RawURLEncoding.EncodeToString(block) + s.attributes
	if ex.Secure || s.alwaysSecure {
		cookie += "; Secure"
	}
	ex.Response.Header.Add("Set-Cookie", cookie)
}
