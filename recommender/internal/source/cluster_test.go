package source

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

func TestAClusterIsListedPageByPage(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, next := "first", "more"
		if r.URL.Query().Get("continue") == next {
			name, next = "second", ""
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"kind":"VerticalPodAutoscalerList","metadata":{"continue":%q},"items":[{"metadata":{"name":%q}}]}`, next, name)
	}))
	defer server.Close()
	vpas, err := ListVPAs(t.Context(), &rest.Config{Host: server.URL}, "")
	if err != nil || len(vpas) != 2 || vpas[1].Name != "second" {
		t.Errorf("got %+v, %v", vpas, err)
	}
}

func TestARefusalNamesTheRemedy(t *testing.T) {
	for status, want := range map[int]string{
		http.StatusNotFound: "is not installed", http.StatusForbidden: "grant the verb list", http.StatusUnauthorized: "log in again",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		if _, err := ListVPAs(t.Context(), &rest.Config{Host: server.URL}, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d: want %q, got %v", status, want, err)
		}
		server.Close()
	}
}
