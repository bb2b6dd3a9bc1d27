package manifests

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/snugbot/snug/manifests/internal/prove"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/workload"
)

// A Change is new amounts that stand or fall together, such as a request and its limit. Their settings are of one root.
type Change []Value

// A Value is a setting's new amount.
type Value struct {
	Setting Setting
	Amount  workload.Amount
}

// A File is an edited or added file.
type File struct {
	Path string
	// Before is nil for a new file.
	Before, After []byte
}

// A Proof holds the edits that rendered as intended.
type Proof struct {
	// Files has the changes that hold, all together, sorted by path.
	Files []File
	// Outcomes has an entry for each change, in their order.
	Outcomes []Outcome
}

// An Outcome says what became of a change.
type Outcome struct {
	// Files lists, for each container, the files that give it its new amounts.
	Files map[workload.ContainerRef][]string
	// Unproved says why the change was dropped, and is empty if it holds. Cause may have the detail, which can quote
	// a secret: keep it off the forge.
	Unproved string
	Cause    error
}

// Prove writes changes into the repository's files as they were loaded, in memory, and renders them. A change that does
// anything but give its settings' fields their new amounts is dropped.
func (t *Tree) Prove(ctx context.Context, changes []Change) (Proof, error) {
	all := make([]*prove.Change, len(changes))
	byRoot := map[*render.Baseline][]*prove.Change{}
	for i, change := range changes {
		if len(change) == 0 || slices.ContainsFunc(change, func(v Value) bool { return v.Setting.root != change[0].Setting.root }) {
			return Proof{}, errors.New("prove: a change needs settings of exactly one root")
		}
		all[i] = &prove.Change{}
		for _, value := range change {
			all[i].Values = append(all[i].Values, prove.Value{Setting: value.Setting.setting, Amount: value.Amount})
		}
		byRoot[change[0].Setting.root] = append(byRoot[change[0].Setting.root], all[i])
	}
	var proof Proof
	for _, root := range t.roots {
		overlay, err := prove.Prove(ctx, root, byRoot[root])
		if err != nil {
			return Proof{}, err
		}
		for _, name := range slices.Sorted(maps.Keys(overlay)) {
			// A file that is there has been read and is remembered, so an error means a new one.
			before, _ := t.renderer.Repo.Read(name)
			proof.Files = append(proof.Files, File{Path: name, Before: before, After: overlay[name]})
		}
	}
	slices.SortFunc(proof.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	for _, change := range all {
		proof.Outcomes = append(proof.Outcomes, outcome(change))
	}
	return proof, nil
}

func outcome(change *prove.Change) Outcome {
	if change.Failure != nil {
		return Outcome{Unproved: change.Failure.Summary, Cause: change.Failure.Cause}
	}
	files := map[workload.ContainerRef][]string{}
	for i, value := range change.Values {
		for _, field := range value.Setting.Fields {
			names := slices.Concat(files[field.ContainerRef], change.Touched[i])
			slices.Sort(names)
			files[field.ContainerRef] = slices.Compact(names)
		}
	}
	return Outcome{Files: files}
}
