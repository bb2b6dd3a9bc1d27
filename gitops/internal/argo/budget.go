package argo

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/snugbot/snug/gitops/internal/deployer"
)

// Templates come from the repository and run in this process, where nothing could stop them. So each step and each
// byte that they make is paid for.
const (
	maxWork  = 256 << 20
	maxValue = 4 << 20
	stepCost = 64
)

var errTooMuch = deployer.Errorf("its templates run too long or make too much")

type budget struct{ left int }

func (b *budget) spend(bytes int) error {
	if b.left -= stepCost + bytes; b.left < 0 {
		return errTooMuch
	}
	return nil
}

// An output is the result of one template.
type output struct {
	budget *budget
	text   strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	if o.text.Len()+len(data) > maxValue {
		o.budget.left = -1
	}
	if err := o.budget.spend(len(data)); err != nil {
		return 0, err
	}
	return o.text.Write(data)
}

// meter puts an empty text before each action, so that a loop which prints nothing still pays.
func meter(list *parse.ListNode) {
	if list == nil {
		return
	}
	tick := &parse.TextNode{NodeType: parse.NodeText}
	nodes := []parse.Node{tick}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		}
		meter(branch.List)
		meter(branch.ElseList)
		nodes = append(nodes, node, tick)
	}
	list.Nodes = nodes
}

var (
	// counting matches the functions whose result grows with a number.
	counting = regexp.MustCompile(`^(repeat|until|untilStep|seq|n?indent)$`)
	// multiplying matches those whose result can be as large as the product of two arguments.
	multiplying = regexp.MustCompile(`^(replace|join|wrapWith|printf)$|ReplaceAll`)
)

// charged makes each function pay for its arguments and its result. A template turns the panic into an error.
func (b *budget) charged(functions template.FuncMap) template.FuncMap {
	for name, function := range functions {
		plain := reflect.ValueOf(function)
		call := plain.Call
		if plain.Type().IsVariadic() {
			call = plain.CallSlice
		}
		functions[name] = reflect.MakeFunc(plain.Type(), func(args []reflect.Value) []reflect.Value {
			counts := counting.MatchString(name)
			sizes := []int{1, 1}
			for _, arg := range args {
				sizes = append(sizes, size(arg, counts, maxValue))
				b.charge(sizes[len(sizes)-1])
			}
			if slices.Sort(sizes); counts || multiplying.MatchString(name) {
				b.charge(sizes[len(sizes)-1] * sizes[len(sizes)-2])
			}
			results := call(args)
			b.charge(size(results[0], false, maxValue))
			return results
		}).Interface()
	}
	return functions
}

func (b *budget) charge(bytes int) {
	if bytes > maxValue {
		b.left = -1
	}
	if err := b.spend(bytes); err != nil {
		panic(err)
	}
}

// size estimates a value's length as text, and stops once it is past the limit: a mapping can hold itself.
func size(value reflect.Value, numbersCount bool, limit int) int {
	total := 1
	switch value.Kind() {
	case reflect.String:
		total += value.Len()
	case reflect.Int:
		if n := min(max(value.Int(), -maxValue), maxValue); numbersCount {
			total += int(max(n, -n))
		}
	case reflect.Interface:
		return size(value.Elem(), numbersCount, limit)
	case reflect.Slice, reflect.Map:
		for key, item := range value.Seq2() {
			if total += stepCost + size(key, false, limit); total > limit {
				break
			}
			total += size(item, numbersCount, limit-total)
		}
	}
	return total
}
