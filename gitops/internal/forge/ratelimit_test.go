package forge

import (
	"net/http"
	"testing"
	"time"
)

func TestBackOff(t *testing.T) {
	now := time.Unix(1000, 0)
	usedUp := http.Header{"X-Ratelimit-Remaining": {"0"}, resetHeader: {"1030"}}
	skewed := usedUp.Clone()
	skewed.Set("Date", time.Unix(1020, 0).UTC().Format(http.TimeFormat))
	for name, c := range map[string]struct {
		status  int
		header  http.Header
		body    string
		attempt int
		want    time.Duration // zero for no limit
	}{
		"until the reset":           {403, usedUp, "", 1, 30 * time.Second},
		"by the forge's clock":      {429, skewed, "", 1, 10 * time.Second},
		"as told":                   {403, http.Header{"Retry-After": {"7"}}, "", 1, 7 * time.Second},
		"a minute, if not told":     {403, http.Header{"X-Ratelimit-Remaining": {"9"}, resetHeader: {"1030"}}, "a secondary Rate Limit", 1, time.Minute},
		"longer each time":          {429, nil, "", 3, 4 * time.Minute},
		"a missing permission":      {403, nil, "Resource not accessible by integration", 1, 0},
		"the last allowed request":  {200, usedUp, "", 1, 0},
		"an outage may have worked": {503, http.Header{"Retry-After": {"7"}}, "", 1, 0},
	} {
		wait, limited := backOff(&http.Response{StatusCode: c.status, Header: c.header}, []byte(c.body), c.attempt, now)
		if wait != c.want || limited != (c.want != 0) {
			t.Errorf("%s: backOff = %s, %t, want %s", name, wait, limited, c.want)
		}
	}
}
