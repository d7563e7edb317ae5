package blocks

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
)

// This file has what the authentication blocks share.

// identityFields names the request fields that only a block may set.
type identityFields []string

// identityFieldsOf leaves out empty names, which stand for fields that are switched off.
func identityFieldsOf(names ...string) identityFields {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
}

func (names identityFields) has(f exchange.Field) bool {
	return slices.ContainsFunc(names, func(name string) bool { return exchange.LooksLike(f.Name, name) })
}

// isCustomaryIdentity reports a field in which applications commonly expect a
// proxy to name the user, whether or not this block was told to set it.
func isCustomaryIdentity(f exchange.Field) bool {
	for _, prefix := range [...]string{"Remote-", "X-Forwarded-", "X-Auth-Request-"} {
		if len(f.Name) > len(prefix) && exchange.LooksLike(f.Name[:len(prefix)], prefix) {
			return identityFields{"User", "Groups", "Email", "Name", "Preferred-Username"}.has(exchange.Field{Name: f.Name[len(prefix):]})
		}
	}
	return false
}

// admit records the user, and removes all that the client itself has put under the names.
func (names identityFields) admit(ex *exchange.Exchange, user string) {
	if ex.Record.User == nil { // later, such a field may be an earlier block's
		ex.Request.Header.DeleteFunc(isCustomaryIdentity)
	}
	if user != "" || ex.Record.User == nil {
		ex.Record.User = append([]byte{}, user...)
	}
	RemoveFields(ex, names)
}

// RemoveFields drops all that a request and its trailer have under the names, in any spelling.
func RemoveFields(ex *exchange.Exchange, names []string) {
	request := &ex.Request
	request.Header.DeleteFunc(identityFields(names).has)
	if request.Body != nil {
		request.Body = &identityGuard{request.Body, &request.Trailer, names}
	}
}

// identityGuard cleans a trailer, which some servers merge into the head.
type identityGuard struct {
	exchange.Body
	trailer *exchange.Header
	names   identityFields
}

func (g *identityGuard) Next() ([]byte, error) {
	piece, err := g.Body.Next()
	if err == io.EOF { //nolint:errorlint // the contract of a body
		g.trailer.DeleteFunc(func(f exchange.Field) bool {
			return g.names.has(f) || isCustomaryIdentity(f) || exchange.EqualFold(f.Name, "Authorization")
		})
	}
	return piece, err
}

// addIdentity tells the upstream one value, if there is one and the field is not switched off.
func addIdentity(ex *exchange.Exchange, name, value string) {
	if name != "" && value != "" {
		ex.Request.Header.Add(name, escapeIdentity(value, "%"))
	}
}

// addIdentityList is addIdentity for a list, in which no member can pass for two.
func addIdentityList(ex *exchange.Exchange, name string, members []string) {
	if name == "" || len(members) == 0 {
		return
	}
	escaped := make([]string, len(members))
	for i, member := range members {
		escaped[i] = escapeIdentity(member, "%,")
	}
	ex.Request.Header.Add(name, strings.Join(escaped, ","))
}

// escapeIdentity percent-encodes the reserved characters, and what a field cannot
// carry: control characters, and a space at either end, which would be trimmed.
func escapeIdentity(text, reserved string) string {
	escaped := make([]byte, 0, len(text))
	for i, c := range []byte(text) {
		if c < ' ' || c == 0x7f || c == ' ' && (i == 0 || i == len(text)-1) || strings.IndexByte(reserved, c) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
