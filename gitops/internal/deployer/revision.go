package deployer

import (
	"fmt"
	"regexp"
	"strings"
)

// A Revision is what a source takes of a Git repository. The zero value is the default branch.
type Revision struct {
	Name string
	// Pinned is true for a tag, a range of tags or a commit.
	Pinned bool
}

var pinned = regexp.MustCompile(`^(?:refs/|[0-9a-f]{7,64}$|[v=]?\d+(?:\.[\dxX*]+){1,2}(?:[-+ ]|$)|[<>~^*])`)

// ParseRevision tells a branch from a tag or a commit by the look of its name.
func ParseRevision(name string) Revision {
	if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
		return Revision{Name: branch}
	}
	if name == "HEAD" {
		return Revision{}
	}
	return Revision{Name: name, Pinned: pinned.MatchString(name)}
}

// OtherBranch reports whether a revision is known to be another branch than the one that pull requests go to.
func (s *Site) OtherBranch(r Revision) bool {
	return !r.Pinned && r.Name != "" && s.branch != "" && r.Name != s.branch
}

// RevisionNotes says why a merge doesn't reach the object that takes this revision of this repository, if it doesn't.
func (s *Site) RevisionNotes(taker string, r Revision) []string {
	switch {
	case r.Pinned && r.Name != s.branch:
		return []string{fmt.Sprintf("%s is pinned to %s, so a merge deploys nothing until that moves", taker, r.Name)}
	case s.OtherBranch(r):
		return []string{fmt.Sprintf("%s follows the branch %s, not %s", taker, r.Name, s.branch)}
	}
	return nil
}
