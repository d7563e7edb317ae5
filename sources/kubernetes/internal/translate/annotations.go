package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The prefixes of annotations and labels that are addressed to Sluice. Both mean the same.
const (
	ownPrefix   = "sluice.ingress"
	otherPrefix = "proksi.ingress"
)

// annotations holds the values that an Ingress has written.
type annotations struct {
	blocks, authSecret, tls      string
	upstream, protocol, caSecret string
}

// ownAnnotation returns the name of an annotation that is addressed to Sluice, without its prefix.
// One whose prefix is only nearly right is addressed to Sluice too, and has no name.
func ownAnnotation(key string) (name string, ok bool) {
	prefix, name, _ := strings.Cut(key, "/")
	if prefix == ownPrefix || prefix == otherPrefix {
		return name, true
	}
	prefix = strings.ToLower(prefix)
	known, _ := new(annotations).field(name)
	return "", slices.ContainsFunc([]string{ownPrefix, otherPrefix}, func(right string) bool {
		product, _, _ := strings.Cut(right, ".")
		return strings.HasPrefix(prefix, right) || known != nil && strings.Contains(prefix, product)
	})
}

// field returns where an annotation goes, or nil, and its values if they can be listed.
func (a *annotations) field(name string) (field *string, values []string) {
	switch name {
	case "blocks":
		return &a.blocks, nil
	case "auth-secret":
		return &a.authSecret, nil
	case "ca-secret":
		return &a.caSecret, nil
	case "tls":
		return &a.tls, []string{"true", "false"}
	case "upstream":
		return &a.upstream, []string{"pods", "service"}
	case "protocol":
		return &a.protocol, []string{"http", "https", "h2c", "grpc", "grpcs"}
	}
	return nil, nil
}

// readAnnotations skips the Ingress for any that it cannot follow, as that may have restricted access.
func (b *bidder) readAnnotations() {
	for _, key := range slices.Sorted(maps.Keys(b.ingress.Annotations)) {
		name, own := ownAnnotation(key)
		if !own {
			continue
		}
		field, values := b.notes.field(name)
		value := b.ingress.Annotations[key]
		if name != "blocks" { // its line numbers must hold
			value = strings.ToLower(strings.TrimSpace(value))
		}
		switch {
		case name == "":
			b.skipf("the annotation %s has a wrong prefix: write %s/ before its name, or remove it", key, ownPrefix)
		case field == nil:
			b.skipf("the annotation %s is unknown: use one of blocks, auth-secret, tls, upstream, protocol and ca-secret, or remove it", key)
		case values != nil && !slices.Contains(values, value):
			b.skipf("the annotation %s is %.40q: write one of %s", key, value, strings.Join(values, ", "))
		case strings.HasSuffix(name, "-secret") && (value == "" || strings.Contains(value, "/")):
			b.skipf("the annotation %s is %.80q: give the bare name of a Secret in the Ingress's own namespace", key, value)
		case *field != "" && *field != value:
			b.skipf("the annotation %s differs from %s/%s, which means the same: remove one of them", key, otherPrefix, name)
		default:
			*field = value
		}
	}
}

// skipf closes every path of the Ingress.
func (b *bidder) skipf(format string, args ...any) {
	reason := fmt.Sprintf(format, args...)
	b.fault = cmp.Or(b.fault, reason)
	b.reportf(b.origin, "every path of this Ingress answers 503, because %s", reason)
}
