package route

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"
)

const (
	defaultGroupsClaim = "groups"
	publicGitHub       = "https://github.com"
)

// OAuth2 has browsers sign in at an OpenID Connect provider or at GitHub.
type OAuth2 struct {
	Provider     LoginProvider `setting:"provider"`
	Issuer       string        `setting:"issuer"`
	GitHubURL    string        `setting:"github_url"`
	GitHubAPIURL string        `setting:"github_api_url"`
	TLS          *UpstreamTLS  `setting:"tls"`
	ClientID     string        `setting:"client_id,required,auth"`
	ClientSecret string        `setting:"client_secret,secret,credential"`
	Scopes       []string      `setting:"scopes"`
	GroupsClaim  string        `setting:"groups_claim"`

	// A user who is on any of the lists may enter.
	AllowEmails  []string `setting:"allow_emails"`
	AllowDomains []string `setting:"allow_domains"`
	AllowGroups  []string `setting:"allow_groups"`
	AllowAnyone  bool     `setting:"allow_anyone"`

	CallbackPath    string        `setting:"callback_path"`
	SignOutPath     string        `setting:"sign_out_path"`
	AfterSignOut    string        `setting:"after_sign_out"`
	SessionLifetime time.Duration `setting:"session_lifetime"`

	// These tell the upstream who the user is, unless they are empty.
	UserHeader   string `setting:"user_header"`
	EmailHeader  string `setting:"email_header"`
	GroupsHeader string `setting:"groups_header"`
}

// LoginProvider is a kind of service at which users sign in.
type LoginProvider string

// The kinds of provider.
const (
	OIDC   LoginProvider = "oidc"
	GitHub LoginProvider = "github"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *LoginProvider) UnmarshalText(text []byte) error { return oneOf(p, text, OIDC, GitHub) }

func newOAuth2() *OAuth2 {
	return &OAuth2{
		Provider:        OIDC,
		GroupsClaim:     defaultGroupsClaim,
		CallbackPath:    "/oauth2/callback",
		SignOutPath:     "/oauth2/sign_out",
		SessionLifetime: 12 * time.Hour,
		UserHeader:      "X-Forwarded-User",
		EmailHeader:     "X-Forwarded-Email",
		GroupsHeader:    "X-Forwarded-Groups",
	}
}

// RequestedScopes returns Scopes, or the provider's default.
func (o *OAuth2) RequestedScopes() []string {
	switch {
	case o.Scopes != nil:
		return o.Scopes
	case o.Provider == GitHub:
		return []string{"user:email", "read:org"}
	}
	return []string{"openid", "email", "profile"}
}

// GitHubURLs returns where the site and its API are, without a final slash.
func (o *OAuth2) GitHubURLs() (site, api string) {
	site = strings.TrimSuffix(cmp.Or(o.GitHubURL, publicGitHub), "/")
	if api = site + "/api/v3"; site == publicGitHub {
		api = "https://api.github.com"
	}
	return site, strings.TrimSuffix(cmp.Or(o.GitHubAPIURL, api), "/")
}

// LoginID is equal for two blocks that learn the same about a user, and so can share a session.
func (o *OAuth2) LoginID() string {
	site, api := o.GitHubURLs()
	scopes := slices.Sorted(slices.Values(o.RequestedScopes()))
	return fmt.Sprintf("%q", append([]string{string(o.Provider), o.Issuer, site, api, o.ClientID, o.GroupsClaim}, scopes...))
}

// ServiceTLS implements [ServiceCaller].
func (o *OAuth2) ServiceTLS() *UpstreamTLS { return o.TLS }

// OwnedPaths implements [PathOwner].
func (o *OAuth2) OwnedPaths() []OwnedPath {
	return []OwnedPath{{"callback_path", o.CallbackPath}, {"sign_out_path", o.SignOutPath}}
}

// CanStandIn implements [PathOwner].
func (o *OAuth2) CanStandIn(other BlockSettings) bool {
	p, ok := other.(*OAuth2)
	return ok && o.LoginID() == p.LoginID() && o.ClientSecret == p.ClientSecret && reflect.DeepEqual(o.TLS, p.TLS) &&
		o.AfterSignOut == p.AfterSignOut && slices.Equal(o.OwnedPaths(), p.OwnedPaths())
}

