package git

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"github.com/snugbot/snug/gitops/internal/edit"
)

// A Commit is a change to the base, for a branch.
type Commit struct {
	Branch      string
	Message     string
	Trailers    map[string]string // keys such as Snug-Amounts; values of one line
	Files       []edit.File
	AuthorName  string // default: that of a GPG signing key, or snug
	AuthorEmail string // default: that of a GPG signing key, or an address that takes no mail
	Time        time.Time
}

// write stores a commit on the base.
func (r *Repository) write(c Commit, signer Signer) (plumbing.Hash, error) {
	author := object.Signature{
		Name:  cmp.Or(c.AuthorName, signer.name, "snug"),
		Email: cmp.Or(c.AuthorEmail, signer.email, "snug@snugbot.invalid"),
		When:  c.Time,
	}
	if strings.ContainsAny(author.Name+author.Email, "<>\n\x00") {
		return plumbing.ZeroHash, fmt.Errorf("%q with the address %q can't be the author of a commit", author.Name, author.Email)
	}
	message, err := compose(c.Message, c.Trailers)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	tree, err := r.writeFiles(c.Files)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	commit := &object.Commit{
		Author:       author,
		Committer:    author,
		TreeHash:     tree,
		ParentHashes: []plumbing.Hash{plumbing.NewHash(r.base.Commit)},
	}
	commit.Message = message + seal(commit, message)
	if err := signer.apply(commit); err != nil {
		return plumbing.ZeroHash, err
	}
	return r.objects.put(commit.Encode)
}

// writeFiles stores the base's tree with the edits applied.
func (r *Repository) writeFiles(files []edit.File) (plumbing.Hash, error) {
	files, err := edit.Check(r.base.FS, files)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	// GitHub closes a pull request whose branch stops differing from the base.
	if !slices.ContainsFunc(files, func(f edit.File) bool { return f.Before == nil || !bytes.Equal(f.Before, f.After) }) {
		return plumbing.ZeroHash, errors.New("the commit changes nothing")
	}
	base, err := r.objects.commit(plumbing.NewHash(r.base.Commit))
	if err != nil {
		return plumbing.ZeroHash, err
	}
	root := object.TreeEntry{Mode: filemode.Dir, Hash: base.TreeHash}
	for _, file := range files {
		if root, err = r.objects.with(root, strings.Split(file.Path, "/"), file.After); err != nil {
			return plumbing.ZeroHash, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return root.Hash, nil
}

// with stores a copy of an entry that holds data at a path below it. An entry that doesn't exist yet has only a name.
func (o *objects) with(entry object.TreeEntry, below []string, data []byte) (_ object.TreeEntry, err error) {
	if len(below) == 0 {
		if entry.Mode = cmp.Or(entry.Mode, filemode.Regular); !entry.Mode.IsFile() {
			return entry, errFolder
		}
		entry.Hash, err = o.putBlob(data)
		return entry, err
	}

	var entries []object.TreeEntry
	switch entry.Mode {
	case filemode.Empty:
		entry.Mode = filemode.Dir
	case filemode.Dir:
		if entries, err = o.tree(entry.Hash); err != nil {
			return entry, err
		}
		entries = slices.Clone(entries)
	default:
		return entry, fmt.Errorf("%s is a file or a submodule, not a folder", entry.Name)
	}
	i := slices.IndexFunc(entries, func(e object.TreeEntry) bool { return e.Name == below[0] })
	if i < 0 {
		i, entries = len(entries), append(entries, object.TreeEntry{Name: below[0]})
	}
	if entries[i], err = o.with(entries[i], below[1:], data); err != nil {
		return entry, err
	}
	sort.Sort(object.TreeEntrySorter(entries))
	entry.Hash, err = o.put((&object.Tree{Entries: entries}).Encode)
	return entry, err
}
