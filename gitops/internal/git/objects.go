package git

import (
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// objects makes go-git's storage safe for concurrent use, and keeps the trees that it has read.
type objects struct {
	mu      sync.Mutex
	storage *filesystem.Storage
	trees   map[plumbing.Hash][]object.TreeEntry
}

func newObjects(storage *filesystem.Storage) *objects {
	return &objects{storage: storage, trees: map[plumbing.Hash][]object.TreeEntry{}}
}

func (o *objects) commit(hash plumbing.Hash) (*object.Commit, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return object.GetCommit(o.storage, hash)
}

// tree returns a folder's entries by name, which is not quite Git's order. The caller must not change them.
func (o *objects) tree(hash plumbing.Hash) ([]object.TreeEntry, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if entries, ok := o.trees[hash]; ok {
		return entries, nil
	}
	tree, err := object.GetTree(o.storage, hash)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(tree.Entries, func(a, b object.TreeEntry) int { return strings.Compare(a.Name, b.Name) })
	o.trees[hash] = tree.Entries
	return tree.Entries, nil
}

func (o *objects) blob(hash plumbing.Hash) ([]byte, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	blob, err := o.storage.EncodedObject(plumbing.BlobObject, hash)
	if err != nil {
		return nil, err
	}
	reader, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

func (o *objects) size(hash plumbing.Hash) (int64, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.storage.EncodedObjectSize(hash)
}

// put stores the object that encode writes.
func (o *objects) put(encode func(plumbing.EncodedObject) error) (plumbing.Hash, error) {
	encoded := new(plumbing.MemoryObject)
	if err := encode(encoded); err != nil {
		return plumbing.ZeroHash, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.storage.SetEncodedObject(encoded)
}

func (o *objects) putBlob(data []byte) (plumbing.Hash, error) {
	return o.put(func(blob plumbing.EncodedObject) error {
		blob.SetType(plumbing.BlobObject)
		writer, err := blob.Writer()
		if err != nil {
			return err
		}
		defer writer.Close()
		_, err = writer.Write(data)
		return err
	})
}

func (o *objects) close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.storage.Close()
}
