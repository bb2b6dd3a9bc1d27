package edit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
)

// Write applies all the edits below root or none, and keeps file modes.
func Write(root *os.Root, files []File) error {
	files, err := Check(root.FS(), files)
	if err != nil {
		return err
	}
	w := &writer{root: root}
	if err := w.apply(files); err != nil {
		for _, undo := range slices.Backward(w.undo) {
			if failed := undo(); !errors.Is(failed, fs.ErrNotExist) {
				err = errors.Join(err, failed)
			}
		}
		return err
	}
	return nil
}

// A writer remembers how to take back each of its steps.
type writer struct {
	root *os.Root
	undo []func() error
}

// apply writes every file beside its place first, so that a full disk or a closed folder shows before any is replaced.
func (w *writer) apply(files []File) error {
	staged := make([]string, len(files))
	for i, file := range files {
		var err error
		if staged[i], err = w.stage(file); err != nil {
			return fmt.Errorf("write %s: %w", file.Path, err)
		}
	}
	for i, file := range files {
		if err := w.root.Rename(staged[i], file.Path); err != nil {
			return fmt.Errorf("write %s: %w", file.Path, err)
		}
		w.undo = append(w.undo, func() error { return w.restore(file) })
	}
	return nil
}

func (w *writer) stage(file File) (string, error) {
	if err := w.makeFolder(path.Dir(file.Path)); err != nil {
		return "", err
	}
	temp := beside(file.Path)
	w.undo = append(w.undo, func() error { return w.root.Remove(temp) })
	if file.Before == nil {
		return temp, w.root.WriteFile(temp, file.After, 0o666)
	}
	return temp, w.writeLike(file.Path, temp, file.After)
}

func (w *writer) restore(file File) error {
	if file.Before == nil {
		return w.root.Remove(file.Path)
	}
	temp := beside(file.Path)
	if err := w.writeLike(file.Path, temp, file.Before); err != nil {
		return errors.Join(err, w.root.Remove(temp))
	}
	return w.root.Rename(temp, file.Path)
}

// writeLike writes a file with the mode of another, whatever the umask.
func (w *writer) writeLike(model, name string, data []byte) error {
	info, err := w.root.Stat(model)
	if err != nil {
		return err
	}
	if err := w.root.WriteFile(name, data, 0o600); err != nil {
		return err
	}
	return w.root.Chmod(name, info.Mode())
}

func (w *writer) makeFolder(dir string) error {
	if _, err := w.root.Stat(dir); dir == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := w.makeFolder(path.Dir(dir)); err != nil {
		return err
	}
	if err := w.root.Mkdir(dir, 0o777); err != nil {
		return err
	}
	w.undo = append(w.undo, func() error { return w.root.Remove(dir) })
	return nil
}

func beside(name string) string { return path.Join(path.Dir(name), ".snug-"+rand.Text()) }
