// Package prove renders edits, and keeps those that change the intended amounts and nothing else.
package prove

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/snugbot/snug/manifests/internal/bisect"
	"github.com/snugbot/snug/manifests/internal/edit"
	"github.com/snugbot/snug/manifests/internal/files"
	"github.com/snugbot/snug/manifests/internal/locate"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// A Change is values that are written together or not at all. Prove fills in its outcome.
type Change struct {
	Values []Value
	// Touched has, for each value, the files that writing it edits or adds.
	Touched [][]string
	Failure *Failure
}

// A Value is a setting's new amount.
type Value struct {
	Setting locate.Setting
	Amount  workload.Amount
}

func (v Value) text() string {
	return v.Setting.Fields[0].Resource.Format(v.Amount)
}

// A Failure is why a change was dropped.
type Failure struct {
	// Summary is safe to show on a forge. Cause is not: it may quote a secret.
	Summary string
	Cause   error
}

func (f *Failure) Error() string { return f.Summary }

// Prove tries all changes of a root together, and returns the edited files of those that hold.
func Prove(ctx context.Context, baseline *render.Baseline, changes []*Change) (files.Overlay, error) {
	var proved files.Overlay
	failures, err := bisect.Sift(ctx, changes, func(batch []*Change) error {
		overlay, err := try(ctx, baseline, batch)
		if err == nil {
			proved = overlay
		}
		return err
	})
	for _, failure := range failures {
		failure.Item.Failure = describe(failure.Err)
	}
	return proved, err
}

func try(ctx context.Context, baseline *render.Baseline, batch []*Change) (files.Overlay, error) {
	var writes []edit.Write
	want := map[workload.Field]string{}
	for _, change := range batch {
		for _, value := range change.Values {
			writes = append(writes, edit.Write{Place: value.Setting.Place, Value: splice.Text(value.text())})
			for _, field := range value.Setting.Fields {
				want[field] = value.text()
			}
		}
	}
	overlay, touched, err := edit.Apply(baseline.Repo(), writes)
	if err != nil {
		return nil, err
	}
	delta, err := baseline.Try(ctx, overlay)
	if err != nil {
		return nil, err
	}
	if err := compare(delta, want); err != nil {
		return nil, err
	}
	for _, change := range batch {
		change.Touched, touched = touched[:len(change.Values)], touched[len(change.Values):]
	}
	return overlay, nil
}

func compare(delta render.Delta, want map[workload.Field]string) error {
	if len(delta.Disturbed) > 0 {
		return &Failure{Summary: fmt.Sprintf("the edit also changes %s beyond its resources", delta.Disturbed[0])}
	}
	if maps.Equal(delta.Amounts, want) {
		return nil
	}
	for _, field := range slices.SortedFunc(maps.Keys(want), workload.Field.Compare) {
		if delta.Amounts[field] != want[field] {
			return &Failure{Summary: fmt.Sprintf("the edit does not give %s its %s", field.ContainerRef, field.Slot)}
		}
		delete(delta.Amounts, field)
	}
	field := slices.MinFunc(slices.Collect(maps.Keys(delta.Amounts)), workload.Field.Compare)
	return &Failure{Summary: fmt.Sprintf("the edit also changes the %s of %s", field.Slot, field.ContainerRef)}
}

func describe(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if failure, ok := errors.AsType[*edit.Error](err); ok {
		return &Failure{Summary: failure.File + " can't be edited without changing more than the amount", Cause: err}
	}
	if errors.Is(err, render.ErrOtherObjects) {
		return &Failure{Summary: err.Error()}
	}
	return &Failure{Summary: "the root no longer renders with the edit", Cause: err}
}
