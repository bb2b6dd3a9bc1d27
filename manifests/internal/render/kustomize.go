package render

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/kustomization"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// building lets one build run at a time, since Kustomize keeps its schema in a global.
var building sync.Mutex

func kustomize(view *files.View, dir string) ([]workload.Object, error) {
	mounted := &mount{view: view}
	objects, err := build(mounted, dir)
	switch {
	case mounted.refused != nil:
		return nil, mounted.refused
	case err != nil:
		return nil, diagnose(view, dir, err)
	}
	return objects, nil
}

func build(mounted *mount, dir string) (objects []workload.Object, err error) {
	building.Lock()
	defer building.Unlock()
	// Kustomize prints a warning for each deprecated field in each build, and has no other switch for it.
	stderr := os.Stderr
	os.Stderr = nil
	defer func() {
		os.Stderr = stderr
		if mounted.customSchema {
			openapi.ResetOpenAPI()
		}
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize failed: %v", cause)
		}
	}()

	// Flux lets a kustomization load files from anywhere in its repository.
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(mounted, path.Join(mountPoint, dir))
	if err != nil {
		return nil, err
	}
	for _, resource := range resources.Resources() {
		if object, ok := decode(resource.YNode()).(map[string]any); ok {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// diagnose finds the file and line behind a failed build. Kustomize's own message often names neither.
func diagnose(view *files.View, dir string, failure error) error {
	reads := view.Reads()
	for _, name := range slices.DeleteFunc(slices.Clone(reads), func(name string) bool { return !kustomization.IsFile(name) }) {
		if err := checkKustomization(view, name); err != nil {
			return err
		}
	}
	for _, name := range reads {
		data, _ := view.Read(name)
		if _, err := splice.Parse(data); err != nil && (isManifest(name) || bytes.Contains(data, []byte("apiVersion"))) {
			return inFile(name, err)
		}
	}
	message := strings.ReplaceAll(failure.Error(), mountPoint+"/", "")
	return fmt.Errorf("%s: %s", kustomization.In(dir, view.Exists), strings.Join(strings.Fields(message), " "))
}

func checkKustomization(view *files.View, name string) error {
	data, _ := view.Read(name)
	if _, err := splice.Parse(data); err != nil {
		return inFile(name, err)
	}
	var file kustomization.File
	if err := file.Unmarshal(data); err != nil {
		_, field, _ := strings.Cut(err.Error(), "unknown field ")
		return fmt.Errorf("%s: %w", position(name, data, strings.Trim(field, `"`)), err)
	}
	file.FixKustomization()
	for _, ref := range file.Refs() {
		switch _, _, err := view.Resolve(path.Join(path.Dir(name), ref)); {
		case path.IsAbs(ref), errors.Is(err, files.ErrOutside):
			return &Error{Summary: fmt.Sprintf("%s: %s %s", position(name, data, ref), ref, files.ErrOutside)}
		case err != nil:
			return &Error{Summary: fmt.Sprintf("%s: %s does not exist", position(name, data, ref), ref)}
		}
	}
	return nil
}

// position returns FILE:LINE for the first line that holds the text outside a comment, or else the file's name.
func position(name string, data []byte, text string) string {
	for i, line := range strings.Split(string(data), "\n") {
		if code, _, _ := strings.Cut(line, "#"); text != "" && strings.Contains(code, text) {
			return fmt.Sprintf("%s:%d", name, i+1)
		}
	}
	return name
}
