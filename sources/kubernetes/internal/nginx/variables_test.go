package nginx

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestVariablesBecomePlaceholders(t *testing.T) {
	s := scope{
		place:    &Place{Namespace: "shop", Host: "example.com", Path: "/{id}", Service: "web", Port: "80"},
		captures: []string{"1", "rest"}, own: map[string]string{"mine": "a{host}"},
	}
	for text, want := range map[string]string{
		"$scheme://${HOST}x$request_uri":  "{scheme}://{host}x{uri}",
		"$is_args$args ${is_args}${args}": "{args} {args}",
		"$10 $2 $rest [$3]":               "{1}0 {rest} {rest} []",
		"$http_x_a $cookie_a_b $arg_a_b":  "{header:x-a} {cookie:a_b} {query:a_b}",
		"$proxy_upstream_name $Mine":      "shop-web-80 a{host}",
		"$server_name":                    "example.com",
		`{host} {"a": 1} $location_path`:  `{{host}} {"a": 1} /{{id}}`,
	} {
		got, err := s.template(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"$request_time", "$is_args", "$http_", "$upstream_http_a", "{$host}"} {
		_, err := s.template(text)
		assert.Error(t, err, text)
	}
}

func TestEachVariableHasAValidTemplate(t *testing.T) {
	for name, template := range requestVariables {
		headers := &route.Headers{Request: route.HeaderChanges{Set: map[string]string{"X-A": template}}}
		assert.NoError(t, headers.CheckCaptures(nil), name)
	}
}

func TestOnlyAnchorsTakeAFinalLineFeed(t *testing.T) {
	assert.Equal(t, `(/|\n?$)\$[$][]$][^\]$]\Q$\E\\\n?$|\n?$`, endAsPCRE(`(/|$)\$[$][]$][^\]$]\Q$\E\\$|\Z`))
}
