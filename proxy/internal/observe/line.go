package observe

import (
	"strconv"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Values are cut after this many bytes, so that a few clients cannot fill the sink.
const (
	maxTarget = 4096
	maxValue  = 1024
	cutMark   = "…"
)

// line is a line of the access log in the making: a JSON object or, with text,
// some columns followed by name=value pairs. It is written by hand because
// [log/slog] would cost a good part of what a whole request does.
type line struct {
	text bool
	buf  []byte

	second     int64
	secondText []byte
	address    [len("ffff:") * 8]byte
}

type chars interface{ string | []byte }

func (l *line) begin(now time.Time) {
	if second := now.Unix(); second != l.second {
		l.second, l.secondText = second, now.UTC().AppendFormat(l.secondText[:0], "2006-01-02T15:04:05")
	}
	l.buf = l.buf[:0]
	if !l.text {
		l.buf = append(l.buf, `{"time":"`...)
	}
	l.buf = append(l.buf, l.secondText...)
	l.thousandths(int64(now.Nanosecond()) / 1e6)
	l.buf = append(l.buf, 'Z')
	if !l.text {
		l.buf = append(l.buf, '"')
	}
}

func (l *line) end() []byte {
	if !l.text {
		l.buf = append(l.buf, '}')
	}
	l.buf = append(l.buf, '\n')
	return l.buf
}

func (l *line) name(name string) {
	if l.text {
		l.buf = append(append(append(l.buf, ' '), name...), '=')
	} else {
		l.buf = append(append(append(l.buf, `,"`...), name...), `":`...)
	}
}

func (l *line) columnName(name string) {
	if l.text {
		l.buf = append(l.buf, ' ')
	} else {
		l.name(name)
	}
}

func (l *line) integer(n int64) { l.buf = strconv.AppendInt(l.buf, n, 10) }

func (l *line) thousandths(n int64) {
	l.buf = append(l.buf, '.', byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10))
}

func (l *line) number(name string, n int64) {
	l.name(name)
	l.integer(n)
}

func (l *line) milliseconds(name string, d time.Duration) {
	micro := max(d.Microseconds(), 0)
	l.number(name, micro/1000)
	l.thousandths(micro % 1000)
}

// column adds a value that a readable line knows by its position.
func column[S chars](l *line, name string, value S, limit int) {
	if len(value) > 0 {
		l.columnName(name)
		l.buf = appendValue(l.buf, value, limit, l.text)
	} else if l.text {
		l.buf = append(l.buf, " -"...)
	}
}

// field adds a value by name, unless it is empty.
func field[S chars](l *line, name string, value S) {
	if len(value) > 0 {
		l.name(name)
		l.buf = appendValue(l.buf, value, maxValue, l.text)
	}
}

// appendValue appends a JSON string, or with bare a plain word as it is. Nothing
// in it can end the line, steer a terminal or reorder the text around it.
func appendValue[S chars](buf []byte, value S, limit int, bare bool) []byte {
	if bare && len(value) <= limit && isWord(value) {
		return append(buf, value...)
	}
	buf = append(buf, '"')
	i := 0
	for end := min(len(value), limit); i < end; {
		start := i
		for i < end && isPlain(value[i]) {
			i++
		}
		if buf = append(buf, value[start:i]...); i < end {
			r, size := utf8.DecodeRuneInString(string(value[i:min(i+utf8.UTFMax, len(value))]))
			buf, i = appendRune(buf, r), i+size
		}
	}
	if i < len(value) {
		buf = append(buf, cutMark...)
	}
	return append(buf, '"')
}

func isPlain(c byte) bool { return c >= ' ' && c <= '~' && c != '"' && c != '\\' }

func isWord[S chars](value S) bool {
	for i := range len(value) {
		if value[i] == ' ' || !isPlain(value[i]) {
			return false
		}
	}
	return true
}

// appendRune escapes as RFC 8259 §7 does. A byte that is not UTF-8 comes as U+FFFD.
func appendRune(buf []byte, r rune) []byte {
	switch {
	case r == '"' || r == '\\':
		return append(buf, '\\', byte(r))
	case r != utf8.RuneError && unicode.IsPrint(r):
		return utf8.AppendRune(buf, r)
	case utf16.RuneLen(r) == 2:
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(buf, high), low)
	}
	return appendEscape(buf, r)
}

func appendEscape(buf []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	return append(buf, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
