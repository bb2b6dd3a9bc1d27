package fakeforge

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// An Object is one in JSON.
type Object = map[string]any

// Each converts the members of a list for JSON.
func Each[From, To any](items []From, convert func(From) To) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}

// Page returns the part of a list that a request asks for, and sets both forges' headers that name the next.
func Page[T any](header http.Header, r *http.Request, items []T, usual int) []T {
	query := r.URL.Query()
	page, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	size = min(cmp.Or(size, usual), 100)
	if page*size < len(items) {
		query.Set("page", strconv.Itoa(page+1))
		header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
		header.Set("X-Next-Page", query.Get("page"))
	}
	return items[min((page-1)*size, len(items)):min(page*size, len(items))]
}

// Time returns a time for JSON, which is null unless it applies.
func Time(t time.Time, applies bool) any {
	if !applies {
		return nil
	}
	return t.Format(time.RFC3339)
}
