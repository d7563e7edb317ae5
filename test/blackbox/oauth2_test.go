package blackbox

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/test/internal/harness"
	"github.com/sluice/sluice/test/internal/login"
	"github.com/sluice/sluice/test/internal/wire"
)

const oauth2Anyone = "allow_anyone = true"

func oauth2Groups(n int) []string {
	groups := make([]string, n)
	for i := range groups {
		groups[i] = fmt.Sprintf("%036d", i)
	}
	return groups
}

func oauth2Provider() login.Provider {
	return login.Provider{Users: map[string]login.User{
		"staff":      {Email: "Staff@Corp.test", Groups: []string{"dev", "cn=a,admins"}},
		"admin":      {Email: "admin@other.test", Groups: []string{"admins"}},
		"guest":      {Email: "guest@other.test"},
		"unverified": {Email: "staff@corp.test", Unverified: true},
		"lookalike":  {Email: "staff@notcorp.test"},
		"joiner":     {Email: "joiner@corp.test", Groups: oauth2Groups(200)},
		"hoarder":    {Email: "hoarder@corp.test", Groups: oauth2Groups(400)},
	}}
}

// oauth2Setup is a provider, and an upstream that answers with what it learns of the user.
type oauth2Setup struct{ issuer, upstream string }

func oauth2Upstream(t *testing.T) string {
	return harness.Serve(t, wire.HTTP1, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"X-Forwarded-User", "X-Forwarded-Email", "X-Forwarded-Groups", "Cookie"} {
			fmt.Fprint(w, strings.Join(r.Header.Values(name), " and "), "|")
		}
	})).HCL()
}

func newOAuth2Setup(t *testing.T, provider login.Provider) oauth2Setup {
	at := harness.NewEndpoint(t, wire.HTTP1)
	at.Serve(t, provider.Handler(t, at))
	return oauth2Setup{login.Issuer(at), oauth2Upstream(t)}
}

func (o oauth2Setup) block(lines ...string) string {
	return harness.Block("oauth2", append(lines, harness.Set("issuer", o.issuer), harness.Set("client_id", login.ClientID), harness.Set("client_secret", login.ClientSecret))...)
}

func (o oauth2Setup) site(name string, lines ...string) string {
	return harness.Site(name, o.block(lines...), o.upstream)
}

// oauth2Callback goes from a page through the provider, and stops short of the callback.
func oauth2Callback(b *login.Browser, address string) *url.URL {
	next := b.Next(b.Step(address))
	for !strings.HasSuffix(next.Host, ".test") {
		next = b.Next(b.Step(next.String()))
	}
	return next
}

func oauth2Cookies(b *login.Browser) string {
	var pairs []string
	for _, cookie := range b.Jar.Cookies(&url.URL{Scheme: "http", Host: "app.test"}) {
		pairs = append(pairs, cookie.String())
	}
	return "Cookie: " + strings.Join(pairs, "; ")
}

func TestOAuth2SignsInAndOut(t *testing.T) {
	t.Parallel()
	o := newOAuth2Setup(t, oauth2Provider())
	s := harness.Start(t, harness.Server(`trusted_proxies = ["127.0.0.1"]`), o.site("app.test", oauth2Anyone))
	for origin, proto := range map[string]string{"http://app.test": "HTTP/1.1", "https://app.test": "HTTP/2.0"} {
		b := login.NewBrowser(t, s, "staff")
		callback := oauth2Callback(b, origin+"/a%2Fb?c=d&e=%20")
		assert.Contains(t, callback.String(), origin+"/oauth2/callback?")
		back := b.Step(callback.String())
		assert.Equal(t, proto, back.Proto)
		assert.Equal(t, origin+"/a%2Fb?c=d&e=%20", b.Next(back).String())
		assert.Equal(t, "no-store", back.Header.Get("Cache-Control"))
		if proto == "HTTP/2.0" {
			assert.Regexp(t, `^__Host-\w+=[\w-]+; Path=/; Max-Age=43200; HttpOnly; Secure; SameSite=Lax$`, back.Header.Get("Set-Cookie"))
		}
		assert.Len(t, b.Jar.Cookies(callback), 1, "only the session is left")

		page := b.Step(origin+"/", "Cookie: own=1; other=2", "X-Forwarded-User: forged")
		assert.Equal(t, "staff|Staff@Corp.test|dev,cn=a%2Cadmins|own=1; other=2|", page.Body)
		assert.Equal(t, http.StatusBadRequest, b.Step(callback.String()).Status, "a callback works once")

		assert.Equal(t, "You are signed out.\n", b.Step(origin+"/oauth2/sign_out").Body)
		assert.Empty(t, b.Jar.Cookies(callback))
		assert.Equal(t, http.StatusFound, b.Step(origin+"/").Status)
	}
	unverified := login.NewBrowser(t, s, "unverified").Open("http://app.test/", "X-Forwarded-Email: forged", "X-Forwarded-Groups: forged")
	assert.Equal(t, "unverified||||", unverified.Body)
}

