package forge

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const documentVersion = 1

// A shelf is a folder of documents, each named NUMBER.md.
type shelf string

// A document is a pull request, an issue or a comment of the Local forge. The exported fields are the first line of
// its file, inside a comment.
type document struct {
	Version   int       `json:"version"`
	State     State     `json:"state"`
	Branch    string    `json:"branch,omitempty"`
	Base      string    `json:"base,omitempty"`
	Commit    string    `json:"commit,omitempty"`
	Draft     bool      `json:"draft,omitempty"`
	Labels    []string  `json:"labels,omitempty"`
	Reviewers []string  `json:"reviewers,omitempty"`
	Assignees []string  `json:"assignees,omitempty"`
	Created   time.Time `json:"created"`
	Updated   time.Time `json:"updated"`
	Closed    time.Time `json:"closed,omitzero"`

	number      int
	title, body string
}

var documentFile = regexp.MustCompile(`(?s)^\x{FEFF}?<!-- snug (\{[^\n]*\}) -->[ \t]*\r?\n# ([^\r\n]*)(?:\r?\n){0,2}(.*)$`)

func newDocument(title, body string) document {
	at := wholeSeconds()
	return document{Version: documentVersion, State: Open, Created: at, Updated: at, title: title, body: body}
}

func wholeSeconds() time.Time { return time.Now().UTC().Truncate(time.Second) }

func (s shelf) below(name string) shelf { return shelf(filepath.Join(string(s), name)) }

func (s shelf) path(number int) string { return filepath.Join(string(s), strconv.Itoa(number)+".md") }

// add writes a document under the next number, unless duplicates finds one like it.
func (s shelf) add(d document, duplicates func(document) bool) (document, error) {
	if err := os.MkdirAll(string(s), 0o777); err != nil {
		return document{}, err
	}
	for {
		others, err := s.all()
		if err != nil {
			return document{}, err
		}
		if duplicates != nil && slices.ContainsFunc(others, duplicates) {
			return document{}, ErrAlreadyOpen
		}
		if d.number = 1; len(others) > 0 {
			d.number += others[len(others)-1].number
		}
		// A link, unlike a rename, fails if another run has taken the number.
		if made, err := s.write(d, os.Link); !errors.Is(err, fs.ErrExist) {
			return made, err
		}
	}
}

func (s shelf) edit(number int, change func(*document)) (document, error) {
	d, err := s.read(number)
	if err != nil {
		return document{}, err
	}
	d.Updated = wholeSeconds()
	change(&d)
	return s.write(d, os.Rename)
}

// all returns the documents by rising number.
func (s shelf) all() ([]document, error) {
	entries, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var documents []document
	for _, entry := range entries {
		number, _ := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".md"))
		if entry.Name() != filepath.Base(s.path(number)) {
			continue
		}
		d, err := s.read(number)
		if err != nil {
			return nil, err
		}
		documents = append(documents, d)
	}
	slices.SortFunc(documents, func(a, b document) int { return a.number - b.number })
	return documents, nil
}

func (s shelf) read(number int) (document, error) {
	text, err := os.ReadFile(s.path(number))
	if err != nil {
		return document{}, err
	}
	d := document{number: number}
	parts := documentFile.FindStringSubmatch(string(text))
	if parts == nil || json.Unmarshal([]byte(parts[1]), &d) != nil || d.Version != documentVersion || !slices.Contains([]State{Open, Closed, Merged}, d.State) {
		return document{}, fmt.Errorf("%s:1: not as this version of snug writes it: restore its first two lines, or delete it", s.path(number))
	}
	d.title, d.body = strings.TrimSpace(parts[2]), parts[3]
	return d, nil
}

// write has place give a finished file its name, so that nobody reads half of one.
func (s shelf) write(d document, place func(temp, name string) error) (document, error) {
	d.title = strings.Join(strings.Fields(d.title), " ")
	head, err := json.Marshal(d)
	if err != nil {
		return document{}, err
	}
	temp := filepath.Join(string(s), "."+rand.Text())
	defer os.Remove(temp)
	if err := os.WriteFile(temp, fmt.Appendf(nil, "<!-- snug %s -->\n# %s\n\n%s\n", head, d.title, strings.TrimSpace(d.body)), 0o666); err != nil {
		return document{}, err
	}
	return d, place(temp, s.path(d.number))
}
