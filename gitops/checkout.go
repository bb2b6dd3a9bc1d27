package gitops

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/snugbot/snug/gitops/internal/edit"
	"github.com/snugbot/snug/gitops/internal/git"
)

// A File is an edit of one file: its Path from the top of the repository, with slashes, and its bytes Before (nil for a
// new file) and After. An edit through a symbolic link changes the file that the link leads to.
type File = edit.File

// A Checkout is a person's work tree, with whatever they have not committed.
type Checkout struct {
	root   *os.Root
	folder git.Folder
}

// OpenCheckout opens the Git work tree that holds dir. A folder outside any repository is its own top.
func OpenCheckout(dir string) (*Checkout, error) {
	folder, err := git.Find(dir)
	if err != nil && !errors.Is(err, git.ErrNoRepository) {
		return nil, err
	}
	root, err := os.OpenRoot(folder.Top)
	if err != nil {
		return nil, fmt.Errorf("open the checkout: %w", err)
	}
	return &Checkout{root: root, folder: folder}, nil
}

// Dir returns the absolute path of the top, with symbolic links resolved.
func (c *Checkout) Dir() string { return c.root.Name() }

// URL returns the address of the remote named origin, without credentials, or nothing if there is none.
func (c *Checkout) URL() string { return c.folder.URL() }

// FS returns the files below the top. It implements [fs.ReadLinkFS], and follows no link that leads outside.
func (c *Checkout) FS() fs.FS { return c.root.FS() }

// Write applies all the edits or none, and keeps file modes. It refuses if a file no longer holds its Before.
func (c *Checkout) Write(files []File) error { return edit.Write(c.root, files) }

// Close releases the folder.
func (c *Checkout) Close() error { return c.root.Close() }
