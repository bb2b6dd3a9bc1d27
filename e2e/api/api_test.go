// Package api_test pins what other programs may import.
package api_test

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/go/packages"

	"github.com/snugbot/snug/e2e/internal/lab"
)

const (
	module = "github.com/snugbot/snug/"
	pinned = "testdata/api.txt"
)

var update = flag.Bool("update", false, "rewrite "+pinned)

// A line may be added to the pinned file. One that is released must never change or go.
func TestExportedAPI(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Dir: lab.Top(), Mode: packages.NeedName | packages.NeedTypes}, "./bot/...", "./charts/...", "./gitops/...", "./manifests/...", "./recommender/...")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatal("the packages don't load: ", err)
	}
	s := surface{seen: map[*types.TypeName]bool{}}
	for _, p := range loaded {
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() && !strings.Contains(p.PkgPath, "/internal/") {
				s.add(object)
			}
		}
	}
	slices.Sort(s.lines)
	got := strings.Join(slices.Compact(s.lines), "\n") + "\n"
	if *update {
		if err := os.WriteFile(pinned, []byte(got), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(pinned)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("the exported API differs; if that is meant, run make generate (-pinned +now):\n%s", diff)
	}
}

// A surface has a line for each name that an importer can reach, through aliases and fields too.
type surface struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func short(p *types.Package) string { return p.Name() }

func (s *surface) add(object types.Object) {
	name, isType := object.(*types.TypeName)
	switch {
	case isType && name.IsAlias():
		s.lines = append(s.lines, fmt.Sprintf("%s.%s = %s", name.Pkg().Name(), name.Name(), types.TypeString(types.Unalias(name.Type()), short)))
	case !isType:
		line := object.Pkg().Name() + "." + object.Name() + " " + types.TypeString(object.Type(), short)
		if constant, ok := object.(*types.Const); ok {
			line += " = " + constant.Val().ExactString()
		}
		s.lines = append(s.lines, line)
	}
	s.follow(object.Type())
}

func (s *surface) follow(t types.Type) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		s.named(t)
	case *types.Signature:
		for _, v := range slices.Concat(slices.Collect(t.Params().Variables()), slices.Collect(t.Results().Variables())) {
			s.follow(v.Type())
		}
	case interface{ Elem() types.Type }:
		s.follow(t.Elem())
	}
}

func (s *surface) named(t *types.Named) {
	name := t.Obj()
	if name.Pkg() == nil || !strings.HasPrefix(name.Pkg().Path(), module) || s.seen[name] {
		return
	}
	s.seen[name] = true
	title := types.TypeString(t, short)
	members := slices.Collect(func(yield func(types.Object) bool) {
		for method := range t.Methods() {
			yield(method)
		}
	})
	if fields, ok := t.Underlying().(*types.Struct); ok {
		s.lines = append(s.lines, title+" struct")
		for field := range fields.Fields() {
			members = append(members, field)
		}
	} else {
		s.lines = append(s.lines, title+" "+types.TypeString(t.Underlying(), short))
	}
	for _, member := range members {
		if member.Exported() {
			s.lines = append(s.lines, title+"."+member.Name()+" "+types.TypeString(member.Type(), short))
			s.follow(member.Type())
		}
	}
}
