package block

import (
	"slices"

	"github.com/snugbot/snug/manifests/workload"
)

// A Block is where an object holds, or would hold, one container's requests and limits.
type Block struct {
	// Kind and Name are the workload's. They differ from the object's where an operator makes the workload.
	Kind, Name, Container string
	Address               Address
	// Operator is nil for a pod template.
	Operator *Operator
	// Replicas is what an operator's resource says, if it does.
	Replicas string
}

// Of returns a Block for each container that an object sizes.
func Of(object workload.Object, operators []Operator) []Block {
	var blocks []Block
	for i, operator := range operators {
		if object.Is(operator.Group, operator.Kind) {
			blocks = append(blocks, operators[i].blocks(object)...)
		}
	}
	podPath := object.PodPath()
	if podPath == nil {
		// An earlier row of the table replaces a later one for the same container.
		var unique []Block
		for _, b := range blocks {
			if !slices.ContainsFunc(unique, func(u Block) bool { return u.Name == b.Name && u.Container == b.Container }) {
				unique = append(unique, b)
			}
		}
		return unique
	}
	ref := object.Ref()
	for _, list := range workload.ContainerLists {
		var names []string
		for _, container := range object.Map(podPath...).List(list) {
			names = append(names, container.Text("name"))
			address := append(Address{}.To(podPath...), Hop{Key: list, Items: slices.Clip(names)})
			blocks = append(blocks, Block{Kind: ref.Kind, Name: ref.Name, Container: container.Text("name"), Address: address.To("resources")})
		}
	}
	return blocks
}

// In returns the container's name in a namespace.
func (b Block) In(namespace string) workload.ContainerRef {
	return workload.ContainerRef{Ref: workload.Ref{Namespace: namespace, Kind: b.Kind, Name: b.Name}, Container: b.Container}
}

// Resources returns the block's content in an object, or nil.
func (b Block) Resources(object workload.Object) workload.Object {
	return b.Address.Map(object)
}

// Holder returns the mapping that has the block: for a pod template, the container.
func (b Block) Holder(object workload.Object) workload.Object {
	return b.Address[:len(b.Address)-1].Map(object)
}

// Remove takes the block out of an object, with all that is there only to hold it.
func (b Block) Remove(object workload.Object) {
	delete(b.Holder(object), b.Address[len(b.Address)-1].Key)
	for end := len(b.Address) - 1; end > 0 && b.Operator != nil; end-- {
		parent, hop := b.Address[:end-1].Map(object), b.Address[end-1]
		list, _ := parent[hop.Key].([]any)
		switch held := hop.Enter(parent); {
		case hop.Items != nil && len(held) == 1 && len(list) > 1:
			parent[hop.Key] = slices.Delete(list, hop.Position(), hop.Position()+1)
		case hop.Items != nil && len(held) == 1, !hop.IntoList() && len(held) == 0:
			delete(parent, hop.Key)
		}
	}
}
