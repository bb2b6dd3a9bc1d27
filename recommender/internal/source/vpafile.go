package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/snugbot/snug/manifests/workload"
)

// VPAFile reads the VPAs among the objects and lists of a YAML or JSON file.
func VPAFile(name string, file io.Reader, filter workload.Filter) (Result, error) {
	vpas, err := readVPAs(file)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	result, err := Statuses(vpas, filter)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	if len(vpas) == 0 {
		result.Warn("%s holds no VPA", name)
	}
	return result, nil
}

func readVPAs(file io.Reader) ([]VPA, error) {
	data, err := workload.ReadBounded(text(file))
	if err != nil {
		return nil, err
	}
	// The YAML parser refuses some of JSON's escapes. It has the better errors, so broken JSON goes there.
	var value any
	if json.Unmarshal(data, &value) == nil {
		return appendVPAs(nil, value, "", 1)
	}
	var vpas []VPA
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		var value any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return vpas, nil
		}
		if err == nil {
			err = document.Decode(&value)
		}
		if err == nil {
			vpas, err = appendVPAs(vpas, value, "", document.Line)
		}
		if err != nil {
			return nil, err
		}
	}
}

// appendVPAs walks the objects and lists of the document that begins at a line. The items of a typed list may leave
// out their kind, which is then implied.
func appendVPAs(vpas []VPA, value any, implied string, line int) ([]VPA, error) {
	if items, ok := value.([]any); ok || value == nil {
		for _, item := range items {
			var err error
			if vpas, err = appendVPAs(vpas, item, implied, line); err != nil {
				return nil, err
			}
		}
		return vpas, nil
	}
	object, _ := value.(map[string]any)
	kind := strings.ToLower(cmp.Or(workload.Object(object).Text("kind"), implied))
	switch item, isList := strings.CutSuffix(kind, "list"); {
	case object == nil || kind == "":
		return nil, fmt.Errorf("line %d: the document holds something other than Kubernetes objects with a kind; "+
			"want all that kubectl get vpa -A -o yaml prints", line)
	case isList:
		return appendVPAs(vpas, object["items"], item, line)
	case kind == "verticalpodautoscaler":
		vpa, err := decodeVPA(object)
		return append(vpas, vpa), err
	default:
		return vpas, nil
	}
}

func decodeVPA(object workload.Object) (VPA, error) {
	var vpa VPA
	data, err := json.Marshal(object)
	if err == nil {
		err = json.Unmarshal(data, &vpa)
	}
	if errors.Is(err, resource.ErrFormatWrong) || errors.Is(err, resource.ErrSuffix) || errors.Is(err, resource.ErrNumeric) {
		err = errors.New("one of its amounts is not a quantity, such as 250m or 256Mi")
	}
	if err != nil {
		ref := object.Ref()
		return VPA{}, fmt.Errorf("%s: %w", describe(ref.Namespace, ref.Name), err)
	}
	return vpa, nil
}
