package blocks

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
)

// This file has what the authentication blocks share.

// The upstream might read another of the fields than the one that was checked.
var errTwoAuthorizations = exchange.BadRequest("the request has more than one Authorization field")

func unauthorized(message string) *exchange.Error {
	return &exchange.Error{Status: http.StatusUnauthorized, Type: "http_request_denied", Message: message}
}

const undecidedMessage = "access cannot be checked at the moment"

// undecided is the refusal when the means to decide have failed, unless the client has left.
func undecided(ex *exchange.Exchange, cause error) error {
	if gone := ex.Err(); gone != nil {
		return gone
	}
	return &exchange.Error{Status: http.StatusServiceUnavailable, Type: "destination_unavailable", Message: undecidedMessage, Cause: cause}
}

// challenge refuses the request, and says how to authenticate (RFC 9110 §11.6.1).
func challenge(ex *exchange.Exchange, refusal error, how string) error {
	ex.Fail(refusal)
	ex.Response.Header.Add("WWW-Authenticate", how)
	return nil
}

func realmParameter(realm string) string {
	return `realm="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(realm) + `"`
}

// credentialsOf returns what follows the scheme in Authorization, or nil for any other scheme.
func credentialsOf(ex *exchange.Exchange, scheme string) ([]byte, error) {
	header := &ex.Request.Header
	if isRepeated(header, "Authorization") {
		return nil, errTwoAuthorizations
	}
	name, credentials, _ := bytes.Cut(header.Get("Authorization"), []byte(" "))
	if !exchange.EqualFold(name, scheme) {
		return nil, nil
	}
	return exchange.TrimSpace(credentials), nil
}

// sendBrowser answers with a redirect that is for this client alone.
func sendBrowser(ex *exchange.Exchange, location string) {
	ex.Response.Header.Add("Location", location)
	ex.Response.Header.Add("Cache-Control", "no-store")
	ex.Response.SetStatic(http.StatusFound, nil)
}

// requestAuthority returns the host in the spelling that was routed on, with the client's port.
func requestAuthority(ex *exchange.Exchange) string {
	name, sent := string(templateValue(ex, route.TemplatePart{Variable: route.VarHost})), ex.Record.Host
	if colon := bytes.LastIndexByte(sent, ':'); colon > bytes.LastIndexByte(sent, ']') && colon < len(sent)-1 {
		return name + string(sent[colon:])
	}
	return name
}

func requestOrigin(ex *exchange.Exchange) string { return ex.Scheme() + "://" + requestAuthority(ex) }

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

func providerClient(settings *route.UpstreamTLS, env Env) (*idp.Client, error) {
	return idp.NewClient(settings, env.Upstreams.Guard(env.Tenant), &env.Budgets.providers)
}

// providerLink is a block's contact with an identity provider.
type providerLink struct {
	client *idp.Client
	stop   context.CancelFunc
}

func followProvider(env Env, client *idp.Client, follow func(context.Context)) providerLink {
	ctx, stop := context.WithCancel(context.Background())
	env.Go(func() { follow(ctx) })
	return providerLink{client, stop}
}

// Close leaves the client usable, for the requests that are still under way.
func (l providerLink) Close() {
	l.stop()
	l.client.CloseIdleConnections()
}

// providerWarning logs the start of an error, which may quote a whole page.
func providerWarning(env Env, message string) func(error) {
	return func(err error) { env.Log.Warn(message, "block", env.Name, "error", fmt.Sprintf("%.500s", err)) }
}
