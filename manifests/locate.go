package manifests

import (
	"context"
	"fmt"
	"slices"

	"github.com/snugbot/snug/manifests/internal/locate"
	"github.com/snugbot/snug/manifests/internal/render"
	"github.com/snugbot/snug/manifests/workload"
)

// A Setting is a place that decides amounts: a value in a file that only its root reads, or an override that can be
// added to one.
type Setting struct {
	root    *render.Baseline
	setting locate.Setting
}

// Fields returns every field that the setting reaches, asked for or not.
func (s Setting) Fields() []workload.Field {
	return s.setting.Fields
}

// Locate finds the settings of fields, which must belong to containers of workloads that Find returns. Each field is
// reached by one setting or has a skip.
func (t *Tree) Locate(ctx context.Context, fields []workload.Field) ([]Setting, map[workload.Field]workload.Skip, error) {
	byRoot := map[*render.Baseline][]workload.Field{}
	for _, field := range fields {
		root := t.rootOf[field.Ref]
		if root == nil {
			return nil, nil, fmt.Errorf("locate %s: it is not a measured workload", field.Ref)
		}
		byRoot[root] = append(byRoot[root], field)
	}
	var settings []Setting
	skips := map[workload.Field]workload.Skip{}
	for _, root := range t.roots {
		if len(byRoot[root]) == 0 {
			continue
		}
		var namespaces []string
		for _, field := range byRoot[root] {
			namespaces = append(namespaces, field.Namespace)
		}
		slices.Sort(namespaces)
		locator := locate.Locator{Baseline: root, Graph: t.graph, Sharing: t.graph.Sharing(root.Path, slices.Compact(namespaces)), Excluded: t.excluded}
		found, skipped, err := locator.Locate(ctx, byRoot[root])
		if err != nil {
			return nil, nil, err
		}
		for _, setting := range found {
			settings = append(settings, Setting{root, setting})
		}
		for field, skip := range skipped {
			skips[field] = skip
		}
	}
	return settings, skips, nil
}