// Validate implements [BlockSettings].
func (o *OAuth2) Validate() error {
	switch {
	case strings.TrimSpace(o.ClientID) != o.ClientID || o.ClientID == "":
		return invalid("client_id", "must be the id that the provider gave, without a space or a line break around it")
	case o.SessionLifetime < time.Second:
		return invalid("session_lifetime", `must be at least "1s"`)
	case slices.ContainsFunc(o.Scopes, func(scope string) bool { return scope == "" || strings.ContainsAny(scope, " ,\t\r\n") }):
		return invalid("scopes", `needs one scope in each item, as in ["openid", "email"]`)
	}
	checkProvider := o.checkOIDC
	if o.Provider == GitHub {
		checkProvider = o.checkGitHub
	}
	var fields identityFields
	return cmp.Or(
		checkProvider(), o.checkLists(), o.checkPaths(),
		checkBrowserURL("after_sign_out", o.AfterSignOut),
		fields.addOptional("user_header", o.UserHeader),
		fields.addOptional("email_header", o.EmailHeader),
		fields.addOptional("groups_header", o.GroupsHeader),
	)
}

func (o *OAuth2) checkOIDC() error {
	switch {
	case o.GitHubURL != "":
		return invalid("github_url", `has no effect without provider = "github"`)
	case o.GitHubAPIURL != "":
		return invalid("github_api_url", `has no effect without provider = "github"`)
	case o.Issuer == "":
		return invalid("issuer", `is missing: give the URL of an OpenID Connect provider, or set provider = "github"`)
	case strings.Contains(o.Issuer, "/.well-known/"):
		return invalid("issuer", `must end before "/.well-known/", which Sluice appends`)
	case !slices.Contains(o.RequestedScopes(), "openid"):
		return invalid("scopes", `must hold "openid"`)
	case o.GroupsClaim == "":
		return invalid("groups_claim", `must name a claim, such as "groups"`)
	}
	return cmp.Or(checkProviderURL("issuer", o.Issuer), checkServiceTLS(o.TLS, o.Issuer))
}

func (o *OAuth2) checkGitHub() error {
	switch scopes := o.RequestedScopes(); {
	case o.Issuer != "":
		return invalid("issuer", "has no effect with GitHub: remove it, and set github_url for GitHub Enterprise")
	case o.GroupsClaim != defaultGroupsClaim:
		return invalid("groups_claim", "has no effect with GitHub, whose groups are organisations and teams")
	case o.ClientSecret == "":
		return invalid("client_secret", "is missing, and GitHub needs it")
	case len(o.AllowGroups) > 0 && !slices.Contains(scopes, "read:org"):
		return invalid("scopes", `must hold "read:org" for allow_groups`)
	case len(o.AllowEmails)+len(o.AllowDomains) > 0 && !slices.Contains(scopes, "user:email"):
		return invalid("scopes", `must hold "user:email" for allow_emails and allow_domains`)
	}
	site, api := o.GitHubURLs()
	return cmp.Or(checkProviderURL("github_url", site), checkProviderURL("github_api_url", api), checkServiceTLS(o.TLS, site))
}

// checkProviderURL accepts a URL to which a path can be appended.
func checkProviderURL(setting, text string) error {
	if strings.Contains(text, "?") {
		return invalid(setting, "can have no query")
	}
	return checkServiceURL(setting, text)
}

func (o *OAuth2) checkLists() error {
	switch listed := len(o.AllowEmails)+len(o.AllowDomains)+len(o.AllowGroups) > 0; {
	case listed && o.AllowAnyone:
		return invalid("allow_anyone", "leaves the allow lists without effect: remove it, or them")
	case !listed && !o.AllowAnyone:
		return invalid("allow_emails", "or allow_domains or allow_groups must say who may enter; allow_anyone = true admits every account of the provider")
	case slices.Contains(o.AllowGroups, ""), slices.Contains(o.AllowGroups, "*"):
		return invalid("allow_groups", `needs the whole name of a group in each item, not "" or "*"`)
	}
	for _, email := range o.AllowEmails {
		if name, domain, _ := strings.Cut(email, "@"); name == "" || strings.ContainsAny(name, "* ,\t\r\n") || !namesOneHost(domain) {
			return invalid("allow_emails", `needs whole addresses such as "name@example.com", not %q; allow_domains takes domains`, email)
		}
	}
	for _, domain := range o.AllowDomains {
		if !namesOneHost(domain) {
			return invalid("allow_domains", `needs domains such as "example.com", without "@" or "*", not %q`, domain)
		}
	}
	return nil
}

func (o *OAuth2) checkPaths() error {
	const unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/"
	for _, owned := range o.OwnedPaths() {
		if text := owned.Path; text == "/" || path.Clean("/"+text) != text || strings.Trim(text, unreserved) != "" {
			return invalid(owned.Setting, `must be a plain path such as "/oauth2/callback", not %q`, text)
		}
	}
	if o.SignOutPath == o.CallbackPath {
		return invalid("sign_out_path", "must differ from callback_path")
	}
	return nil
}
