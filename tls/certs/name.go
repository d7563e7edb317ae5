package certs

import (
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
)

// attributeSET is a relative distinguished name. The decoder goes by the end of the type's name.
type attributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// DistinguishedName writes a certificate's raw subject or issuer by RFC 2253,
// in ASCII and as OpenSSL does. [pkix.Name] would sort and merge its parts.
func DistinguishedName(raw []byte) (string, error) {
	var sets []attributeSET
	if _, err := asn1.Unmarshal(raw, &sets); err != nil {
		return "", fmt.Errorf("a name in the certificate cannot be read: %w", err)
	}
	var parts []string
	for _, set := range slices.Backward(sets) {
		var attributes []string
		for _, attribute := range slices.Backward(set) {
			oid := attribute.Type.String()
			var text string
			_, err := asn1.Unmarshal(attribute.Value.FullBytes, &text)
			switch name := attributeName(oid); {
			case name == oid || err != nil:
				attributes = append(attributes, fmt.Sprintf("%s=#%X", name, attribute.Value.FullBytes))
			default:
				attributes = append(attributes, name+"="+escapeAttribute(text))
			}
		}
		parts = append(parts, strings.Join(attributes, "+"))
	}
	return strings.Join(parts, ","), nil
}

// attributeName returns oid itself if it has no common name.
func attributeName(oid string) string {
	for _, known := range [...][2]string{
		{"2.5.4.3", "CN"}, {"2.5.4.4", "SN"}, {"2.5.4.5", "serialNumber"}, {"2.5.4.6", "C"}, {"2.5.4.7", "L"}, {"2.5.4.8", "ST"},
		{"2.5.4.9", "street"}, {"2.5.4.10", "O"}, {"2.5.4.11", "OU"}, {"2.5.4.12", "title"}, {"2.5.4.13", "description"},
		{"2.5.4.15", "businessCategory"}, {"2.5.4.17", "postalCode"}, {"2.5.4.41", "name"}, {"2.5.4.42", "GN"},
		{"2.5.4.43", "initials"}, {"2.5.4.44", "generationQualifier"}, {"2.5.4.46", "dnQualifier"}, {"2.5.4.65", "pseudonym"},
		{"2.5.4.72", "role"}, {"2.5.4.97", "organizationIdentifier"},
		{"0.9.2342.19200300.100.1.1", "UID"}, {"0.9.2342.19200300.100.1.25", "DC"},
		{"1.2.840.113549.1.9.1", "emailAddress"}, {"1.2.840.113549.1.9.2", "unstructuredName"},
		{"1.3.6.1.4.1.311.60.2.1.1", "jurisdictionL"}, {"1.3.6.1.4.1.311.60.2.1.2", "jurisdictionST"}, {"1.3.6.1.4.1.311.60.2.1.3", "jurisdictionC"},
	} {
		if known[0] == oid {
			return known[1]
		}
	}
	return oid
}

// escapeAttribute keeps a value from passing for several (RFC 2253 §2.4).
func escapeAttribute(text string) string {
	var escaped []byte
	for i, c := range []byte(text) {
		switch {
		case c < ' ' || c > '~':
			escaped = fmt.Appendf(escaped, `\%02X`, c)
		case strings.IndexByte(`,+"\<>;`, c) >= 0, i == 0 && (c == '#' || c == ' '), i == len(text)-1 && c == ' ':
			escaped = append(escaped, '\\', c)
		default:
			escaped = append(escaped, c)
		}
	}
	return string(escaped)
}
