package route

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// SettingError blames one setting, so that a decoder can point at its line.
type SettingError struct {
	Setting string
	// Reason completes a sentence that starts with the setting's name.
	Reason string
}

func (e *SettingError) Error() string { return e.Setting + " " + e.Reason }

func invalid(setting, format string, args ...any) error {
	return &SettingError{Setting: setting, Reason: fmt.Sprintf(format, args...)}
}

// oneOf sets value to text, if that is among the options.
func oneOf[T ~string](value *T, text []byte, options ...T) error {
	if slices.Contains(options, T(text)) {
		*value = T(text)
		return nil
	}
	quoted := make([]string, len(options))
	for i, option := range options {
		quoted[i] = strconv.Quote(string(option))
	}
	last := len(quoted) - 1
	return fmt.Errorf("%q is not one of %s and %s", text, strings.Join(quoted[:last], ", "), quoted[last])
}

func checkPositive(setting string, d time.Duration) error {
	if d <= 0 {
		return invalid(setting, `must be longer than zero, such as "5s"`)
	}
	return nil
}

func checkRange(setting string, n, least, most int) error {
	if n < least || n > most {
		return invalid(setting, "must be from %d to %d, not %d", least, most, n)
	}
	return nil
}

// checkFieldValue keeps configured text from splitting a message (RFC 9110 §5.5).
func checkFieldValue(setting, value string) error {
	if !httpguts.ValidHeaderFieldValue(value) {
		return invalid(setting, "is sent as a header value, so it cannot hold a line break or another control character")
	}
	return nil
}
