package marked

import (
	"bytes"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAnIntactStartMayBreakOff(t *testing.T) {
	want := Body("a", 100)
	breaking := func(b []byte) io.Reader {
		return io.MultiReader(bytes.NewReader(b), iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	assert.NoError(t, Expect(bytes.NewReader(want), want))
	assert.Equal(t, io.ErrUnexpectedEOF, Expect(breaking(want[:50]), want))
	assert.ErrorIs(t, Expect(bytes.NewReader(want[:50]), want), ErrCorrupt)
	for _, other := range [][]byte{Body("b", 100), Body("a", 101), slices.Concat(want[:50], want[:50])} {
		assert.ErrorIs(t, Expect(bytes.NewReader(other), want), ErrCorrupt)
		assert.ErrorIs(t, Expect(breaking(other), want), ErrCorrupt)
	}
}
