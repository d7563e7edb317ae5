package certs

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Each error in this file completes a sentence that starts with a setting's name.

const (
	beginMarker = "-----BEGIN"
	endMarker   = "-----END"
	// maxBlocks is several times the size of a system's whole root bundle.
	maxBlocks = 1000
)

// decodePEM returns every block of text. Unlike [pem.Decode] it does not skip a
// damaged block, which would serve a chain without its intermediate.
func decodePEM(text string) ([]*pem.Block, error) {
	begun := strings.Count(text, beginMarker)
	switch {
	case strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return nil, errors.New("is UTF-16 text: save it as UTF-8")
	case begun == 0 && strings.HasPrefix(text, "\x30") && !utf8.ValidString(text):
		return nil, errors.New(`is binary (DER or PKCS #12), not PEM: convert it with "openssl x509 -inform der", "openssl pkey -inform der" or "openssl pkcs12 -nodes"`)
	case begun == 0:
		return nil, fmt.Errorf("is not PEM: it has no line that starts with %q", beginMarker)
	case begun > maxBlocks:
		return nil, fmt.Errorf("holds more than %d PEM blocks: keep those that are needed", maxBlocks)
	}
	var blocks []*pem.Block
	block, rest := pem.Decode(tidy(text))
	for ; block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	tail := strings.TrimSpace(string(rest))
	cutInMarker := tail != "" && strings.HasPrefix(beginMarker, tail)
	if len(blocks) != begun || len(blocks) != strings.Count(text, endMarker) || cutInMarker {
		return nil, errors.New("holds a PEM block that is cut short or damaged: write the whole file again")
	}
	return blocks, nil
}

// tidy undoes what editors, indented documents and joining files with cat do to PEM.
func tidy(text string) []byte {
	text = strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", beginMarker, "\n"+beginMarker).Replace(text)
	tidied := make([]byte, 0, len(text)+1)
	for line := range strings.Lines(text) {
		tidied = append(append(tidied, strings.TrimSpace(line)...), '\n')
	}
	return tidied
}

func parseCertificates(text string) ([]*x509.Certificate, error) {
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	var certificates []*x509.Certificate
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("holds a certificate (number %d) that cannot be read: %w", len(certificates)+1, err)
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, fmt.Errorf(`holds a %.40q block but no "CERTIFICATE": check that it is the right file`, blocks[0].Type)
	}
	return certificates, nil
}

func parseKey(text string) (crypto.Signer, error) {
	blocks, err := decodePEM(text)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(blocks, func(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") })
	if i < 0 {
		return nil, fmt.Errorf(`holds a %.40q block but no "PRIVATE KEY": check that it is the right file`, blocks[0].Type)
	}
	block := blocks[i]
	if block.Type == "ENCRYPTED PRIVATE KEY" || strings.Contains(block.Headers["Proc-Type"], "ENCRYPTED") {
		return nil, errors.New(`is encrypted: remove its passphrase with "openssl pkey -in OLD -out NEW"`)
	}
	// Some tools give a key the label of another encoding, so each is tried.
	if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
		return key, nil
	}
	return nil, fmt.Errorf("holds a %.40q block that is no RSA, ECDSA or Ed25519 key in PKCS #1, PKCS #8 or SEC 1 form", block.Type)
}
