package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestExtractedHostsMeanWhatTheFileMeans(t *testing.T) {
	chain, key := newPair(t, tomorrow(), "a.example.com")
	const site = `host "A.example.com" { # the shop
  aliases = [for n in ["b", "c"] : "${n}.example.com"]
  certificate {
    pem = "a.pem"
    key = file("a.key")
  }
  basic_auth { htpasswd = "users" }
  headers {
    request { set = { "for" = env("ODD"), B = "c" } }
  }
  location "/" {
    max_in_flight = (num_cpus() * 2)
    upstream "u:1" { weight = true ? 2 : 3 }
  }
  location "/page" {
    respond {
      body = <<EOT
  kept   = as is
EOT
    }
  }
  location "/odd" {
    respond {
      body = <<EOT
${env("ODD")}
EOT
    }
  }
}
`
	enter(t, files{"etc/site.hcl": site, "etc/a.pem": chain, "etc/a.key": key, "etc/users": sha1Entry + "\n"})
	t.Setenv("ODD", `"a" \ $1 100%`)

	hosts, err := ExtractHosts("etc/site.hcl", []byte("\ufeff"+strings.ReplaceAll(site, "\n", "\r\n")))
	require.NoError(t, err)
	require.Len(t, hosts, 1)
	assert.Equal(t, "a.example.com", hosts[0].Name)
	assert.True(t, strings.HasPrefix(hosts[0].Text, "# the shop\naliases = [\"b.example.com\", \"c.example.com\"]\n"), hosts[0].Text)

	config, err := Load("etc/site.hcl")
	require.NoError(t, err)
	got, err := ParseHost(hosts[0].Name, hosts[0].Text, Untrusted{Source: route.File})
	require.NoError(t, err)
	users := got.Hosts[0].Blocks[0].Settings.(*route.BasicAuth)
	users.Htpasswd = users.Htpasswd[:len(sha1Entry)+1] // empty lines follow
	assert.Equal(t, withoutOrigins(config.State), withoutOrigins(got))
}

func TestExtractionFollowsIncludesAndLeavesTheCAToTheServer(t *testing.T) {
	enter(t, files{"sites/b.hcl": lines(`host "b" {;hsts {};respond { body = file("body") };}`), "sites/body": "${a}"})

	hosts, err := ExtractHosts("-", []byte(`include = ["sites/*.hcl"]`+"\n"+site("a")))

	require.NoError(t, err)
	assert.Equal(t, []HostText{{"a", "respond {}\n"}, {"b", "hsts {}\nrespond { body = \"$${a}\" }\n"}}, hosts)
}

func TestExtractionRefusesWhatCannotBeStored(t *testing.T) {
	enter(t, files{"big": strings.Repeat("a", maxUntrustedSize), "latin1": sha1Entry + "\n# caf\xe9"})
	for text, want := range map[string]string{
		``:                        "s.hcl: there is no host block",
		site("a") + `server {}`:   "s.hcl:4: server belongs in the configuration file",
		`tcp "a" {}`:              "s.hcl:1: tcp belongs in the configuration file",
		site("a") + site("A"):     `s.hcl:4: there is a host "a" at s.hcl:1 already`,
		inHost(`listen = [":1"]`): "s.hcl:2: listen opens a port",

		inLocation(`upstream "unix:a" {}`):           "s.hcl:3: a unix socket",
		inLocation(`respond { body = file("big") }`): `s.hcl:1: host "a" cannot be stored: the text is larger`,
		inHost(`basic_auth { htpasswd = "latin1" }`): "s.hcl:2: htpasswd: the file is binary",
		inHost(`basic_auth { htpasswd = "none" }`):   `s.hcl:2: htpasswd: cannot read "none"`,
	} {
		_, err := ExtractHosts("s.hcl", []byte(lines(text)))
		assert.ErrorContains(t, err, want)
	}
}
