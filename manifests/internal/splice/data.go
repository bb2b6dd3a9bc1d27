package splice

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Data is decoded YAML or JSON as a Value. A map's keys are sorted, after its name.
func Data(data any) Value {
	switch data := data.(type) {
	case nil:
		return Value{}
	case string:
		return Text(data)
	case bool:
		return Value{tag: yaml.NodeTagBool, text: strconv.FormatBool(data)}
	case float64:
		if data != math.Trunc(data) {
			return Value{tag: yaml.NodeTagFloat, text: strconv.FormatFloat(data, 'f', -1, 64)}
		}
		return Value{tag: yaml.NodeTagInt, text: strconv.FormatFloat(data, 'f', 0, 64)}
	case []any:
		list := List()
		for _, item := range data {
			list.items = append(list.items, Data(item))
		}
		return list
	case map[string]any:
		mapping := Map()
		for _, key := range slices.Sorted(maps.Keys(data)) {
			at := len(mapping.entries)
			if key == "name" {
				at = 0
			}
			mapping.entries = slices.Insert(mapping.entries, at, Entry{Key: key, Value: Data(data[key])})
		}
		return mapping
	default:
		return Value{tag: yaml.NodeTagInt, text: fmt.Sprint(data)}
	}
}
