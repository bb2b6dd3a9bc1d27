// Package bisect finds the few items that spoil a batch, in few tries.
package bisect

import (
	"context"
	"slices"
)

// A Failure is an item that try refused, beside items that it took.
type Failure[T any] struct {
	Item T
	Err  error
}

// Sift offers all items to try at once, and halves a batch that it refuses until the culprits stand alone. Each batch
// includes all that passed before it, so the last one that try takes is every item that is not returned.
func Sift[T any](ctx context.Context, items []T, try func([]T) error) ([]Failure[T], error) {
	var (
		kept     []T
		failures []Failure[T]
		offer    func([]T)
	)
	offer = func(batch []T) {
		if len(batch) == 0 || ctx.Err() != nil {
			return
		}
		together := slices.Concat(kept, batch)
		switch err := try(together); {
		case err == nil:
			kept = together
		case len(batch) == 1:
			failures = append(failures, Failure[T]{batch[0], err})
		default:
			offer(batch[:len(batch)/2])
			offer(batch[len(batch)/2:])
		}
	}
	offer(items)
	return failures, ctx.Err()
}
