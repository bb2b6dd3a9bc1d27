package edit

import (
	"slices"
	"strconv"
	"strings"

	"github.com/snugbot/snug/manifests/internal/block"
	"github.com/snugbot/snug/manifests/internal/splice"
)

// Operation returns one step of a JSON patch.
func Operation(op, pointer string, value splice.Value) splice.Value {
	return splice.Map(text("op", op), text("path", pointer), splice.Entry{Key: "value", Value: value})
}

var escapeInPointer = strings.NewReplacer("~", "~0", "/", "~1")

// operations returns a JSON patch that sets the value. It tests the name behind each index, so that a base whose
// containers move fails to build rather than size the wrong one.
func (doc *Document) operations(d *draft, p Place, value splice.Value) []splice.Value {
	var operations []splice.Value
	pointer, object := "", map[string]any(p.Object)
	for i, hop := range p.Address {
		pointer += "/" + escapeInPointer.Replace(hop.Key)
		list, _ := object[hop.Key].([]any)
		if last := i == len(p.Address)-1 && !hop.Append; object[hop.Key] == nil && !last && d.first(doc, pointer) {
			missing, whole := doc.missing(d, pointer, p.Address[i:], value)
			if operations = append(operations, Operation("add", pointer, missing)); whole {
				return operations
			}
		}
		switch entered := hop.Enter(object); {
		case hop.Append:
			pointer += "/-"
		case hop.Items != nil:
			name := splice.Text(hop.Items[hop.Position()])
			if item := pointer + "/" + strconv.Itoa(hop.Position()); d.first(doc, item) && hop.Position() < len(list) {
				operations = append(operations, Operation("test", item+"/name", name))
			} else if hop.Position() >= len(list) && d.first(doc, item+" added") {
				operations = append(operations, Operation("add", pointer+"/-", splice.Map(splice.Entry{Key: "name", Value: name})))
			}
			pointer, object = pointer+"/"+strconv.Itoa(hop.Position()), entered
		case hop.List != nil:
			pointer, object = pointer+"/"+strconv.Itoa(hop.Index), hop.Enter(map[string]any{hop.Key: hop.List})
			if name, named := entered["name"].(string); named && d.first(doc, pointer) {
				operations = append(operations, Operation("test", pointer+"/name", splice.Text(name)))
			}
		default:
			object = entered
		}
	}
	return append(operations, Operation("add", pointer, value))
}

// missing returns what one operation can add under the first key of an address: every mapping down to the value, or
// down to the first list. It reports which.
func (doc *Document) missing(d *draft, pointer string, address block.Address, value splice.Value) (added splice.Value, whole bool) {
	end := slices.IndexFunc(address, block.Hop.IntoList)
	if whole = end < 0; whole {
		end = len(address) - 1
	} else {
		value = splice.Data(append([]any{}, address[end].List...))
	}
	for _, hop := range address[1 : end+1] {
		pointer += "/" + escapeInPointer.Replace(hop.Key)
		d.first(doc, pointer)
	}
	for _, hop := range slices.Backward(address[1 : end+1]) {
		value = splice.Map(splice.Entry{Key: hop.Key, Value: value})
	}
	return value, whole
}
