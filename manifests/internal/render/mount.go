package render

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/kustomization"
)

// mountPoint is where Kustomize finds the repository. It is not "/", so that a path with too many ".." fails.
const mountPoint = "/snug-repository"

// A mount shows a View to Kustomize. It holds back any file that would send Kustomize to the network.
type mount struct {
	// A build calls none of the other methods.
	filesys.FileSystem
	view         *files.View
	refused      error
	customSchema bool
}

func (m *mount) resolve(name string) (resolved string, isDir bool, err error) {
	inside, ok := strings.CutPrefix(path.Clean(filepath.ToSlash(name))+"/", mountPoint+"/")
	if !ok {
		return "", false, files.ErrOutside
	}
	return m.view.Resolve(path.Clean(inside))
}

func (m *mount) Exists(name string) bool {
	_, _, err := m.resolve(name)
	return err == nil
}

func (m *mount) IsDir(name string) bool {
	_, isDir, _ := m.resolve(name)
	return isDir
}

func (m *mount) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	resolved, isDir, err := m.resolve(name)
	if err != nil {
		return "", "", err
	}
	dir, file := path.Join(mountPoint, resolved), ""
	if !isDir {
		dir, file = path.Dir(dir), path.Base(dir)
	}
	return filesys.ConfirmedDir(filepath.FromSlash(dir)), file, nil
}

func (m *mount) ReadFile(name string) ([]byte, error) {
	resolved, isDir, err := m.resolve(name)
	if err != nil {
		return nil, err
	}
	if isDir {
		return nil, &fs.PathError{Op: "read", Path: resolved, Err: errors.New("is a directory")}
	}
	data, err := m.view.Read(resolved)
	if err != nil {
		return nil, err
	}
	if err := m.admit(resolved, kustomization.IsFile(name), data); err != nil {
		m.refused = err
		return nil, err
	}
	return data, nil
}

func (m *mount) admit(name string, isKustomization bool, data []byte) error {
	refs := kustomization.PluginRefs(data)
	if isKustomization {
		file, err := kustomization.Parse(data)
		if err != nil {
			return checkKustomization(m.view, name)
		}
		if len(file.HelmCharts) > 0 {
			return &Error{Unavailable: true, Summary: position(name, data, "helmChart") + " needs a Helm chart, which snug can't render"}
		}
		m.customSchema = m.customSchema || len(file.OpenAPI) > 0
		refs = file.Refs()
	}
	// The message leaves the URL out: it may hold a password.
	if i := slices.IndexFunc(refs, kustomization.IsRemote); i >= 0 {
		return &Error{Unavailable: true, Summary: fmt.Sprintf("%s needs a remote base, which snug doesn't fetch", position(name, data, refs[i]))}
	}
	return nil
}
