package manifest

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const noBreakSpace = "\u00a0"

// What a word processor or a web page makes of quotes and of spaces. YAML takes both for letters.
var (
	curlyQuoted  = regexp.MustCompile(`^[“”„‘’‚].*[“”‘’]$`)
	falselySplit = regexp.MustCompile(`(^-?|:)` + noBreakSpace)
)

// findPasted refuses the first key or value that was likely not meant as YAML reads it.
func findPasted(node *yaml.Node) *Error {
	switch bare := node.Kind == yaml.ScalarNode && node.Style == 0; {
	case bare && curlyQuoted.MatchString(node.Value):
		return Errorf(Invalid, "", `line %d: curly quotes do not quote: replace them with ", or put that around them`, node.Line)
	case bare && falselySplit.MatchString(node.Value):
		return Errorf(Invalid, "", "%s", noBreakSpaceAt(node.Line))
	}
	for _, child := range node.Content {
		if err := findPasted(child); err != nil {
			return err
		}
	}
	return nil
}

// explain adds the likely cause to the parser's complaint.
func explain(err error, data []byte) string {
	switch fault, at := strings.TrimPrefix(err.Error(), "yaml: "), bytes.Index(data, []byte(noBreakSpace)); {
	case strings.HasSuffix(fault, "cannot start any token"):
		return fault + `, such as a tab, "@" or a backtick: indent with spaces, and put such text in quotes`
	case strings.HasSuffix(fault, "alphabetic or numeric character"):
		return fault + ` after "*" or "&": put such text in quotes, as in "*.example.com"`
	case at >= 0:
		return fault + "; " + noBreakSpaceAt(lineAt(data, at))
	default:
		return fault
	}
}

func noBreakSpaceAt(line int) string {
	return fmt.Sprintf("line %d has a no-break space (U+00A0): use ordinary ones", line)
}
