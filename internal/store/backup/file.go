// Package backup carries a store's documents to a file, and from there into any store.
package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/store"
)

const (
	// format rises when an older Sluice would misread an export.
	format = 1
	// maxLine is above the largest document in base64.
	maxLine = 2 << 20
)

// An export is lines of JSON: a header, each document, and the checksum of all before it.
type (
	header struct {
		Format int `json:"sluice_export"`
		store.Head
		Documents int `json:"documents"`
	}
	entry struct {
		store.Key
		Data []byte `json:"data"`
	}
	trailer struct {
		SHA256 string `json:"sha256"`
	}
)

// Write exports a complete list of documents. It does not look inside them.
func Write(w io.Writer, all store.Changes) error {
	buffered, sum := bufio.NewWriter(w), sha256.New()
	lines := json.NewEncoder(io.MultiWriter(buffered, sum))
	err := lines.Encode(header{format, all.Head, len(all.Documents)})
	for _, d := range slices.SortedFunc(slices.Values(all.Documents), byKey) {
		err = cmp.Or(err, lines.Encode(entry{d.Key, d.Data}))
	}
	return cmp.Or(err, lines.Encode(trailer{fmt.Sprintf("%x", sum.Sum(nil))}), buffered.Flush())
}

func byKey(a, b store.Document) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
}

// Read returns the documents of an export, without versions, if all of it is
// sound. No error quotes a document's data. A shell on Windows may have
// saved it with CRLF and a byte order mark, also in UTF-16.
func Read(r io.Reader) ([]store.Document, error) {
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	lines, sum, number := bufio.NewScanner(r), sha256.New(), 0
	lines.Buffer(nil, maxLine)
	next := func(into any) error {
		if number++; !lines.Scan() {
			return fmt.Errorf("line %d: %w", number, cmp.Or(lines.Err(), errors.New("the export is cut short")))
		}
		fmt.Fprintf(sum, "%s\n", lines.Bytes())
		if json.Unmarshal(lines.Bytes(), into) != nil {
			return fmt.Errorf("line %d: the export is damaged", number)
		}
		return nil
	}

	var head header
	switch err := next(&head); {
	case head.Format > format:
		return nil, fmt.Errorf("the export has format %d, and this Sluice knows only %d, so upgrade it", head.Format, format)
	case lines.Err() != nil && !errors.Is(err, bufio.ErrTooLong):
		return nil, lines.Err()
	case err != nil || head.Format != format:
		return nil, errors.New(`it is not a file that "sluice store export" wrote`)
	}

	var documents []store.Document
	seen := map[store.Key]bool{}
	for range head.Documents {
		var e entry
		if err := next(&e); err != nil {
			return nil, err
		}
		if err := store.CheckWrites([]store.Write{{Key: e.Key, Data: e.Data}}); err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if seen[e.Key] {
			return nil, fmt.Errorf("line %d: %q is there twice", number, e.String())
		}
		seen[e.Key], documents = true, append(documents, store.Document{Key: e.Key, Data: e.Data})
	}

	want := trailer{fmt.Sprintf("%x", sum.Sum(nil))}
	var found trailer
	if err := next(&found); err != nil {
		return nil, err
	}
	if found != want {
		return nil, errors.New("the export is damaged: its checksum does not match")
	}
	for lines.Scan() {
		if number++; len(bytes.TrimSpace(lines.Bytes())) > 0 {
			return nil, fmt.Errorf("line %d: there is more after the end of the export", number)
		}
	}
	return documents, lines.Err()
}
