package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/snugbot/snug/manifests/workload"
)

// VPAFile reads the VPAs among the objects and lists of a YAML or JSON file.
func VPAFile(name string, file io.Reader, filter workload.Filter) (Result, error) {
	data, err := workload.ReadBounded(text(file))
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	documents, err := parseDocuments(data)
	if err != nil {
		place, problem := workload.SyntaxProblem(name, data, err)
		return Result{}, fmt.Errorf("%s: %s", place, problem)
	}
	var vpas []VPA
	for _, each := range documents {
		if vpas, err = appendVPAs(vpas, each.value, "", each.line); err != nil {
			return Result{}, fmt.Errorf("%s: %w", name, err)
		}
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

type document struct {
	value any
	line  int
}

func parseDocuments(data []byte) ([]document, error) {
	// The YAML parser refuses some of JSON's escapes. It has the better errors, so broken JSON goes there.
	if whole := (document{line: 1}); json.Unmarshal(data, &whole.value) == nil {
		return []document{whole}, nil
	}
	var documents []document
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		next := document{line: node.Line}
		if err := node.Decode(&next.value); err != nil {
			return nil, err
		}
		documents = append(documents, next)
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
	respellTime(object.Map("metadata"), "creationTimestamp")
	delete(object.Map("metadata"), "managedFields")
	for _, condition := range object.List("status", "conditions") {
		respellTime(condition, "lastTransitionTime")
	}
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

// respellTime undoes what a pass through another program's YAML library does to a time.
func respellTime(object workload.Object, key string) {
	if at, err := new(workload.Clock).Parse(object.Text(key)); err == nil {
		object[key] = at.Format(time.RFC3339)
	}
}
