package forge

import (
	"iter"
	"slices"
	"strings"
	"time"
)

// maxPage is the longest page that GitHub and GitLab give.
const maxPage = 100

// pages yields the converted items of a list. read returns a page and the number of the next, or zero after the last.
func pages[From, To any](convert func(From) To, read func(page int) ([]From, int, error)) iter.Seq2[To, error] {
	return func(yield func(To, error) bool) {
		for page := 1; page != 0; {
			items, next, err := read(page)
			if err != nil {
				yield(*new(To), err)
				return
			}
			for _, item := range items {
				if !yield(convert(item), nil) {
					return
				}
			}
			page = next
		}
	}
}

func same[T any](item T) T { return item }

// all reads a list to its end.
func all[T any](list iter.Seq2[T, error]) ([]T, error) {
	var items []T
	for item, err := range list {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// pullsSince reads a list until a pull request was updated before since, and leaves out those from forks.
func pullsSince(since time.Time, list iter.Seq2[Pull, error]) ([]Pull, error) {
	var pulls []Pull
	for p, err := range list {
		if err != nil {
			return nil, err
		}
		if p.Number != 0 && p.Updated.Before(since) { // Gitea lists one that it can't load as null
			break
		}
		if p.Branch != "" {
			pulls = append(pulls, p)
		}
	}
	return pulls, nil
}

// ownBranch returns the name of a pull request's branch, or nothing if it lives in a fork.
func ownBranch(name string, headRepository, baseRepository int64) string {
	if headRepository != baseRepository {
		return ""
	}
	return name
}

func names[T any](items []T, name func(T) string) []string {
	var found []string
	for _, item := range items {
		found = append(found, name(item))
	}
	return found
}

func moment(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.UTC()
}

// Has reports whether a list holds a name. Forges ignore the case of names.
func Has(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
