package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
	"time"
)

const localAccount = "snug"

// Branches is the Git repository of a Local forge.
type Branches interface {
	// Tip returns the hash that a branch is at now, or nothing.
	Tip(branch string) string
	// Landed reports whether a commit has been merged into a branch, and when.
	Landed(commit, branch string) (time.Time, bool)
}

// Local keeps each pull request as a Markdown file, NUMBER.md. Merging its branch merges it and deleting its branch
// closes it, as on a real forge.
type Local struct {
	pulls, issues shelf
	branches      Branches

	mu    sync.Mutex
	ended map[int]document // through Git since they were written; a new branch of the same name must not revive them
}

// NewLocal returns the pull requests in the folder pulls below dir, which is made when the first is opened.
func NewLocal(dir string, branches Branches) (*Local, error) {
	l := &Local{pulls: shelf(dir).below("pulls"), issues: shelf(dir).below("issues"), branches: branches, ended: map[int]document{}}
	documents, err := l.pulls.all()
	if err != nil {
		return nil, err
	}
	for _, d := range documents {
		if d.State != Open {
			continue
		}
		tip := branches.Tip(d.Branch)
		d.Commit = cmp.Or(tip, d.Commit)
		if when, ok := branches.Landed(d.Commit, d.Base); ok {
			d.State, d.Updated = Merged, slices.MaxFunc([]time.Time{d.Updated, when.UTC()}, time.Time.Compare)
		} else if tip == "" {
			d.State = Closed // Git keeps no time of a deletion
		} else {
			continue
		}
		d.Closed = d.Updated
		l.ended[d.number] = d
	}
	return l, nil
}

// Account implements Forge.
func (*Local) Account(context.Context) (string, error) { return localAccount, nil }

// BodyLimit implements Forge.
func (*Local) BodyLimit() int { return roomyBody }

// OpenPulls implements Forge.
func (l *Local) OpenPulls(context.Context) ([]Pull, error) {
	return l.list(func(d document) bool { return d.State == Open })
}

// ClosedPulls implements Forge.
func (l *Local) ClosedPulls(_ context.Context, since time.Time) ([]Pull, error) {
	return l.list(func(d document) bool { return d.State != Open && !d.Updated.Before(since) })
}

func (l *Local) list(wanted func(document) bool) ([]Pull, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	documents, err := l.pulls.all()
	var pulls []Pull
	for _, d := range documents {
		if ended, ok := l.ended[d.number]; ok {
			d = ended
		}
		if wanted(d) {
			pulls = append(pulls, l.pull(d))
		}
	}
	return pulls, err
}

// settle writes down what has ended through Git. Only a write does, so that a dry run changes nothing.
func (l *Local) settle() error {
	for number, d := range l.ended {
		if _, err := l.pulls.write(d, os.Rename); err != nil {
			return err
		}
		delete(l.ended, number)
	}
	return nil
}

// Create implements Forge.
func (l *Local) Create(_ context.Context, p Pull) (Pull, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := newDocument(p.Title, p.Body)
	d.Branch, d.Base, d.Draft, d.Commit = p.Branch, p.Base, p.Draft, l.branches.Tip(p.Branch)
	if d.Commit == "" {
		return Pull{}, errors.New("there is no such branch")
	}
	if err := l.settle(); err != nil {
		return Pull{}, err
	}
	d, err := l.pulls.add(d, func(other document) bool {
		return other.State == Open && other.Branch == p.Branch && other.Base == p.Base
	})
	return l.pull(d), err
}

// Update implements Forge.
func (l *Local) Update(_ context.Context, number int, title, body string) (Pull, error) {
	return l.edit(number, func(d *document) { d.title, d.body = title, body })
}

// Close implements Forge.
func (l *Local) Close(_ context.Context, number int) (Pull, error) {
	return l.edit(number, func(d *document) {
		if d.State == Open {
			d.State, d.Closed = Closed, d.Updated
		}
	})
}

func (l *Local) edit(number int, change func(*document)) (Pull, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.settle(); err != nil {
		return Pull{}, err
	}
	d, err := l.pulls.edit(number, func(d *document) {
		d.Commit = l.pull(*d).Commit
		change(d)
	})
	return l.pull(d), err
}

func (l *Local) pull(d document) Pull {
	p := Pull{
		Number: d.number, URL: l.pulls.path(d.number), Branch: d.Branch, Base: d.Base, Commit: d.Commit,
		Title: d.title, Body: d.body, State: d.State, Draft: d.Draft, Author: localAccount,
		Routing: Routing{Labels: d.Labels, Reviewers: d.Reviewers, Assignees: d.Assignees},
		Created: d.Created, Updated: d.Updated, Closed: d.Closed,
	}
	switch d.State {
	case Open:
		p.Commit = cmp.Or(l.branches.Tip(d.Branch), d.Commit)
	case Merged:
		p.Merged = d.Closed
	}
	return p
}

// Label implements Forge.
func (l *Local) Label(_ context.Context, number int, name string) error {
	_, err := l.edit(number, func(d *document) { d.Labels = append(d.Labels, name) })
	return err
}

// Assign implements Forge.
func (l *Local) Assign(_ context.Context, number int, name string) error {
	_, err := l.edit(number, func(d *document) { d.Assignees = append(d.Assignees, name) })
	return err
}

// AskReview implements Forge.
func (l *Local) AskReview(_ context.Context, number int, name string) error {
	_, err := l.edit(number, func(d *document) { d.Reviewers = append(d.Reviewers, name) })
	return err
}

// Reviews implements Forge. Nobody can review a file.
func (*Local) Reviews(context.Context, int) (map[string]bool, error) { return map[string]bool{}, nil }

// Comments implements Forge.
func (l *Local) Comments(_ context.Context, number int) ([]Comment, error) {
	documents, err := l.comments(number).all()
	var comments []Comment
	for _, d := range documents {
		comments = append(comments, Comment{Author: localAccount, Body: d.body})
	}
	return comments, err
}

// Comment implements Forge.
func (l *Local) Comment(_ context.Context, number int, body string) error {
	_, err := l.comments(number).add(newDocument("Comment", body), nil)
	return err
}

func (l *Local) comments(number int) shelf { return l.pulls.below(fmt.Sprintf("%d-comments", number)) }

// SetAutoMerge implements Forge.
func (*Local) SetAutoMerge(_ context.Context, _ Pull, on bool) error {
	if on {
		return fmt.Errorf("%w: the local forge merges nothing", errors.ErrUnsupported)
	}
	return nil
}

// Issues implements Forge.
func (l *Local) Issues(_ context.Context, _ string, state State) iter.Seq2[Issue, error] {
	return pages(l.issue, func(int) ([]document, int, error) {
		documents, err := l.issues.all()
		return slices.DeleteFunc(documents, func(d document) bool { return d.State != state }), 0, err
	})
}

// CreateIssue implements Forge.
func (l *Local) CreateIssue(_ context.Context, title, body string) (Issue, error) {
	d, err := l.issues.add(newDocument(title, body), nil)
	return l.issue(d), err
}

// UpdateIssue implements Forge.
func (l *Local) UpdateIssue(_ context.Context, number int, title, body string) (Issue, error) {
	d, err := l.issues.edit(number, func(d *document) { d.title, d.body = title, body })
	return l.issue(d), err
}

func (l *Local) issue(d document) Issue {
	return Issue{Number: d.number, URL: l.issues.path(d.number), Title: d.title, Body: d.body, State: d.State, Author: localAccount}
}
