package pulls

import (
	"errors"
	"fmt"
	"strings"

	"github.com/snugbot/snug/gitops"
)

// A Record is a pull request and its marker.
type Record struct {
	gitops.Pull
	Marker Marker
	// Distrust says why there is no Marker. Such a pull request is never written to.
	Distrust string

	// above and below are the body around the marker.
	above, below string
	// claim is the marker even if it isn't trusted: it can only keep snug away.
	claim Marker
	// elsewhere says that the marker names another bot, and newer that it has a later format.
	elsewhere, newer bool
}

const (
	closing = "**snug closed this:** "
	// endMark ends snug's part of a body.
	endMark = "\n<!-- snug:end -->"
)

// notes returns what people have written before and after snug's part of the body.
func (r *Record) notes() (before, after string) {
	_, after, _ = strings.Cut(r.below, endMark)
	return r.above, after
}

// Marked returns the body with another marker. It loses the words of a closing that did not happen or was undone.
func (r *Record) Marked(m Marker) string {
	return r.above + m.String() + "\n\n" + r.text(m.Withdrawn)
}

// Withdrawn returns the body of a pull request that snug is about to close.
func (r *Record) Withdrawn(why string) string {
	marker := r.Marker
	marker.Withdrawn, marker.Applied = true, why == applied
	return r.above + marker.String() + "\n\n" + closing + prose(fmt.Sprintf("%.500s", why)) + ".\n\n" + r.text(false)
}

func (r *Record) text(withClosing bool) string {
	text := strings.TrimLeft(r.below, "\n")
	if strings.HasPrefix(text, closing) && !withClosing {
		_, text, _ = strings.Cut(text, "\n\n")
	}
	return text
}

// Read returns the record of a pull request.
func Read(pull gitops.Pull) *Record {
	r := &Record{Pull: pull}
	marker, above, below, err := parseBody(pull.Body)
	r.claim, r.newer = marker, errors.Is(err, errNewer)
	switch {
	case !pull.Ours:
		r.Distrust = "another account opened it"
	case err != nil:
		r.Distrust = err.Error()
	default:
		r.Marker, r.above, r.below = marker, above, below
	}
	if r.Marker.Withdrawn && r.Marker.Applied && r.State == gitops.PullClosed {
		r.State, r.Merged = gitops.PullMerged, r.Closed
	}
	return r
}