func TestOAuth2RedirectsOnlyNavigations(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, newOAuth2Setup(t, oauth2Provider()).site("app.test", oauth2Anyone))
	for _, protocol := range harness.ClientProtocols() {
		client := s.Dial(t, protocol, "app.test")
		assert.Equal(t, http.StatusFound, client.Get("/", "Sec-Fetch-Mode: navigate").Status)
		for _, request := range []wire.Message{
			{Fields: wire.Fields{"Accept: */*"}},
			{Fields: wire.Fields{"Accept: text/html", "Sec-Fetch-Mode: cors"}},
			{Method: http.MethodPost, Fields: wire.Fields{"Accept: text/html"}},
		} {
			reply := client.Send(request).Reply()
			assertOwnReply(t, http.StatusUnauthorized, reply)
			assert.False(t, reply.Fields.Has("Set-Cookie"))
		}
	}
}

func TestOAuth2AppliesItsListsToEveryRequest(t *testing.T) {
	t.Parallel()
	o := newOAuth2Setup(t, oauth2Provider())
	s := harness.Start(t, o.site("app.test", `allow_domains = ["CORP.test"]`, `allow_groups = ["admins"]`))
	browsers := map[string]*login.Browser{}
	admitted := func(fetch func(*login.Browser, string, ...string) login.Page) (users []string) {
		for user, b := range browsers {
			if page := fetch(b, "http://app.test/"); page.Status == http.StatusOK {
				users = append(users, user)
			} else {
				assert.Equal(t, http.StatusForbidden, page.Status, user)
			}
		}
		return users
	}
	for _, user := range []string{"staff", "admin", "guest", "unverified", "lookalike"} {
		browsers[user] = login.NewBrowser(t, s, user)
	}
	assert.ElementsMatch(t, []string{"staff", "admin"}, admitted((*login.Browser).Open))

	s.Reconfigure(o.site("app.test", `allow_emails = ["Guest@other.test", "staff@corp.test"]`))
	assert.ElementsMatch(t, []string{"staff", "guest"}, admitted((*login.Browser).Step))
}

func TestOAuth2SessionOpensOnlyItsOwnPlace(t *testing.T) {
	t.Parallel()
	o, other := newOAuth2Setup(t, oauth2Provider()), newOAuth2Setup(t, oauth2Provider())
	key := func(char string) string { return harness.Server(harness.Set("cookie_key", strings.Repeat(char, 32))) }
	s := harness.Start(t, key("a"), o.site("*.test", oauth2Anyone))
	b := login.NewBrowser(t, s, "staff")
	require.Equal(t, http.StatusOK, b.Open("http://app.test/").Status)
	session := oauth2Cookies(b)
	name, value, _ := strings.Cut(session, "=")

	assert.Equal(t, http.StatusOK, s.Get("APP.test./", session).Status)
	assert.Equal(t, http.StatusUnauthorized, s.Get("other.test/", session).Status)
	for _, broken := range []string{"", "x", value[:len(value)-4], "AAAA" + value[4:]} {
		assert.Equal(t, http.StatusUnauthorized, s.Get("app.test/", name+"="+broken).Status)
	}
	stranger := login.NewBrowser(t, s, "")
	stranger.Step("http://app.test/")
	_, pending, _ := strings.Cut(oauth2Cookies(stranger), "=")
	assert.Equal(t, http.StatusUnauthorized, s.Get("app.test/", name+"="+pending).Status, "a login that has only begun is no session")

	replica := harness.Start(t, key("a"), o.site("app.test", oauth2Anyone))
	assert.Equal(t, http.StatusOK, replica.Get("app.test/", session).Status)
	replica.Reconfigure(key("b"), o.site("app.test", oauth2Anyone))
	assert.Equal(t, http.StatusUnauthorized, replica.Get("app.test/", session).Status)

	s.Reconfigure(key("a"), other.site("*.test", oauth2Anyone))
	b = login.NewBrowser(t, s, "staff")
	require.Equal(t, http.StatusOK, b.Open("http://app.test/").Status)
	name, _, _ = strings.Cut(oauth2Cookies(b), "=")
	assert.Equal(t, http.StatusUnauthorized, s.Get("app.test/", name+"="+value).Status, "another provider's session")
}

