package nginx

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the tables of the reference page")

const referencePage = "../../../../docs/ingress-nginx-annotations.md"

func TestTheReferenceHasTheTables(t *testing.T) {
	written, err := os.ReadFile(referencePage)
	require.NoError(t, err)
	page := string(written)
	for name, text := range map[string]string{"annotations": annotationsText(), "directives": directivesText(), "variables": variablesText(), "keys": keysText()} {
		section := regexp.MustCompile(`(?s)<!-- ` + name + ` -->\n.*?<!-- end -->`)
		require.Regexp(t, section, page)
		page = section.ReplaceAllLiteralString(page, "<!-- "+name+" -->\n"+text+"<!-- end -->")
	}
	if *update {
		require.NoError(t, os.WriteFile(referencePage, []byte(page), 0o644))
		return
	}
	assert.Equal(t, page, string(written), "run this test with -update")
}

func annotationsText() string {
	counts := map[Verdict]int{}
	var rows strings.Builder
	for _, row := range slices.SortedFunc(slices.Values(table), func(a, b row) int { return cmp.Compare(a.name, b.name) }) {
		counts[row.verdict]++
		fmt.Fprintf(&rows, "| `%s` | %s | %s | %s |\n", row.name, row.verdict, consequence(row.stake), row.note)
	}
	return fmt.Sprintf("Of these %d, which include some that ingress-nginx reads but does not list, %d are the same, %d differ, %d have no effect and %d are unsupported.\n\n",
		len(table), counts[Same], counts[Differs], counts[NoEffect], counts[Unsupported]) +
		"| Annotation | Verdict | If not followed | Note |\n| --- | --- | --- | --- |\n" + rows.String()
}

func consequence(at stake) string {
	if at > tuning {
		return "closes"
	}
	return "warns"
}

func code(prefix string, names []string) string {
	return "`" + prefix + strings.Join(names, "`, `"+prefix) + "`"
}

func directivesText() string {
	return fmt.Sprintf("- Passed over, as they tune nginx itself: %s.\n- Left out with a warning: %s.\n- Passed over in `http-snippet`: %s.\n",
		code("", tunings), code("", omissions), code("", definitions))
}

func variablesText() string {
	return fmt.Sprintf("- Of the request: %s, `$is_args$args`, `$http_NAME`, `$cookie_NAME`, `$arg_NAME`, and captures by number or name.\n- Of the location: %s.\n",
		code("$", slices.Sorted(maps.Keys(requestVariables))), code("$", slices.Sorted(maps.Keys(placeVariables))))
}

func keysText() string {
	var text strings.Builder
	text.WriteString("| Keys | Verdict | If not followed | Note |\n| --- | --- | --- | --- |\n")
	fmt.Fprintf(&text, "| %s | as the annotation | as the annotation | The default for the annotation of that name |\n", code("", defaultKeys))
	fmt.Fprintf(&text, "| %s | as the annotation | as the annotation | For Ingresses without `auth-url` |\n", code("global-", globalAuthKeys))
	for _, k := range keys {
		fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", code("", strings.Fields(k.names)), k.verdict, consequence(k.stake), k.note)
	}
	return text.String()
}
