package splice

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// set makes one edit on the file's expanded tree.
func (f *file) set(path Path, value Value) error {
	if len(path) == 0 || path[0].kind != indexStep {
		return errors.New("a document's index must come first, in a file and inside a string")
	}
	if i := path[0].index; i < 0 || i >= len(f.roots) {
		return fmt.Errorf("there is no document %d among %d", i, len(f.roots))
	}
	return f.tree.items[path[0].index].set(path[1:], value)
}

func (v *Value) set(path Path, value Value) error {
	if len(path) == 0 {
		v.become(clone(value))
		return nil
	}
	var child *Value
	var err error
	switch step := path[0]; {
	case step == Inside:
		return v.setInside(path[1:], value)
	case step == Append && len(path) > 1:
		err = errors.New("only the last step can append")
	case step.kind == keyStep:
		child, err = v.entry(step.key)
	default:
		child, err = v.item(step)
	}
	if err != nil {
		return err
	}
	return child.set(path[1:], value)
}

// become replaces v, keeping its key and an application's own tag.
func (v *Value) become(value Value) {
	value.key = v.key
	if v.kind == value.kind && !v.isNull() && !value.isNull() && !strings.HasPrefix(v.tag, "!!") {
		value.tag = v.tag
		value.style |= yaml.TaggedStyle
	}
	*v = value
}

// entry finds or adds a key. Of equal keys it takes the last, which wins in Helm and kubectl.
func (v *Value) entry(key string) (*Value, error) {
	if v.isNull() {
		v.become(Map())
	}
	if v.kind != mapKind {
		return nil, v.errorf("expected a map for the key %q", key)
	}
	var found *Value
	for i := range v.entries {
		if v.entries[i].Key == key {
			found = v.child(i)
		}
	}
	if found == nil {
		i := slices.IndexFunc(v.entries, func(e Entry) bool { return comesBefore(key, e.Key) })
		if i < 0 {
			i = v.size()
		}
		v.entries = slices.Insert(v.entries, i, Entry{Key: key})
		found = v.child(i)
	}
	return found, nil
}

// item finds an item, or adds one for Append.
func (v *Value) item(step Step) (*Value, error) {
	if v.isNull() {
		v.become(List())
	}
	if v.kind != listKind {
		return nil, v.errorf("expected a list for the item %s", step)
	}
	if step == Append {
		v.items = append(v.items, Value{})
		return v.child(v.size() - 1), nil
	}
	if step.index < 0 || step.index >= v.size() {
		return nil, v.errorf("there is no item %d in a list of %d", step.index, v.size())
	}
	return v.child(step.index), nil
}

func (v *Value) setInside(path Path, value Value) error {
	if v.isNull() {
		v.become(Literal(""))
	}
	if v.kind != scalarKind || v.tag != yaml.NodeTagString {
		return v.errorf("expected a string that holds YAML or JSON")
	}
	if v.inner == nil {
		f, err := load(v.text)
		if err != nil {
			return v.errorf("in the string: %w", err)
		}
		f.quoted = v.style&quotedStyles != 0
		v.inner = &embedded{file: f}
	}
	if err := v.inner.set(path, value); err != nil {
		return v.errorf("in the string: %w", err)
	}
	return nil
}

func (v *Value) errorf(format string, args ...any) error {
	return onLine(v.source, fmt.Errorf(format, args...))
}

// onLine adds a node's line to an error. Values that an edit made have no node.
func onLine(n *yaml.Node, err error) error {
	if n == nil {
		return err
	}
	return fmt.Errorf("line %d: %w", n.Line, err)
}
