package blocks

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/internal/route"
)

func TestBasicAuthHashesThroughTheGateOfTheProcess(t *testing.T) {
	var budgets Budgets
	block, err := New(&route.BasicAuth{Htpasswd: "user:$apr1$ab$eIePjsejfBGR8ITtu2z0U1"}, Env{Budgets: &budgets})
	require.NoError(t, err)
	gate := reflect.ValueOf(&budgets.hashing).Elem()
	require.True(t, gate.IsZero())
	require.NoError(t, block.(*basicAuth).accounts.Check(t.Context, "user", "x"))
	assert.False(t, gate.IsZero(), "a gate makes its slots when it is first used")
}
