package forge

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"
)

const (
	maxAttempts = 4
	maxWait     = 15 * time.Minute // a longer one is better left to the next run
	resetHeader = "X-Ratelimit-Reset"
)

// patient repeats a request that met a rate limit, which the forge has not acted on. go-github never waits, and knows
// limits only by 403.
type patient struct {
	next http.RoundTripper
	log  *slog.Logger
}

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	for attempt := 1; ; attempt++ {
		reply, err := p.next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		body, err := peek(reply)
		if err != nil {
			return nil, err
		}
		wait, limited := backOff(reply, body, attempt, time.Now())
		if !limited {
			// After a reply that uses up the limit, go-github would fail the next request without sending it here.
			reply.Header.Del(resetHeader)
			return reply, nil
		}
		if attempt == maxAttempts || wait > maxWait {
			return nil, fmt.Errorf("the rate limit of %s is used up: try again in %s", request.URL.Host, wait.Round(time.Second))
		}
		p.log.Warn("waiting for the forge's rate limit", "host", request.URL.Host, "wait", wait.Round(time.Second))
		select {
		case <-request.Context().Done():
			return nil, request.Context().Err()
		case <-time.After(wait):
		}
		if request.GetBody != nil {
			request = request.Clone(request.Context())
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

// backOff reports whether a reply is a rate limit, and how long GitHub's documentation says to wait.
func backOff(reply *http.Response, body []byte, attempt int, now time.Time) (time.Duration, bool) {
	if reply.StatusCode != http.StatusForbidden && reply.StatusCode != http.StatusTooManyRequests {
		return 0, false
	}
	if seconds, err := strconv.ParseInt(reply.Header.Get("Retry-After"), 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, time.Second), true
	}
	reset, err := strconv.ParseInt(reply.Header.Get(resetHeader), 10, 64)
	if err == nil && reply.Header.Get("X-Ratelimit-Remaining") == "0" {
		if theirs, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
			now = theirs // the two clocks may differ
		}
		return max(time.Unix(reset, 0).Sub(now), time.Second), true
	}
	if reply.StatusCode == http.StatusTooManyRequests || bytes.Contains(bytes.ToLower(body), []byte("rate limit")) {
		return time.Minute << (attempt - 1), true
	}
	return 0, false
}
