package forge

import (
	"context"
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
	"sync"
)

const localVersion = 1

// Local keeps each pull request as a Markdown file, NUMBER.md. Deleting its branch closes it, as on a real forge.
type Local struct {
	dir       string
	hasBranch func(string) bool

	mu       sync.Mutex
	orphaned []int // their branch was gone at the start; a new one of that name must not revive them
}

// header is the first line of a file, inside a comment.
type header struct {
	Version int    `json:"version"`
	Branch  string `json:"branch"`
	Base    string `json:"base"`
	State   State  `json:"state"`
}

var localFile = regexp.MustCompile(`(?s)^\x{FEFF}?<!-- snug (\{[^\n]*\}) -->\r?\n# ([^\r\n]*)(?:\r?\n){0,2}(.*)$`)

// NewLocal returns the pull requests in a folder, which is made when the first is opened.
func NewLocal(dir string, hasBranch func(name string) bool) (*Local, error) {
	l := &Local{dir: dir, hasBranch: hasBranch}
	pulls, err := l.all()
	if err != nil {
		return nil, err
	}
	for _, p := range pulls {
		if p.State == Open && !hasBranch(p.Branch) {
			l.orphaned = append(l.orphaned, p.Number)
		}
	}
	return l, nil
}

// BodyLimit returns a length that any editor opens.
func (*Local) BodyLimit() int { return roomyBody }

// List returns the open pull requests.
func (l *Local) List(context.Context) ([]Pull, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	pulls, err := l.all()
	return slices.DeleteFunc(pulls, func(p Pull) bool { return p.State != Open || slices.Contains(l.orphaned, p.Number) }), err
}

// Create writes a pull request under the next number.
func (l *Local) Create(_ context.Context, p Pull) (Pull, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.hasBranch(p.Branch) {
		return Pull{}, errors.New("there is no such branch")
	}
	for _, number := range l.orphaned {
		if _, err := l.edit(number, func(p *Pull) { p.State = Closed }); err != nil {
			return Pull{}, err
		}
	}
	l.orphaned = nil
	if err := os.MkdirAll(l.dir, 0o777); err != nil {
		return Pull{}, err
	}
	for {
		pulls, err := l.all()
		if err != nil {
			return Pull{}, err
		}
		p.Number, p.State = 1, Open
		for _, other := range pulls {
			if other.State == Open && other.Branch == p.Branch && other.Base == p.Base {
				return Pull{}, ErrAlreadyOpen
			}
			p.Number = max(p.Number, other.Number+1)
		}
		// A link, unlike a rename, fails if another run has taken the number.
		if made, err := l.write(p, os.Link); !errors.Is(err, fs.ErrExist) {
			return made, err
		}
	}
}

// Update replaces a pull request's title and body.
func (l *Local) Update(_ context.Context, number int, title, body string) (Pull, error) {
	return l.edit(number, func(p *Pull) { p.Title, p.Body = title, body })
}

// Close marks a pull request as closed.
func (l *Local) Close(_ context.Context, number int) (Pull, error) {
	return l.edit(number, func(p *Pull) { p.State = Closed })
}

func (l *Local) edit(number int, change func(*Pull)) (Pull, error) {
	p, err := l.read(number)
	if err != nil {
		return Pull{}, err
	}
	change(&p)
	return l.write(p, os.Rename)
}

func (l *Local) path(number int) string { return filepath.Join(l.dir, strconv.Itoa(number)+".md") }

func (l *Local) all() ([]Pull, error) {
	entries, err := os.ReadDir(l.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var pulls []Pull
	for _, entry := range entries {
		number, _ := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".md"))
		if entry.Name() != filepath.Base(l.path(number)) {
			continue
		}
		p, err := l.read(number)
		if err != nil {
			return nil, err
		}
		pulls = append(pulls, p)
	}
	return pulls, nil
}

func (l *Local) read(number int) (Pull, error) {
	file := l.path(number)
	text, err := os.ReadFile(file)
	if err != nil {
		return Pull{}, err
	}
	var h header
	parts := localFile.FindStringSubmatch(string(text))
	if parts == nil || json.Unmarshal([]byte(parts[1]), &h) != nil || h.Version != localVersion {
		return Pull{}, fmt.Errorf("%s:1: not a pull request that this version of snug wrote: restore its first two lines, or delete it", file)
	}
	return Pull{Number: number, URL: file, Branch: h.Branch, Base: h.Base, Title: parts[2], Body: parts[3], State: h.State}, nil
}

// write has place give a finished file its name, so that nobody reads half of one.
func (l *Local) write(p Pull, place func(temp, name string) error) (Pull, error) {
	p.URL, p.Title = l.path(p.Number), strings.Join(strings.Fields(p.Title), " ")
	head, err := json.Marshal(header{Version: localVersion, Branch: p.Branch, Base: p.Base, State: p.State})
	if err != nil {
		return Pull{}, err
	}
	temp := filepath.Join(l.dir, "."+rand.Text())
	defer os.Remove(temp)
	if err := os.WriteFile(temp, fmt.Appendf(nil, "<!-- snug %s -->\n# %s\n\n%s", head, p.Title, p.Body), 0o666); err != nil {
		return Pull{}, err
	}
	return p, place(temp, p.URL)
}
