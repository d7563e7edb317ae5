package blocks

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
)

// guestList is the allow lists of an oauth2 block.
type guestList struct {
	anyone                  bool
	emails, domains, groups map[string]bool
}

func newGuestList(settings *route.OAuth2) guestList {
	l := guestList{settings.AllowAnyone, map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, email := range settings.AllowEmails {
		l.emails[lowerASCII(email)] = true
	}
	for _, domain := range settings.AllowDomains {
		l.domains[lowerASCII(domain)] = true
	}
	for _, group := range settings.AllowGroups {
		if settings.Provider == route.GitHub {
			group = lowerASCII(group)
		}
		l.groups[group] = true
	}
	return l
}

// find reports whether a user may enter, and with which address: the one that is listed, else the first.
func (l guestList) find(user idp.Identity) (email string, listed bool) {
	for _, email := range user.Emails {
		lower := lowerASCII(email)
		if _, domain, _ := strings.Cut(lower, "@"); l.emails[lower] || l.domains[domain] {
			return email, true
		}
	}
	if len(user.Emails) > 0 {
		email = user.Emails[0]
	}
	return email, l.anyone || slices.ContainsFunc(user.Groups, func(group string) bool { return l.groups[group] })
}

// lowerASCII leaves other letters alone, or the Kelvin sign would pass for "k".
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return string(lower)
}
