package test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN_ -]`)
	pageInRow  = regexp.MustCompile(`(?m)^\| \[[^]]+\]\((docs/[^)#]+)\) \|`)
)

// pages returns each Markdown file of the repository by its path, without its blocks of code.
func pages(t *testing.T) map[string]string {
	t.Helper()
	root, found := os.DirFS(".."), map[string]string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || name == "bin" || name == "dist"):
			return fs.SkipDir
		case path.Ext(name) != ".md":
			return nil
		}
		text, err := fs.ReadFile(root, name)
		found[name] = fencedCode.ReplaceAllString(string(text), "")
		return err
	}))
	require.Contains(t, found, "README.md")
	return found
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		name := slug
		if seen[slug] > 0 {
			name += "-" + strconv.Itoa(seen[slug])
		}
		seen[slug]++
		names = append(names, name)
	}
	return names
}

func TestEveryRelativeLinkResolves(t *testing.T) {
	all, links := pages(t), 0
	for name, page := range all {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(page, ""), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			links++
			file, anchor, anchored := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			_, err := fs.Stat(os.DirFS(".."), target)
			if assert.NoError(t, err, "%s links to %s", name, match[1]) && anchored {
				assert.Contains(t, anchors(all[target]), anchor, "%s links to %s", name, match[1])
			}
		}
	}
	assert.Positive(t, links)
}

func TestTheReadmeListsEveryPageOnce(t *testing.T) {
	all := pages(t)
	var written, listed []string
	for name := range all {
		if strings.HasPrefix(name, "docs/") {
			written = append(written, name)
		}
	}
	for _, match := range pageInRow.FindAllStringSubmatch(all["README.md"], -1) {
		listed = append(listed, match[1])
	}
	assert.ElementsMatch(t, written, listed)
}
