package blocks

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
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
