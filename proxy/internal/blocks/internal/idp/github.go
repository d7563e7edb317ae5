package idp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/oauth2"
)

const (
	gitHubPageSize = 100
	maxGitHubPages = 10
)

type gitHub struct {
	application
	endpoint oauth2.Endpoint
	api      string
}

type gitHubAccount struct{ Login string }

type gitHubEmail struct {
	Email             string
	Primary, Verified bool
}

type gitHubTeam struct {
	Slug         string
	Organization gitHubAccount
}

func newGitHub(app application) *gitHub {
	site, api := app.settings.GitHubURLs()
	return &gitHub{app, oauth2.Endpoint{AuthURL: site + "/login/oauth/authorize", TokenURL: site + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams}, api}
}

// Follow returns at once, as GitHub's endpoints are fixed.
func (*gitHub) Follow(context.Context) {}

func (p *gitHub) LoginURL(_ context.Context, callback string, attempt Attempt) (string, error) {
	return p.config(p.endpoint, callback).AuthCodeURL(attempt.State, oauth2.S256ChallengeOption(attempt.Verifier)), nil
}

func (p *gitHub) Redeem(ctx context.Context, callback string, attempt Attempt, code string) (Identity, error) {
	token, err := p.config(p.endpoint, callback).Exchange(p.context(ctx), code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return Identity{}, err
	}
	user, err := askGitHub[gitHubAccount](ctx, p, token, "/user")
	if err != nil {
		return Identity{}, err
	}
	if user.Login == "" {
		return Identity{}, errors.New("GitHub named no user")
	}
	identity, scopes := Identity{User: user.Login}, p.settings.RequestedScopes()
	if slices.Contains(scopes, "user:email") {
		identity.Emails, err = p.emails(ctx, token)
	}
	if err == nil && slices.Contains(scopes, "read:org") {
		identity.Groups, err = p.groups(ctx, token)
	}
	return identity, err
}

func (p *gitHub) emails(ctx context.Context, token *oauth2.Token) ([]string, error) {
	all, err := listGitHub[gitHubEmail](ctx, p, token, "/user/emails")
	var verified []string
	for _, e := range all {
		if e.Verified && e.Primary {
			verified = slices.Insert(verified, 0, e.Email)
		} else if e.Verified {
			verified = append(verified, e.Email)
		}
	}
	return verified, err
}

// groups returns "organisation" and "organisation/team" in lower case, which GitHub ignores.
func (p *gitHub) groups(ctx context.Context, token *oauth2.Token) ([]string, error) {
	organisations, err := listGitHub[gitHubAccount](ctx, p, token, "/user/orgs")
	if err != nil {
		return nil, err
	}
	var groups []string
	for _, o := range organisations {
		groups = append(groups, strings.ToLower(o.Login))
	}
	teams, err := listGitHub[gitHubTeam](ctx, p, token, "/user/teams")
	for _, team := range teams {
		groups = append(groups, strings.ToLower(team.Organization.Login+"/"+team.Slug))
	}
	return groups, err
}

func listGitHub[T any](ctx context.Context, p *gitHub, token *oauth2.Token, path string) ([]T, error) {
	var all []T
	for number := range maxGitHubPages {
		page, err := askGitHub[[]T](ctx, p, token, fmt.Sprintf("%s?per_page=%d&page=%d", path, gitHubPageSize, number+1))
		if err != nil {
			return nil, err
		}
		if all = append(all, page...); len(page) < gitHubPageSize {
			return all, nil
		}
	}
	return nil, fmt.Errorf("%s has %d entries or more", path, len(all))
}

func askGitHub[T any](ctx context.Context, p *gitHub, token *oauth2.Token, target string) (reply T, _ error) {
	body, err := getJSON(ctx, p.client, p.api+target, token.AccessToken)
	if err != nil {
		return reply, err
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return reply, fmt.Errorf("the reply to %s: %w", target, err)
	}
	return reply, nil
}
