package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/snugbot/snug/manifests/workload"
)

const vpaKind = "VerticalPodAutoscaler"

// VPAFile reads the VPAs among the objects and lists of a YAML or JSON file.
func VPAFile(name string, file io.Reader, filter workload.Filter) (Result, error) {
	var vpas []VPA
	for decoder := yaml.NewDecoder(text(file)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			vpas, err = appendVPAs(vpas, document.Content, "")
		}
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", name, err)
		}
	}
	result, err := Statuses(vpas, filter)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", name, err)
	}
	if len(vpas) == 0 {
		result.warn("%s holds no VPA", name)
	}
	return result, nil
}

// appendVPAs walks objects and lists. The items of a typed list may leave out their kind, which is then implied.
func appendVPAs(vpas []VPA, nodes []*yaml.Node, implied string) ([]VPA, error) {
	for _, node := range nodes {
		var err error
		switch {
		case node.Tag == "!!null":
		case node.Kind == yaml.SequenceNode:
			vpas, err = appendVPAs(vpas, node.Content, implied)
		case node.Kind == yaml.ScalarNode:
			err = notAnObject(node)
		default:
			vpas, err = appendObject(vpas, node, implied)
		}
		if err != nil {
			return nil, err
		}
	}
	return vpas, nil
}

func appendObject(vpas []VPA, node *yaml.Node, implied string) ([]VPA, error) {
	head := struct {
		Kind  string
		Items yaml.Node
	}{Kind: implied}
	if err := node.Decode(&head); err != nil {
		return nil, err
	}
	item, isList := strings.CutSuffix(head.Kind, "List")
	switch {
	case head.Kind == "":
		return nil, notAnObject(node)
	case isList && head.Items.Kind != 0:
		return appendVPAs(vpas, []*yaml.Node{&head.Items}, item)
	case head.Kind != vpaKind:
		return vpas, nil
	}
	var object map[string]any
	if err := node.Decode(&object); err != nil {
		return nil, err
	}
	vpa, err := decodeVPA(object)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", node.Line, err)
	}
	return append(vpas, vpa), nil
}

func notAnObject(node *yaml.Node) error {
	return fmt.Errorf("line %d: want a Kubernetes object with a kind, as kubectl get vpa -A -o yaml prints it", node.Line)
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
