package source

import (
	"fmt"
	"math"
	"regexp"
	"time"
)

// layouts are the spellings that leave no doubt about day and month, the usual ones first.
var layouts = func() []string {
	all := []string{time.RFC3339, time.DateTime}
	for _, date := range []string{"2006-1-2 ", "2006-1-2T", "2006/1/2 ", "2.1.2006 ", "2 Jan 2006 ", "2-Jan-2006 ", "Jan 2, 2006 ", "Mon, 2 Jan 2006 "} {
		for _, clock := range []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"} {
			for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " -0700 MST"} {
				all = append(all, date+clock+zone)
			}
		}
	}
	return append(all, time.DateOnly)
}()

var dayOrMonthFirst = regexp.MustCompile(`^\d{1,2}[/-]\d{1,2}[/-]\d{2}`)

// The years in which a sample can lie.
const firstYear, lastYear = 1970, 2200

// A clock reads timestamps. It remembers the layout that last fitted, since a file tends to keep to one.
type clock struct {
	layout string
}

// parse reads Unix time or one of the layouts. A time without a zone is in UTC.
func (c *clock) parse(field string) (time.Time, error) {
	t, ok := c.recognise(field)
	switch {
	case !ok && dayOrMonthFirst.MatchString(field):
		return t, fmt.Errorf("timestamp %.40q may have the day or the month first; write it as 2026-03-01T12:00:00Z", field)
	case !ok:
		return t, fmt.Errorf("timestamp %.40q is neither Unix seconds nor a time such as 2026-03-01T12:00:00Z", field)
	case t.Unix() <= 0 || t.Unix() >= latest:
		return t, fmt.Errorf("timestamp %.40q is not between %d and %d", field, firstYear, lastYear)
	}
	return t, nil
}

var latest = time.Date(lastYear, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

func (c *clock) recognise(field string) (time.Time, bool) {
	if c.layout != "" {
		if t, err := time.Parse(c.layout, field); err == nil {
			return t, true
		}
	}
	if number, err := parseNumber(field); err == nil && math.Abs(number) < math.MaxInt64 {
		return unix(number), true
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, field); err == nil {
			c.layout = layout
			return t, true
		}
	}
	return time.Time{}, false
}

// unix takes a number too large for seconds as milliseconds, microseconds or nanoseconds.
func unix(seconds float64) time.Time {
	for seconds >= 1e11 {
		seconds /= 1000
	}
	if whole := int64(seconds); float64(whole) == seconds {
		return time.Unix(whole, 0)
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000)))
}
