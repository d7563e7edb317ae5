package blocks

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http/httpguts"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/route"
	"github.com/sluice/sluice/proxy/internal/blocks/internal/idp"
)

func TestAnyIdentitySurvivesAsOneMemberOfAField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.OneOf(rapid.RuneFrom([]rune(" \t\r\n\x00\x7f%,0A")), rapid.Rune())).Draw(t, "text")
		escaped := escapeIdentity(text, "%,")
		require.True(t, httpguts.ValidHeaderFieldValue(escaped))
		require.NotContains(t, escaped, ",")
		decoded, err := url.PathUnescape(strings.Trim(escaped, " \t"))
		require.NoError(t, err)
		require.Equal(t, text, decoded)
	})
}

func TestGuestListMatchesWholeAddressesAndDomains(t *testing.T) {
	list := newGuestList(&route.OAuth2{AllowEmails: []string{"Kim@home.test"}, AllowDomains: []string{"Work.test"}})
	for email, want := range map[string]bool{
		"kim@HOME.test":         true,
		"any@work.TEST":         true,
		"\u212aim@home.test":    false,
		"any@wor\u212a.test":    false,
		"any@sub.work.test":     false,
		"any@network.test":      false,
		"any@work.test.evil":    false,
		"any@work.test@evil":    false,
		"any@evil@work.test":    false,
		"work.test":             false,
		"kim@home.test.example": false,
	} {
		_, listed := list.find(idp.Identity{User: "kim@home.test", Emails: []string{email}})
		assert.Equal(t, want, listed, email)
	}
}
