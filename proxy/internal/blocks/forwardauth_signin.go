package blocks

import (
	"bytes"
	"net/url"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
)

// signin is where forward_auth sends a client that the service does not know.
type signin struct {
	scheme, host, path, query template
	// appendsURL is set if query ends in the name of a parameter for the client's URL.
	appendsURL bool
}

func newSignin(settings *route.ForwardAuth) *signin {
	if settings.Signin == "" {
		return nil
	}
	u, s := settings.SigninURL(), &signin{}
	if written, _ := url.ParseQuery(u.Query); !written.Has(settings.SigninParameter) {
		u.Query = strings.TrimSuffix(u.Query, "&") + "&" + url.QueryEscape(settings.SigninParameter) + "="
		if s.appendsURL = !settings.Strict; settings.Strict {
			u.Query += "{scheme}://{authority}{escaped_uri}"
		}
	}
	s.scheme, s.host, s.path, s.query = newTemplate(u.Scheme), newTemplate(u.Host), newTemplate(u.Path), newTemplate(u.Query)
	return s
}

func (s *signin) redirect(ex *exchange.Exchange) error {
	var origin, path []byte
	if s.host != nil {
		host := s.host.expand(ex, inField)
		if err := checkBuiltHost(ex, host); err != nil {
			return err
		}
		origin = concat(ex, s.scheme.expand(ex, inField), []byte("://"), host)
	}
	if s.path != nil {
		path = s.path.expandPath(ex)
		if err := checkBuiltPath(ex, path); err != nil {
			return err
		}
		path = percentEncode(ex, path, `\`) // browsers read it as a slash
	}
	location := string(concat(ex, origin, path, []byte("?"), bytes.TrimLeft(s.query.expand(ex, inQuery), "&")))
	if s.appendsURL {
		location += url.QueryEscape(originalURL(ex))
	}
	sendBrowser(ex, location)
	return nil
}
