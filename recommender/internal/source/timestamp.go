package source

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/snugbot/snug/manifests/workload"
)

// The years in which a sample can lie.
const firstYear, lastYear = 1970, 2200

var latest = time.Date(lastYear, 1, 1, 0, 0, 0, 0, time.UTC).Unix()

// A clock reads timestamps, which may also be Unix time.
type clock struct{ workload.Clock }

func (c *clock) parse(field string) (time.Time, error) {
	t, ok := unix(field)
	if !ok {
		var err error
		if t, err = c.Parse(field); err != nil {
			return t, fmt.Errorf("timestamp %w", err)
		}
	}
	if t.Unix() <= 0 || t.Unix() >= latest {
		return t, fmt.Errorf("timestamp %.40q is not between %d and %d", field, firstYear, lastYear)
	}
	return t, nil
}

// unix takes a number too large for seconds as milliseconds, microseconds or nanoseconds.
func unix(field string) (time.Time, bool) {
	// To find that a field is no number takes longer than to read a time.
	if strings.IndexByte(field, ':') >= 0 {
		return time.Time{}, false
	}
	seconds, err := parseNumber(field)
	if finite := math.Abs(seconds) < math.MaxInt64; err != nil || !finite {
		return time.Time{}, false
	}
	for seconds >= 1e11 {
		seconds /= 1000
	}
	if whole := int64(seconds); float64(whole) == seconds {
		return time.Unix(whole, 0), true
	}
	return time.UnixMilli(int64(math.Round(seconds * 1000))), true
}
