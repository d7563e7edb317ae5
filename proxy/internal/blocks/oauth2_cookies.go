package blocks

import (
	"bytes"
	"cmp"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
)

const (
	loginCookiePrefix = "sluice_auth_"
	// hostOnlyPrefix keeps a sibling domain or plain HTTP from planting a cookie.
	hostOnlyPrefix = "__Host-"

	// A browser keeps 4096 bytes in a cookie, so a session with many groups takes several.
	sessionPartSize = 3900
	maxSessionParts = 4
	// maxReturnTarget fits one cookie after it has been encoded twice.
	maxReturnTarget = 1800
	// maxPendingSize bounds the cookies of unfinished logins, which go with every request.
	maxPendingSize = 6000
)

// pendingLogin is kept in a cookie of its own, so that tabs do not disturb each other.
type pendingLogin struct {
	idp.Attempt
	Began time.Time `json:"b"`
	// Lifetime is that of the session, as the callback may reach another location's block.
	Lifetime time.Duration `json:"l"`
	Target   []byte        `json:"t"`
}

type loginSession struct {
	idp.Identity
	Began    time.Time     `json:"b"`
	Lifetime time.Duration `json:"l"`
}

// loginCookies keeps the state of an oauth2 block in the browser, encrypted.
type loginCookies struct {
	loginID string
	prefix  string
	secret  func() []byte
}

func newLoginCookies(settings *route.OAuth2, env Env) loginCookies {
	loginID := settings.LoginID()
	sum := sha256.Sum256([]byte(loginID))
	if env.Tenant {
		// All of a login's id is public, and another tenant of the host could copy it.
		loginID += fmt.Sprintf(" %q %#v", settings.ClientSecret, *cmp.Or(settings.TLS, &route.UpstreamTLS{}))
	}
	return loginCookies{loginID, loginCookiePrefix + hex.EncodeToString(sum[:4]) + "_", env.CookieKey}
}

func (c loginCookies) name(ex *exchange.Exchange, suffix string) string {
	if ex.Secure {
		return hostOnlyPrefix + c.prefix + suffix
	}
	return c.prefix + suffix
}

func (c loginCookies) sessionName(ex *exchange.Exchange, part int) string {
	return c.name(ex, strconv.Itoa(part))
}

func (c loginCookies) pendingName(ex *exchange.Exchange, state string) string {
	return c.name(ex, "login_"+state)
}

func (c loginCookies) session(ex *exchange.Exchange) (loginSession, bool) {
	var sealed []byte
	for part := range maxSessionParts {
		value := ex.Request.Cookie(c.sessionName(ex, part))
		if sealed = append(sealed, value...); len(value) < sessionPartSize {
			break
		}
	}
	return openCookie[loginSession](c, ex, c.sessionName(ex, 0), sealed)
}

func (c loginCookies) setSession(ex *exchange.Exchange, session loginSession) error {
	sealed, err := sealCookie(c, ex, c.sessionName(ex, 0), session)
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(sealed, sessionPartSize))
	if len(parts) > maxSessionParts {
		return fmt.Errorf("the %d groups of user %q do not fit the session's cookies: have the provider send fewer", len(session.Groups), session.User)
	}
	for i, part := range parts {
		setLoginCookie(ex, c.sessionName(ex, i), part, session.Lifetime)
	}
	c.endSession(ex, len(parts))
	return nil
}

// endSession removes the parts from the first on.
func (c loginCookies) endSession(ex *exchange.Exchange, first int) {
	for part := first; part < maxSessionParts; part++ {
		if name := c.sessionName(ex, part); ex.Request.Cookie(name) != nil {
			setLoginCookie(ex, name, nil, 0)
		}
	}
}

func (c loginCookies) pending(ex *exchange.Exchange, state string) (pendingLogin, bool) {
	name := c.pendingName(ex, state)
	return openCookie[pendingLogin](c, ex, name, ex.Request.Cookie(name))
}

