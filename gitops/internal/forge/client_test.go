package forge

import (
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAnEndlessReplyIsRefused(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, rand.NewChaCha8([32]byte{}))
	}))
	defer server.Close()
	client := newClient(Site{}, func(context.Context) (string, error) { return "", nil }, slog.New(slog.DiscardHandler))
	if err := call(t.Context(), client, http.MethodGet, server.URL, nil, nil); err == nil || !strings.Contains(err.Error(), "larger than 128 MiB") {
		t.Errorf("got %v", err)
	}
}
