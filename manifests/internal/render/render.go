// Package render turns a root into the objects that a cluster would get, from memory: with no network, no plugin and
// no way out of the repository.
package render

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/workload"
)

// A Root is something that a cluster deploys. It is plain data.
type Root struct {
	// Path is the resolved name of the root's folder or file.
	Path string
	// Manifests lists the files of a root of plain manifests. Without them, Path holds a kustomization.
	Manifests []string
}

// An Output is a rendered root.
type Output struct {
	Objects []workload.Object
	// Reads lists the files that the objects came from.
	Reads []string
}

// An Error is a root's failure to render.
type Error struct {
	// Unavailable is set when the root needs a chart or base from outside the repository.
	Unavailable bool
	// Summary is safe to show on a forge. Cause is not: it may quote a secret.
	Summary string
	Cause   error
}

func (e *Error) Error() string {
	if e.Cause == nil {
		return e.Summary
	}
	return e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// A Renderer renders the roots of one repository.
type Renderer struct {
	Repo    *files.Repo
	renders atomic.Int64
}

// Render renders a root with edits laid over the repository. Its error is an *Error unless ctx ended. Reads is set
// even then.
func (r *Renderer) Render(ctx context.Context, root Root, edits files.Overlay) (Output, error) {
	if err := ctx.Err(); err != nil {
		return Output{}, err
	}
	r.renders.Add(1)
	view := r.Repo.View(edits)
	var (
		objects []workload.Object
		err     error
	)
	if root.Manifests != nil {
		objects, err = readManifests(view, root.Manifests)
	} else {
		objects, err = kustomize(view, root.Path)
	}
	if _, classified := errors.AsType[*Error](err); err != nil && !classified {
		err = &Error{Summary: fmt.Sprintf("%s does not render", root.Path), Cause: err}
	}
	return Output{Objects: objects, Reads: view.Reads()}, err
}

// Renders counts the calls of Render.
func (r *Renderer) Renders() int {
	return int(r.renders.Load())
}
