package forge

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// The waits for a forge that lags add up to about a minute.
const firstLag, lastLag = time.Second / 4, 32 * time.Second

var (
	errHeadMoved = errors.New("the forge shows another commit on its branch")
	errUnchecked = errors.New("the forge is still checking whether it can be merged")
)

// Await repeats a write while the forge turns it down only because it digests a push, or a new pull request, in the
// background. Such a write has had no effect.
func Await(ctx context.Context, write func() error) error {
	for wait := firstLag; ; wait *= 2 {
		err := write()
		if !lags(err) || wait > lastLag {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}

func lags(err error) bool {
	switch status(err) {
	case http.StatusBadRequest: // GitLab
		return says(err, `"source_branch":["does not exist"]`)
	case http.StatusConflict: // GitLab
		return says(err, "Resource lock")
	case http.StatusMethodNotAllowed: // Gitea
		return says(err, "Please try again later")
	}
	return errors.Is(err, errHeadMoved) || errors.Is(err, errUnchecked)
}
