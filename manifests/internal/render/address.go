package render

import (
	"slices"

	"github.com/snugbot/snug/manifests/workload"
)

// An Address is the way to a value in a rendered object.
type Address []Hop

// A Hop is a key. Where the key holds a list of named items, the hop goes on into one of them.
type Hop struct {
	Key string
	// Items has the names of the list's items, up to the one that is meant. It is nil for a plain key.
	Items []string
}

// To returns a longer address.
func (a Address) To(keys ...string) Address {
	longer := slices.Clone(a)
	for _, key := range keys {
		longer = append(longer, Hop{Key: key})
	}
	return longer
}

// A Block is where an object holds one container's amounts.
type Block struct {
	Container string
	// Holder is the mapping that has, or would have, the key "resources".
	Holder  workload.Object
	Address Address
}

// Blocks returns a Block for each container of an object.
func Blocks(object workload.Object) []Block {
	podPath := object.PodPath()
	if podPath == nil {
		return nil
	}
	var blocks []Block
	for _, list := range workload.ContainerLists {
		var names []string
		for _, container := range object.Map(podPath...).List(list) {
			names = append(names, container.Text("name"))
			address := append(Address{}.To(podPath...), Hop{Key: list, Items: slices.Clone(names)})
			blocks = append(blocks, Block{Container: container.Text("name"), Holder: container, Address: address.To("resources")})
		}
	}
	return blocks
}
