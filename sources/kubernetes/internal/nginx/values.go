package nginx

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/route"
)

// Each of these leaves its target alone if the text is invalid.

func boolean(target *bool, text string) error {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return fmt.Errorf(`%.40q is neither "true" nor "false"`, text)
	}
	*target = value
	return nil
}

func onOrOff(target *bool, text string) error {
	if text != "on" && text != "off" {
		return fmt.Errorf(`%.40q is neither "on" nor "off"`, text)
	}
	*target = text == "on"
	return nil
}

func isFalse(text string) bool {
	value, err := strconv.ParseBool(text)
	return err == nil && !value
}

func number(target *int, text string, least, most int) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return fmt.Errorf("%.40q is not a whole number from %d to %d", text, least, most)
	}
	*target = n
	return nil
}

func seconds(target *time.Duration, text string, least int) error {
	var n int
	if number(&n, text, least, math.MaxInt32) != nil {
		return fmt.Errorf("%.40q is not a whole number of seconds without a unit, from %d", text, least)
	}
	*target = time.Duration(n) * time.Second
	return nil
}

var (
	timeSyntax = regexp.MustCompile(`^(\d{1,9})(ms|[smhdwMy]?) *`)
	timeUnits  = map[string]time.Duration{
		"ms": time.Millisecond, "": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour,
		"d": day, "w": 7 * day, "M": 30 * day, "y": 365 * day,
	}
)

const (
	day     = 24 * time.Hour
	century = 100 * 365 * day
)

// duration reads nginx's own syntax, such as "1h30m".
func duration(target *time.Duration, text string) error {
	var total time.Duration
	for rest := text; ; {
		part := timeSyntax.FindStringSubmatch(rest)
		if part == nil {
			return fmt.Errorf(`%.40q is not a time such as "30s" or "5m"`, text)
		}
		n, _ := strconv.ParseInt(part[1], 10, 64)
		unit := timeUnits[part[2]]
		total = min(total+time.Duration(min(n, int64(century/unit)))*unit, century)
		if rest = rest[len(part[0]):]; rest == "" {
			*target = total
			return nil
		}
	}
}

func size(target *route.Size, text string) error {
	digits, unit := text, route.Size(1)
	if last := len(text) - 1; last > 0 {
		if i := strings.Index("bkmg", strings.ToLower(text[last:])); i >= 0 {
			digits, unit = text[:last], 1<<(10*i)
		}
	}
	n, err := strconv.ParseUint(digits, 10, 63)
	if err != nil || route.Size(n) > math.MaxInt64/2/unit {
		return fmt.Errorf(`%.40q is not a size such as "512k" or "8m"`, text)
	}
	*target = route.Size(n) * unit
	return nil
}

// choice accepts any case, and leaves the option as it is listed.
func choice(target *string, text string, options ...string) error {
	i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, text) })
	if i < 0 {
		return fmt.Errorf("%.40q is not one of %s", text, strings.Join(options, ", "))
	}
	*target = options[i]
	return nil
}

func keep(target *string, text string) error {
	*target = text
	return nil
}

// list splits at commas and at white space.
func list(text string) []string {
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

func names(target *[]string, text string) error {
	*target = list(text)
	return nil
}

func networks(target *route.Networks, text string) error {
	items := list(text)
	if len(items) == 0 {
		return fmt.Errorf("%.40q lists no address", text)
	}
	parsed := make(route.Networks, len(items))
	for i, item := range items {
		if err := parsed[i].UnmarshalText([]byte(item)); err != nil {
			return err
		}
	}
	*target = parsed
	return nil
}

func statuses(target *[]int, text string, least int) error {
	items := list(text)
	parsed := make([]int, len(items))
	for i, item := range items {
		if err := number(&parsed[i], item, least, 599); err != nil {
			return err
		}
	}
	*target = parsed
	return nil
}

func isRedirect(status int) bool { return slices.Contains([]int{301, 302, 303, 307, 308}, status) }

func redirectStatus(target *int, text string) error {
	status, _ := strconv.Atoi(text)
	if !isRedirect(status) {
		return fmt.Errorf("%.40q is not one of 301, 302, 303, 307 and 308", text)
	}
	*target = status
	return nil
}

// anywhere spells an expression that may match any part of a text as one that starts with "^".
func anywhere(expression string, anyCase bool) string {
	if anyCase {
		return "^(?i).*?(?:" + expression + ")"
	}
	return "^.*?(?:" + expression + ")"
}

func exactly(text string) string { return "^" + regexp.QuoteMeta(text) + "$" }
