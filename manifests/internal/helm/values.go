package helm

import (
	"encoding/json"
	"strconv"
)

// EncodeValues returns JSON in which an integer and a whole float stay apart. Helm makes the first of --set and the
// second of a file, and a template prints them differently: 268435456 and 2.68435456e+08.
func EncodeValues(values map[string]any) ([]byte, error) {
	return json.Marshal(withExponents(values))
}

func withExponents(value any) any {
	switch value := value.(type) {
	case float64:
		return json.Number(strconv.FormatFloat(value, 'e', -1, 64))
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, item := range value {
			entries[key] = withExponents(item)
		}
		return entries
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withExponents(item)
		}
		return items
	}
	return value
}