func TestOAuth2SessionExpiresThoughTheCookieIsKept(t *testing.T) {
	t.Parallel()
	o := newOAuth2Setup(t, oauth2Provider())
	s := harness.Start(t, o.site("app.test", oauth2Anyone))
	b := login.NewBrowser(t, s, "staff")
	require.Equal(t, http.StatusOK, b.Open("http://app.test/").Status)
	s.Reconfigure(o.site("app.test", oauth2Anyone, `session_lifetime = "1s"`))
	harness.Await(t, "the session ends", func() bool { return s.Get("app.test/", oauth2Cookies(b)).Status == http.StatusUnauthorized })
}

func TestOAuth2CallbackBelongsToOneLogin(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, newOAuth2Setup(t, oauth2Provider()).site("app.test", oauth2Anyone))
	with := func(u *url.URL, name, value string) string {
		changed, query := *u, u.Query()
		query.Set(name, value)
		changed.RawQuery = query.Encode()
		return changed.String()
	}
	const page = "http://app.test/"
	b, foreign := login.NewBrowser(t, s, "staff"), oauth2Callback(login.NewBrowser(t, s, "guest"), page)

	assert.Equal(t, http.StatusBadGateway, b.Open(with(b.Next(b.Step(page)), "nonce", "another")).Status)
	s.AwaitLog("sign-in failed", "nonce")
	assert.Equal(t, http.StatusBadRequest, b.Step(foreign.String()).Status, "another browser's state")
	assert.Equal(t, http.StatusBadGateway, b.Step(with(oauth2Callback(b, page), "code", foreign.Query().Get("code"))).Status, "another login's code")
	assert.Equal(t, http.StatusBadRequest, b.Step(with(oauth2Callback(b, page), "iss", "https://another.test")).Status)
	assert.Equal(t, http.StatusForbidden, b.Step(with(oauth2Callback(b, page), "code", "")).Status)
	assert.Empty(t, b.Jar.Cookies(foreign))
}

func TestOAuth2ReturnsEachTabToItsOwnPage(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, newOAuth2Setup(t, oauth2Provider()).site("app.test", oauth2Anyone))
	b := login.NewBrowser(t, s, "staff")
	for range 40 {
		b.Step("http://app.test/abandoned")
	}
	assert.Less(t, len(oauth2Cookies(b)), 6100)

	tabs := map[string]*url.URL{}
	for _, target := range []string{"/one", "/two?rd=http://evil.example", "//evil.example/", "/%5Cevil.example", "/long?" + strings.Repeat("x", 1700)} {
		tabs[target] = oauth2Callback(b, "http://app.test"+target)
	}
	tabs["/longer"] = oauth2Callback(b, "http://app.test/longer?"+strings.Repeat("x", 5000))
	for target, callback := range tabs {
		assert.Equal(t, "http://app.test"+target, b.Step(callback.String()).Header.Get("Location"))
	}
}

func TestOAuth2HoldsManyGroups(t *testing.T) {
	t.Parallel()
	provider := oauth2Provider()
	provider.ClaimsInToken = true
	o := newOAuth2Setup(t, provider)
	s := harness.Start(t, o.site("app.test", fmt.Sprintf("allow_groups = [%q]", oauth2Groups(200)[199]), `after_sign_out = "/bye"`))

	b := login.NewBrowser(t, s, "joiner")
	page := b.Open("https://app.test/")
	assert.Equal(t, "joiner|joiner@corp.test|"+strings.Join(oauth2Groups(200), ",")+"||", page.Body)
	for _, cookie := range b.Jar.Cookies(page.URL) {
		assert.LessOrEqual(t, len(cookie.String()), 4096)
	}
	assert.Equal(t, "/bye", b.Step("https://app.test/oauth2/sign_out").Header.Get("Location"))
	assert.Empty(t, b.Jar.Cookies(page.URL))

	assert.Equal(t, http.StatusBadGateway, login.NewBrowser(t, s, "hoarder").Open("https://app.test/").Status)
	s.AwaitLog("sign-in failed", "400 groups")
}

