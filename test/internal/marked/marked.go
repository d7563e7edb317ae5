// Package marked makes bodies in which every line names its exchange and its
// place, so that a receiver can tell a lost, doubled, moved or foreign byte.
package marked

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// ErrCorrupt marks bytes that differ from those sent, as opposed to a transfer that broke off.
var ErrCorrupt = errors.New("corrupt")

// Body returns the first size bytes of the marker's text.
func Body(marker string, size int) []byte {
	body := make([]byte, 0, size+len(marker)+20)
	for len(body) < size {
		offset := int64(len(body))
		body = append(append(body, marker...), '@')
		body = append(strconv.AppendInt(body, offset, 16), '\n')
	}
	return body[:size]
}

// Expect reads r to its end. It returns [ErrCorrupt] unless that gave all of
// want, or else a start of it and then an error, which it returns.
func Expect(r io.Reader, want []byte) error {
	got := bytes.NewBuffer(make([]byte, 0, len(want)+bytes.MinRead))
	_, err := got.ReadFrom(r)
	if err != nil && bytes.HasPrefix(want, got.Bytes()) {
		return err
	}
	return Compare(got.Bytes(), want)
}

// Compare returns [ErrCorrupt], with the first difference, unless got is want.
func Compare(got, want []byte) error {
	if bytes.Equal(got, want) {
		return nil
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Errorf("%w: got %d of %d bytes, with %.60q in place of %.60q at %d", ErrCorrupt, len(got), len(want), got[at:], want[at:], at)
}
