package fakeforge

import (
	"slices"
	"testing"

	"github.com/snugbot/snug/e2e/internal/lab"
)

// Seed adds items as they are, for a history that no test could make by hand.
func (f *Forge) Seed(items ...Item) {
	f.Lock()
	defer f.Unlock()
	for _, item := range items {
		f.Add(item)
	}
}

// OpenPull proposes, as the person, to merge a branch into main. It returns the number.
func (f *Forge) OpenPull(t testing.TB, branch, body string) int {
	t.Helper()
	f.Lock()
	defer f.Unlock()
	pull, _ := f.Propose(Item{Author: lab.Person, Title: "By hand", Body: body, Branch: branch, Base: "main"})
	if pull == nil {
		t.Fatalf("%s doesn't exist, or has an open pull request", branch)
		return 0
	}
	return pull.Number
}

// OpenIssue opens an issue as the person, and returns its number.
func (f *Forge) OpenIssue(_ testing.TB, body string) int {
	f.Lock()
	defer f.Unlock()
	return f.Add(Item{Author: lab.Person, Title: "By hand", Body: body}).Number
}

// Merge squashes a pull request into its base, and leaves its branch.
func (f *Forge) Merge(t testing.TB, number int) { f.change(t, number, f.Squash) }

// Close closes a pull request or an issue.
func (f *Forge) Close(t testing.TB, number int) {
	f.change(t, number, func(i *Item) { i.Closed = Now() })
}

// Comment adds a comment of the person.
func (f *Forge) Comment(t testing.TB, number int, body string) {
	f.change(t, number, func(i *Item) { i.Comments = append(i.Comments, Comment{Author: lab.Person, Body: body}) })
}

// Review approves a pull request as the person, or asks for changes.
func (f *Forge) Review(t testing.TB, number int, approve bool) {
	f.change(t, number, func(i *Item) { i.Reviews = append(i.Reviews, Review{Author: lab.Person, Approves: approve}) })
}

// RequireCheck makes auto-merges wait for a check that never runs.
func (f *Forge) RequireCheck(testing.TB) {
	f.Lock()
	defer f.Unlock()
	f.Blocked = true
}

func (f *Forge) change(t testing.TB, number int, change func(*Item)) {
	t.Helper()
	f.Lock()
	defer f.Unlock()
	f.followBranches()
	item := f.Item(number)
	if item == nil {
		t.Fatalf("there is no number %d", number)
		return
	}
	item.Updated = Now()
	change(item)
}

// Find returns the items that match, by number or by their last update, and the highest first if descending.
func (f *Forge) Find(match func(*Item) bool, byUpdate, descending bool) []*Item {
	items := slices.DeleteFunc(slices.Clone(f.Items), func(i *Item) bool { return !match(i) })
	if byUpdate {
		slices.SortStableFunc(items, func(a, b *Item) int { return a.Updated.Compare(b.Updated) })
	}
	if descending {
		slices.Reverse(items)
	}
	return items
}