func TestOAuth2GetsItsCallbackFromAnyLocation(t *testing.T) {
	t.Parallel()
	o, other := newOAuth2Setup(t, oauth2Provider()), newOAuth2Setup(t, oauth2Provider())
	s := harness.Start(t,
		harness.Host("app.test",
			harness.Location("^/oauth2", harness.Respond("public")),
			harness.Location("/admin", o.block(`allow_groups = ["admins"]`), o.upstream),
			harness.Location("/staff/:id", o.block(`allow_domains = ["corp.test"]`), o.upstream),
			harness.Location("/partner", other.block(oauth2Anyone, `callback_path = "/p/callback"`, `sign_out_path = "/p/out"`), o.upstream),
		),
		harness.Host("api.test", o.block(oauth2Anyone), harness.Location("/api", o.upstream)),
	)
	b := login.NewBrowser(t, s, "staff")
	assert.Equal(t, http.StatusOK, b.Open("http://app.test/staff/1").Status)
	assert.Equal(t, http.StatusForbidden, b.Step("http://app.test/admin").Status, "the session is shared, the list is not")
	assert.Equal(t, http.StatusFound, b.Step("http://app.test/partner").Status)
	assert.Equal(t, "staff|Staff@Corp.test|dev,cn=a%2Cadmins||", b.Open("http://app.test/partner").Body)
	assert.Equal(t, http.StatusOK, b.Step("http://app.test/staff/1").Status)
	assert.Equal(t, "public", b.Step("http://app.test/oauth2/callback/more").Body)
	assert.Equal(t, http.StatusOK, b.Open("http://api.test/api").Status)

	for _, rival := range []string{
		harness.Location("/oauth2/callback", "exact = true", o.upstream),
		harness.Location("/b", other.block(oauth2Anyone), o.upstream),
		harness.Location("/oauth2/callback", "exact = true", `match { methods = ["POST"] }`, o.block(oauth2Anyone), o.upstream),
	} {
		offline := harness.New(t)
		offline.WriteConfig(harness.Host("app.test", rival, harness.Location("/a", o.block(oauth2Anyone), o.upstream)))
		result := offline.Exec("check", "-c", harness.ConfigFile)
		assert.Equal(t, 1, result.Code)
		assert.Regexp(t, `config.hcl:\d+.*config.hcl:2 .*set callback_path to a path of its own`, result.Stderr)
	}
}

func TestOAuth2StartsWithoutItsProviderAndOutlastsIt(t *testing.T) {
	t.Parallel()
	at := harness.NewEndpoint(t, wire.HTTP1TLS)
	o := oauth2Setup{login.Issuer(at), oauth2Upstream(t)}
	s := harness.Start(t, o.site("app.test", oauth2Anyone, harness.Block("tls", harness.Set("ca", at.CA.PEM))))
	s.AwaitLog("provider not discovered")
	assertOwnReply(t, http.StatusServiceUnavailable, s.Get("app.test/", "Accept: text/html"))

	stop := at.Serve(t, oauth2Provider().Handler(t, at))
	b := login.NewBrowser(t, s, "guest")
	assert.Equal(t, http.StatusOK, b.Open("http://app.test/").Status)
	stop()
	assert.Equal(t, http.StatusOK, b.Step("http://app.test/").Status)
}

func TestOAuth2WorksAsAPublicClientWithItsOwnNames(t *testing.T) {
	t.Parallel()
	provider := oauth2Provider()
	provider.Public = true
	o := newOAuth2Setup(t, provider)
	s := harness.Start(t, harness.Site("app.test", o.upstream, harness.Block("oauth2", harness.Set("issuer", o.issuer), harness.Set("client_id", login.ClientID),
		`scopes = ["openid", "email"]`, `groups_claim = "sub"`, `allow_groups = ["guest"]`, `user_header = ""`, `email_header = "X-Forwarded-User"`)))
	assert.Equal(t, "guest@other.test||guest||", login.NewBrowser(t, s, "guest").Open("http://app.test/").Body)
}
