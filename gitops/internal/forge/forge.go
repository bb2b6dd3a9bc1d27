// Package forge speaks to what holds pull requests: GitHub, GitLab, Gitea or a folder.
package forge

import (
	"context"
	"errors"
	"iter"
	"time"
)

// ErrAlreadyOpen means that the branch has an open pull request into the same base.
var ErrAlreadyOpen = errors.New("one is already open")

// A State says whether a pull request is open, and how it ended.
type State string

// The states of a pull request. An issue has the first two.
const (
	Open   State = "open"
	Closed State = "closed"
	Merged State = "merged"
)

// A Pull is a pull request.
type Pull struct {
	Number int
	URL    string
	Branch string
	Base   string
	Commit string // the hash of its head
	Title  string // without a forge's mark for drafts
	Body   string
	State  State
	Draft  bool
	Author string
	Ours   bool // Author is the account that snug is signed in as
	Routing

	Created, Updated time.Time
	Closed           time.Time // zero while it is open
	Merged           time.Time // zero unless it was merged
}

// Routing is what brings a pull request to the right people.
type Routing struct {
	Labels    []string
	Reviewers []string // accounts, or teams as OWNER/TEAM
	Assignees []string
}

// A Comment is a remark on a pull request.
type Comment struct {
	Author string
	Body   string
}

// An Issue is an issue that is no pull request.
type Issue struct {
	Number int
	URL    string
	Title  string
	Body   string
	State  State
	Author string
}

// A Forge is one repository's pull requests and issues. Pass its errors through Plain, and the writes to a pull
// request through Await.
type Forge interface {
	// Account returns the name that authors what the token writes.
	Account(ctx context.Context) (string, error)
	BodyLimit() int

	// OpenPulls leaves out those from forks.
	OpenPulls(ctx context.Context) ([]Pull, error)
	// ClosedPulls returns the closed and merged ones that were updated at since or later, except those from forks.
	ClosedPulls(ctx context.Context, since time.Time) ([]Pull, error)
	// Create reads Branch, Base, Title, Body and Draft.
	Create(ctx context.Context, p Pull) (Pull, error)
	// Update leaves a draft a draft.
	Update(ctx context.Context, number int, title, body string) (Pull, error)
	Close(ctx context.Context, number int) (Pull, error)

	// Label, Assign and AskReview add one name, and keep those that are there.
	Label(ctx context.Context, number int, name string) error
	Assign(ctx context.Context, number int, name string) error
	AskReview(ctx context.Context, number int, name string) error
	// Reviews says of each account that has reviewed whether it approves now.
	Reviews(ctx context.Context, number int) (map[string]bool, error)
	// Comments returns the oldest first.
	Comments(ctx context.Context, number int) ([]Comment, error)
	Comment(ctx context.Context, number int, body string) error
	// SetAutoMerge writes only if the setting differs. It turns it on only while the head is p.Commit.
	SetAutoMerge(ctx context.Context, p Pull, on bool) error

	// Issues yields an author's issues in a state, and reads a page only when it is reached.
	Issues(ctx context.Context, author string, state State) iter.Seq2[Issue, error]
	CreateIssue(ctx context.Context, title, body string) (Issue, error)
	UpdateIssue(ctx context.Context, number int, title, body string) (Issue, error)
}
