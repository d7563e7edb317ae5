package route

import "errors"

// OAuth2 holds the settings of the oauth2 block.
type OAuth2 struct{}

func newOAuth2() *OAuth2 { return &OAuth2{} }

// Validate implements [BlockSettings].
func (*OAuth2) Validate() error {
	return errors.New("oauth2 is not supported by this version of Sluice")
}
