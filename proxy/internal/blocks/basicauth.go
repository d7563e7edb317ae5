package blocks

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/sluice/sluice/internal/exchange"
	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/password"
)

var errNoPassword = unauthorized("a valid name and password are needed")

type basicAuth struct {
	*route.BasicAuth
	accounts  *password.Table
	fields    identityFields
	exempt    addressSet
	challenge string
}

func newBasicAuth(settings *route.BasicAuth, env Env) (Block, error) {
	accounts, err := settings.Accounts()
	if err != nil {
		return nil, err
	}
	return &basicAuth{
		BasicAuth: settings,
		accounts:  password.NewTable(accounts, &env.Budgets.hashing),
		fields:    identityFieldsOf(settings.UserHeader),
		exempt:    newAddressSet(settings.Exempt),
		challenge: "Basic " + realmParameter(settings.Realm) + `, charset="UTF-8"`,
	}, nil
}

func (b *basicAuth) Handle(ex *exchange.Exchange, next exchange.Handler) error {
	if b.exempt.contains(ex.ClientIP) {
		return b.admit(ex, "", next)
	}
	encoded, err := credentialsOf(ex, "Basic")
	if err != nil {
		return err
	}
	decoded, err := base64.StdEncoding.AppendDecode(nil, encoded)
	user, pass, found := strings.Cut(string(decoded), ":")
	if err != nil || !found || len(decoded) > route.MaxCredentials {
		return challenge(ex, errNoPassword, b.challenge)
	}
	if err := b.accounts.Check(ex.Context, user, pass); errors.Is(err, password.ErrWrong) {
		return challenge(ex, errNoPassword, b.challenge)
	} else if err != nil {
		return undecided(ex, err)
	}
	return b.admit(ex, user, next)
}

func (b *basicAuth) admit(ex *exchange.Exchange, user string, next exchange.Handler) error {
	// An upstream may take the name from a field that is kept, so it must have been checked.
	if !b.KeepAuthorization || user == "" {
		ex.Request.Header.Delete("Authorization")
	}
	b.fields.admit(ex, user)
	addIdentity(ex, b.UserHeader, user)
	return next.Handle(ex)
}
