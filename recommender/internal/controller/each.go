package controller

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
)

// each works on several items at once, so do must change nothing but its own. It goes on after a failure or a panic,
// so that one VPA costs only itself. Thousands may fail for one cause, so it returns the first and counts the rest.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	failures := make([]error, len(items))
	workqueue.ParallelizeUntil(ctx, writers, len(items), func(i int) {
		defer func() {
			if cause := recover(); cause != nil {
				failures[i] = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		failures[i] = ignoreRace(do(ctx, items[i]))
	})
	switch failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) {
	case 0:
		return nil
	case 1:
		return failures[0]
	default:
		return fmt.Errorf("%w (and %d more)", failures[0], len(failures)-1)
	}
}

// ignoreRace drops the error of a write that the cache was too old for, or whose namespace is being deleted. The next
// pass makes up for it, if there is still a need.
func ignoreRace(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return err
}
