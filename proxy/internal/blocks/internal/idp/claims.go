package idp

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Claims are what a provider says about a user, under names that it chooses.
type Claims map[string]json.RawMessage

// find takes name as it stands, and else as a path such as "realm_access.roles".
func (c Claims) find(name string) json.RawMessage {
	if value, ok := c[name]; ok {
		return value
	}
	var inner Claims
	if outer, rest, ok := strings.Cut(name, "."); ok && json.Unmarshal(c[outer], &inner) == nil {
		return inner.find(rest)
	}
	return nil
}

// Texts returns a claim's value, or its members if it is a list. Anything but a
// string is given as JSON, and what is null or empty is left out.
func (c Claims) Texts(name string) (texts []string, isList bool) {
	value := c.find(name)
	var members []json.RawMessage
	if isList = json.Unmarshal(value, &members) == nil; !isList {
		members = []json.RawMessage{value}
	}
	for _, member := range members {
		var text string
		var compact bytes.Buffer
		if json.Unmarshal(member, &text) != nil && json.Compact(&compact, member) == nil {
			text = compact.String()
		}
		if text != "" {
			texts = append(texts, text)
		}
	}
	return texts, isList
}

// Text returns a claim that is a single value, or else "".
func (c Claims) Text(name string) string {
	if texts, isList := c.Texts(name); !isList && len(texts) == 1 {
		return texts[0]
	}
	return ""
}