// setPending makes room by ending the oldest logins, which a browser sends first (RFC 6265 §5.4).
func (c loginCookies) setPending(ex *exchange.Exchange, login pendingLogin) error {
	name := c.pendingName(ex, login.State)
	sealed, err := sealCookie(c, ex, name, login)
	if err != nil {
		return err
	}
	setLoginCookie(ex, name, sealed, loginTime)

	prefix, size, ended := []byte(c.pendingName(ex, "")), len(name)+len(sealed), 0
	for _, pair := range slices.Backward(slices.Collect(cookiePairs(&ex.Request.Header))) {
		if !bytes.HasPrefix(pair, prefix) {
			continue
		}
		// The reply stays small, whatever the request holds.
		if size += len(pair); size > maxPendingSize && ended < 32 {
			older, _, _ := bytes.Cut(pair, []byte("="))
			setLoginCookie(ex, string(older), nil, 0)
			ended++
		}
	}
	return nil
}

func (c loginCookies) endPending(ex *exchange.Exchange, state string) {
	setLoginCookie(ex, c.pendingName(ex, state), nil, 0)
}

// cipher has a key for each host and login, so that a cookie opens nothing
// else. Its nonces are long enough to be random, however many logins are begun.
func (c loginCookies) cipher(ex *exchange.Exchange) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, c.secret(), nil, "oauth2 "+string(ex.Request.Hostname)+" "+c.loginID, chacha20poly1305.KeySize)
	if err != nil {
		return nil, err
	}
	return chacha20poly1305.NewX(key)
}

// sealCookie binds content to the cookie's name.
func sealCookie[T pendingLogin | loginSession](c loginCookies, ex *exchange.Exchange, name string, content T) ([]byte, error) {
	aead, err := c.cipher(ex)
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	nonce := make([]byte, aead.NonceSize())
	rand.Read(nonce)
	return base64.RawURLEncoding.AppendEncode(nil, aead.Seal(nonce, nonce, plain, []byte(name))), nil
}

func openCookie[T pendingLogin | loginSession](c loginCookies, ex *exchange.Exchange, name string, value []byte) (content T, ok bool) {
	sealed, err := base64.RawURLEncoding.AppendDecode(nil, value)
	if err != nil || len(sealed) < chacha20poly1305.NonceSizeX {
		return content, false
	}
	aead, err := c.cipher(ex)
	if err != nil {
		return content, false
	}
	plain, err := aead.Open(nil, sealed[:aead.NonceSize()], sealed[aead.NonceSize():], []byte(name))
	ok = err == nil && json.Unmarshal(plain, &content) == nil
	return content, ok
}

// setLoginCookie removes the cookie if its lifetime is zero.
func setLoginCookie(ex *exchange.Exchange, name string, value []byte, lifetime time.Duration) {
	// Lax, because the provider's redirect comes from another site.
	cookie := http.Cookie{Name: name, Value: string(value), Path: "/", MaxAge: int(lifetime / time.Second), Secure: ex.Secure, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if lifetime == 0 {
		cookie.MaxAge = -1
	}
	if cookie.Valid() == nil { // a name may be the client's
		ex.Response.Header.Add("Set-Cookie", cookie.String())
	}
}

func cookiePairs(header *exchange.Header) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := range header.Values("Cookie") {
			for pair := range bytes.SplitSeq(line, []byte(";")) {
				if pair = exchange.TrimSpace(pair); len(pair) > 0 && !yield(pair) {
					return
				}
			}
		}
	}
}

// removeLoginCookies keeps the cookies of every oauth2 block from the upstream, and leaves the others in order.
func removeLoginCookies(header *exchange.Header) {
	var others [][]byte
	for pair := range cookiePairs(header) {
		if !bytes.HasPrefix(bytes.TrimPrefix(pair, []byte(hostOnlyPrefix)), []byte(loginCookiePrefix)) {
			others = append(others, pair)
		}
	}
	header.Delete("Cookie")
	if len(others) > 0 {
		header.AddBytes("Cookie", bytes.Join(others, []byte("; ")))
	}
}
