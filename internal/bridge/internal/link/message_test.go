package link

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func framed(body string) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func TestReadTakesOneMessageAndNoByteMore(t *testing.T) {
	wire := bytes.NewBuffer(append(framed(`{"kind":"connect","service":"db","newer":1}`), "payload"...))
	request, err := Read[Request](wire, SmallMessage)
	require.NoError(t, err)
	assert.Equal(t, Request{Kind: Connect, Service: "db"}, request)
	assert.Equal(t, "payload", wire.String())
}

func TestReadRefusesWhatIsNoWholeMessage(t *testing.T) {
	for reason, wire := range map[string][]byte{
		"at most 16":     framed(`{"kind":"connect"}`),
		"unexpected EOF": framed(`{}  `)[:6],
		"invalid":        framed(`{]`),
	} {
		_, err := Read[Request](bytes.NewReader(wire), 16)
		assert.ErrorContains(t, err, reason)
	}
}

func TestARefusalFitsASmallMessage(t *testing.T) {
	var wire bytes.Buffer
	require.NoError(t, Write(&wire, Reply{AsRefusal(fmt.Errorf("%w", Later("%s", strings.Repeat("<", SmallMessage))))}))
	reply, err := Read[Reply](&wire, SmallMessage)
	require.NoError(t, err)
	assert.True(t, IsTemporary(reply.Refusal))
	assert.False(t, IsTemporary(AsRefusal(errors.New("final"))))
	assert.Nil(t, AsRefusal(nil))
}

func FuzzRead(f *testing.F) {
	f.Add(framed(`{"kind":"connect","service":"db","relayed":true}`))
	f.Add(framed(`null`))
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, '{'})
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 256
		wire := bytes.NewReader(data)
		request, err := Read[Request](wire, limit)
		taken, _ := wire.Seek(0, io.SeekCurrent)
		require.LessOrEqual(t, taken, int64(4+limit))
		if err != nil {
			return
		}
		require.EqualValues(t, 4+binary.BigEndian.Uint32(data), taken)
		var echo bytes.Buffer
		require.NoError(t, Write(&echo, request))
		again, err := Read[Request](&echo, SmallMessage)
		require.NoError(t, err)
		require.Equal(t, request, again)
	})
}
