package locate

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/snugbot/snug/manifests/internal/edit"
	"github.com/snugbot/snug/manifests/internal/splice"
	"github.com/snugbot/snug/manifests/workload"
)

// A value is a scalar that might be an amount.
type value struct {
	edit.Scalar
	resource workload.Resource
	reaches  []workload.Field
}

// A document is a workload, or a patch that might apply to one.
type document struct {
	edit.Document
	// feeds counts the rendered objects that it went into.
	feeds int
}

// A scan collects the candidates of a root's files.
type scan struct {
	values    []*value
	documents []*document
}

// patchKeys are the keys of a kustomization or a transformer whose strings hold patches.
var patchKeys = []string{"patch", "patches", "patchesStrategicMerge", "jsonOp", "transformers"}

// file scans a file, or a string in one. Text that isn't YAML holds no candidate.
func (s *scan) file(name string, at splice.Path, data []byte) {
	nodes, _ := splice.Parse(data)
	for i, node := range nodes {
		s.document(name, at.To(splice.Index(i)), node)
	}
}

func (s *scan) document(name string, at splice.Path, node *yaml.Node) {
	kind := edit.TextAt(node, "kind")
	if items := edit.Child(node, "items"); items != nil && strings.HasSuffix(kind, "List") {
		for i, item := range items.Content {
			s.document(name, at.To(splice.Key("items"), splice.Index(i)), item)
		}
		return
	}
	if kind == "CustomResourceDefinition" {
		return
	}
	spec := edit.Child(node, "spec")
	isOperations := node.Kind == yaml.SequenceNode && len(node.Content) > 0 && edit.TextAt(node.Content[0], "op") != ""
	if isOperations || workload.HoldsPods(kind) || kind != "" && (edit.Child(spec, "template") != nil || edit.Child(spec, "jobTemplate") != nil) {
		s.documents = append(s.documents, &document{Document: edit.Document{File: name, Path: at, Node: node}})
	}
	s.walk(name, at, "", node)
}

// walk takes the name by which a node is known: its key, or the end of the path that a JSON operation gives it.
func (s *scan) walk(name string, at splice.Path, label string, node *yaml.Node) {
	switch node.Kind {
	case yaml.SequenceNode:
		for i, item := range node.Content {
			s.walk(name, append(at, splice.Index(i)), label, item)
		}
	case yaml.MappingNode:
		op := edit.TextAt(node, "op")
		if op == "test" {
			return
		}
		for i := 0; i+1 < len(node.Content); i += 2 {
			key := node.Content[i].Value
			label := key
			if op != "" && key == "value" {
				label = path.Base(edit.TextAt(node, "path"))
			}
			s.walk(name, append(at, splice.Key(key)), label, node.Content[i+1])
		}
	case yaml.ScalarNode:
		if r, ok := resourceOf(label, node.Value); ok {
			s.values = append(s.values, &value{Scalar: edit.Scalar{File: name, Path: at.To()}, resource: r})
		} else if slices.Contains(patchKeys, label) {
			s.file(name, at.To(splice.Inside), []byte(node.Value))
		}
	}
}

var (
	resourceWord = regexp.MustCompile(`(?i)cpu|mem`)
	ratioWord    = regexp.MustCompile(`(?i)utili[sz]ation|percent|ratio`)
)

// resourceOf guesses whether a scalar is an amount. A wrong yes costs nothing: its probe arrives nowhere.
func resourceOf(label, text string) (workload.Resource, bool) {
	word := resourceWord.FindString(label)
	if word == "" || ratioWord.MatchString(label) {
		return "", false
	}
	r := workload.Memory
	if strings.EqualFold(word, "cpu") {
		r = workload.CPU
	}
	_, err := r.Parse(text)
	return r, err == nil
}
