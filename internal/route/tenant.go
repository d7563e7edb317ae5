package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// The limits of a tenant, on the work that no budget of bytes covers.
const (
	minTenantCheckInterval = time.Second
	minTenantJWKSRefresh   = time.Minute
	maxTenantCallTimeout   = time.Minute
	maxTenantMirrored      = 1024
	// Each of these is about a quarter of a second, for which others may have to wait.
	maxTenantBcryptCost     = 12
	maxTenantSHACryptRounds = 200_000
	// maxTenantProgram counts instructions. Each may run for every byte of a request's head.
	maxTenantProgram = 500
	// maxTenantEchoes counts the placeholders of a block that may each stand for most of a head.
	maxTenantEchoes = 8
	// maxTenantTemplates is the text of a block that is copied for every request.
	maxTenantTemplates = 32 * KiB
)

// CheckTenant reports the first setting of a valid location and its backend,
// which may be nil, that only the operator may have: an address that would not
// be dialled, or a cost that other tenants would bear.
func CheckTenant(location *Location, backend *Backend) error {
	for _, block := range location.Blocks {
		if err := checkTenantBlock(block.Settings); err != nil {
			return fmt.Errorf("%s: %w", block.Name, err)
		}
	}
	if location.Match != nil && programSize(location.Match) > maxTenantProgram {
		return invalid("match", "can have regular expressions of at most %d steps in an Ingress, with each repetition written out: simplify them", maxTenantProgram)
	}
	steering := 0
	for _, steer := range location.Steer {
		if steer.Match != nil {
			steering += programSize(steer.Match)
		}
	}
	if steering > maxTenantProgram {
		return invalid("steer", "can have regular expressions of at most %d steps in an Ingress, with each repetition written out: simplify them", maxTenantProgram)
	}
	switch {
	case backend == nil:
	case backend.MaxInFlight > defaultMaxInFlight:
		return tenantLimit("max_in_flight", "at most", defaultMaxInFlight)
	case backend.HealthCheck != nil && backend.HealthCheck.Interval < minTenantCheckInterval:
		return fmt.Errorf("health_check: %w", tenantLimit("interval", "at least", minTenantCheckInterval))
	}
	return nil
}

func tenantLimit[T int | time.Duration](setting, bound string, limit T) error {
	return invalid(setting, "must be %s %v in an Ingress", bound, limit)
}

func checkTenantBlock(settings BlockSettings) error {
	switch s := settings.(type) {
	case *ForwardAuth:
		service, target := s.cutURL()
		return cmp.Or(checkTenantTarget("url", service), checkTenantTimeout(s.Timeout), checkTenantTemplates(target, s.Host, s.cacheKey()),
			checkTenantTemplates(slices.Collect(maps.Values(s.Headers))...), checkTenantTemplates(s.Signin))
	case *Mirror:
		if s.MaxInFlight > maxTenantMirrored {
			return tenantLimit("max_in_flight", "at most", maxTenantMirrored)
		}
		return cmp.Or(checkTenantTarget("upstream", s.Upstream), checkTenantTimeout(s.Timeout), checkTenantTemplates(s.Host, s.Path))
	case *JWT:
		if s.JWKSRefresh < minTenantJWKSRefresh {
			return tenantLimit("jwks_refresh", "at least", minTenantJWKSRefresh)
		}
		return checkTenantTarget("jwks_url", s.JWKSURL)
	case *OAuth2:
		return cmp.Or(checkTenantTarget("issuer", s.Issuer), checkTenantTarget("github_url", s.GitHubURL), checkTenantTarget("github_api_url", s.GitHubAPIURL))
	case *BasicAuth:
		return checkTenantHashes(s)
	case *Headers:
		var templates []string
		for _, fields := range []map[string]string{s.Request.Set, s.Request.Add, s.Response.Set, s.Response.Add} {
			templates = slices.AppendSeq(templates, maps.Values(fields))
		}
		return cmp.Or(checkTenantTemplates(templates...), checkTenantWhen(s.When))
	case *Rewrite:
		return cmp.Or(checkTenantTemplates(s.AddPrefix, s.Path, s.Host), checkTenantWhen(s.When))
	case *Redirect:
		return cmp.Or(checkTenantTemplates(s.To), checkTenantWhen(s.When))
	case *Respond:
		return checkTenantWhen(s.When)
	case *RewriteResponse:
		err := checkTenantTemplates(s.templates()...)
		for _, replacement := range s.replacements() {
			if replacement.IsRegexp() {
				err = cmp.Or(err, checkTenantRegexp("from", replacement.From))
			}
		}
		return err
	}
	return nil
}

func checkTenantWhen(when *When) error {
	if when == nil {
		return nil
	}
	return cmp.Or(checkTenantTemplates(when.Value), checkTenantRegexp("matches", when.Matches))
}

func checkTenantRegexp(setting, expression string) error {
	compiled, err := CompileRegexp(expression)
	if err == nil && compiled.steps() > maxTenantProgram {
		return invalid(setting, "can have at most %d steps in an Ingress, with each repetition written out: simplify it", maxTenantProgram)
	}
	return err
}

func checkTenantTimeout(timeout time.Duration) error {
	if timeout > maxTenantCallTimeout {
		return tenantLimit("timeout", "at most", maxTenantCallTimeout)
	}
	return nil
}

func checkTenantHashes(settings *BasicAuth) error {
	accounts, err := settings.Accounts()
	for _, account := range accounts {
		if cost, _ := bcrypt.Cost([]byte(account.Secret)); account.Scheme == BcryptPassword && cost > maxTenantBcryptCost {
			return invalid("htpasswd", `has a bcrypt cost of %d, and an Ingress may have at most %d: make it anew with "htpasswd -B -C 10"`, cost, maxTenantBcryptCost)
		}
		if account.Scheme == SHACryptPassword && account.Rounds() > maxTenantSHACryptRounds {
			return invalid("htpasswd", `has a hash of %d rounds, and an Ingress may have at most %d: make it anew with "htpasswd -B"`, account.Rounds(), maxTenantSHACryptRounds)
		}
	}
	return err
}

func checkTenantTemplates(templates ...string) error {
	echoing := []Variable{VarPath, VarQuery, VarURI, VarEscapedURI, VarArgs, VarAuthority, VarPort, VarCapture, VarHeader, VarCookie, VarParameter}
	size, echoes := 0, 0
	for _, template := range templates {
		size += len(template)
		for _, part := range ParseTemplate(template) {
			if slices.Contains(echoing, part.Variable) {
				echoes++
			}
		}
	}
	switch {
	case Size(size) > maxTenantTemplates:
		return fmt.Errorf("its values can come to at most %v in an Ingress: shorten them", maxTenantTemplates)
	case echoes > maxTenantEchoes:
		return fmt.Errorf("it can use captures and placeholders that repeat the request, such as {uri} and {header:NAME}, at most %d times in an Ingress, not %d", maxTenantEchoes, echoes)
	}
	return nil
}

// programSize counts the instructions of a valid match's regular expressions.
func programSize(m *Match) (size int) {
	for _, c := range m.Conditions() {
		if re, _ := c.Pattern.Regexp(); re != nil {
			size += re.steps()
		}
	}
	return size
}
